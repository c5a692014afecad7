"""Steps of gradient descent."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from earbird.evaluation.metrics import micro_average_precision
from earbird.training.devices import has_bfloat16
from earbird.training.examples.bank import Bank
from earbird.training.examples.batches import Batch
from earbird.training.losses import LOSSES, imitation_loss
from earbird.training.networks.body import KerasNorm
from earbird.training.networks.network import Network
from earbird.training.optimisers import learning_rate, make_optimiser
from earbird.training.recipe import Recipe
from earbird.training.replay import Replay
from earbird.training.team import ALONE, Team, WholeBatchNorms


def means(sums: Iterable[float]) -> dict[str, float | None]:
    """Loss and top-1 accuracy from sums of (loss, examples, right answers, examples with a target)."""
    loss, examples, right, targeted = sums
    return {"loss": loss / examples if examples else None, "accuracy": right / targeted if targeted else None}


class _Classifier(nn.Module):
    """Images to logits, in bfloat16 where the device has it."""

    def __init__(self, network: Network, bfloat16: bool) -> None:
        super().__init__()
        self.network, self._bfloat16 = network, bfloat16

    def forward(self, image: Tensor) -> Tensor:
        with torch.autocast(image.device.type, torch.bfloat16, enabled=self._bfloat16):
            return self.network.classify(image)[0]


class Trainer:
    """`bank` makes the pieces of batches that only order them. `teachers` are networks to imitate."""

    def __init__(self, network: Network, recipe: Recipe, device: torch.device, team: Team = ALONE) -> None:
        self.device, self.team, self.bfloat16 = device, team, has_bfloat16(device)
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = make_optimiser(network.parameters(), recipe.optimiser)
        # The weights of the best epoch so far, if the recipe keeps those.
        self.best: dict[str, Tensor] = {}
        self.bank: Bank | None = None
        self.teachers: Sequence[Network] = ()
        self._recipe, self._loss = recipe, LOSSES[recipe.schedule.loss]
        self._logits = _Classifier(network, self.bfloat16)
        self._shared_logits: nn.Module = self._logits
        self._sums, self._rate = torch.zeros(4, device=device), torch.zeros((), device=device)
        self._replay: Replay | None = None
        if team.size > 1:
            self._shared_logits = DistributedDataParallel(self._logits, static_graph=True)
        elif device.type == "cuda" and self.optimiser.defaults.get("fused"):
            self._replay = Replay(self._learn, device)

    def step(self, batch: Batch, *, number: int, done: float) -> None:
        """Learn from one batch, with the share `done` of the schedule behind. It does not wait for a GPU."""
        seeds = np.random.default_rng([self._recipe.schedule.seed, number, 2, self.team.rank])
        torch.manual_seed(seeds.integers(2**62))
        rate = learning_rate(self._recipe.optimiser, updates=number, done=done)
        if self._replay and (number >= KerasNorm.settles_at or not self.network.keras_norms):
            # A recording keeps the numbers that it was made with, but reads tensors afresh.
            self.optimiser.param_groups[0].update(lr=self._rate.fill_(rate), capturable=True)
            learn: Callable[[Batch], None] = self._replay
        else:
            self.optimiser.param_groups[0]["lr"], learn = rate, self._learn
        self.network.begin_step(number)
        learn(batch)

    def take_sums(self) -> list[float]:
        """The team's sums for `means`, of the steps since the last call."""
        sums = self._sums.tolist()
        self._sums.zero_()
        return self.team.total(sums)

    def ready(self, batch: Sequence[Tensor]) -> Batch:
        """The batch on the device, with images in place of pieces."""
        *sound, target, known = (each.to(self.device, non_blocking=True) for each in batch)
        pieces = self.bank.deliver(*sound) if self.bank and len(sound) > 1 else sound[0]
        return self.network.image(pieces).to(memory_format=torch.channels_last), target, known

    def descend(self, image: Tensor, target: Tensor, known: Tensor) -> None:
        with WholeBatchNorms() if self.team.size > 1 else nullcontext():
            logits = self._shared_logits(image)
        loss = lesson = self._loss(logits, target, known)
        if self.teachers:
            with torch.no_grad():
                wanted = torch.stack([_Classifier(each, self.bfloat16)(image) for each in self.teachers])
            settings = self._recipe.teachers
            lesson = loss.lerp(
                imitation_loss(logits, wanted.mean(dim=0), settings.temperature), settings.share
            )
        lesson.backward()
        self.optimiser.step()
        self.optimiser.zero_grad()
        self._sums += _sums(loss.detach(), logits.detach(), target)

    def _learn(self, batch: Sequence[Tensor]) -> None:
        self.descend(*self.ready(batch))

    def validate(self, batches: Iterable[Batch]) -> dict[str, float | None]:
        """Loss, accuracy and micro-averaged average precision, per piece. None without any pieces."""
        self.network.eval()
        sums, scores, truth = np.zeros(4), [], []
        with torch.no_grad():
            for image, target, known in map(self.ready, batches):
                logits = self._logits(image)
                sums += _sums(self._loss(logits, target, known), logits, target).tolist()
                softmax = self._recipe.schedule.loss == "softmax"
                scores.append((logits.log_softmax(dim=1) if softmax else logits).cpu().numpy())
                truth.append(target.bool().cpu().numpy())
        if not any(each.any() for each in truth):
            return means(sums.tolist()) | {"micro_ap": None}
        present = np.concatenate(truth)
        [precision] = micro_average_precision(
            np.concatenate(scores), present, np.ones_like(present), np.ones((1, len(present)), np.float32)
        )
        return means(sums.tolist()) | {"micro_ap": float(precision)}

    def settle_norms(self, batches: Iterable[Batch]) -> None:
        """Replace the running statistics of Keras's normalisation with their mean under today's weights."""
        torch.manual_seed(self._recipe.schedule.seed)
        with torch.no_grad():
            for number, batch in enumerate(batches):
                self.network.begin_step(number)
                self._logits(self.ready(batch)[0])

    def remember_as_best(self) -> None:
        self.best = {name: value.detach().clone() for name, value in self.network.state_dict().items()}


def _sums(loss: Tensor, logits: Tensor, target: Tensor) -> Tensor:
    right = target.gather(1, logits.argmax(dim=1, keepdim=True)).sum()
    return torch.stack(
        [loss * len(target), torch.full_like(loss, len(target)), right, target.amax(dim=1).sum()]
    )
