"""Steps of gradient descent."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from earbird.evaluation.metrics import micro_average_precision
from earbird.training.devices import has_bfloat16
from earbird.training.examples.batches import Batch
from earbird.training.losses import LOSSES
from earbird.training.networks.network import Network
from earbird.training.optimisers import learning_rate, make_optimiser
from earbird.training.recipe import Recipe


def means(sums: Iterable[float]) -> dict[str, float | None]:
    """Loss and top-1 accuracy from sums of (loss, examples, right answers, examples with a target)."""
    loss, examples, right, targeted = sums
    return {"loss": loss / examples if examples else None, "accuracy": right / targeted if targeted else None}


class Trainer:
    def __init__(self, network: Network, recipe: Recipe, device: torch.device) -> None:
        self.device = device
        self.bfloat16 = has_bfloat16(self.device)
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = make_optimiser(network.parameters(), recipe.optimiser)
        # The weights of the best epoch so far, if the recipe keeps those.
        self.best: dict[str, Tensor] = {}
        self._recipe, self._loss = recipe, LOSSES[recipe.schedule.loss]

    def step(self, batch: Batch, *, number: int, done: float) -> list[float]:
        """Learn from one batch, with the share `done` of the schedule behind. Gives its sums for `means`."""
        torch.manual_seed(np.random.default_rng([self._recipe.schedule.seed, number, 2]).integers(2**62))
        self.optimiser.param_groups[0]["lr"] = learning_rate(
            self._recipe.optimiser, updates=number, done=done
        )
        self.network.begin_step(number)
        return self.descend(*self.ready(batch))

    def ready(self, batch: Batch) -> Batch:
        """The batch on the device, with images in place of pieces."""
        pieces, target, known = (each.to(self.device, non_blocking=True) for each in batch)
        return self.network.image(pieces).to(memory_format=torch.channels_last), target, known

    def descend(self, image: Tensor, target: Tensor, known: Tensor) -> list[float]:
        logits = self._logits(image)
        loss = self._loss(logits, target, known)
        loss.backward()
        self.optimiser.step()
        self.optimiser.zero_grad()
        return _sums(loss, logits, target)

    def validate(self, batches: Iterable[Batch]) -> dict[str, float | None]:
        """Loss, accuracy and micro-averaged average precision, per piece. None without any pieces."""
        self.network.eval()
        sums, scores, truth = np.zeros(4), [], []
        with torch.no_grad():
            for image, target, known in map(self.ready, batches):
                logits = self._logits(image)
                sums += _sums(self._loss(logits, target, known), logits, target)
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

    def _logits(self, image: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            logits: Tensor = self.network.classify(image)[0]
        return logits


def _sums(loss: Tensor, logits: Tensor, target: Tensor) -> list[float]:
    right = target.gather(1, logits.argmax(dim=1, keepdim=True)).sum()
    return [loss.item() * len(target), len(target), right.item(), target.amax(dim=1).sum().item()]
