"""Steps of gradient descent, on the best device that there is."""

import numpy as np
import torch
from torch import Tensor

from earbird.training.batches import Batch
from earbird.training.network import Network, loss_of
from earbird.training.recipe import ScheduleSettings


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware itself computes in bfloat16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


class Trainer:
    def __init__(self, network: Network, schedule: ScheduleSettings) -> None:
        self.device = best_device()
        self.bfloat16 = has_bfloat16(self.device)
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = torch.optim.AdamW(
            network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
        )
        self._schedule = schedule

    def step(self, batch: Batch, *, number: int, done: float) -> float:
        """Learn from one batch, with the share `done` of the schedule behind. Gives its loss."""
        torch.manual_seed(np.random.default_rng([self._schedule.seed, number, 2]).integers(2**62))
        warmup = self._schedule.warmup
        rate = 0.01 + 0.99 * done / warmup if done < warmup else (1 - done) / (1 - warmup)
        self.optimiser.param_groups[0]["lr"] = rate * self._schedule.learning_rate
        self.network.train()
        return self.descend(*self.ready(batch))

    def ready(self, batch: Batch) -> Batch:
        """The batch on the device, with images in place of samples."""
        samples, target, known = (each.to(self.device, non_blocking=True) for each in batch)
        return self.network.image(samples), target, known

    def descend(self, image: Tensor, target: Tensor, known: Tensor) -> float:
        loss = self._loss(image, target, known)
        loss.backward()
        self.optimiser.step()
        self.optimiser.zero_grad()
        return loss.item()

    def validate(self, batches: list[Batch]) -> float | None:
        """The mean loss on batches, or None without any."""
        self.network.eval()
        with torch.no_grad():
            losses = [self._loss(*self.ready(batch)).item() for batch in batches]
        return sum(losses) / len(losses) if losses else None

    def _loss(self, image: Tensor, target: Tensor, known: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            logits, _ = self.network.classify(image)
        return loss_of(logits, target, known)
