"""Several processes that `torchrun` started, training one network together."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor
from torch.overrides import TorchFunctionMode

# The others wait while the leader decodes a corpus. If it dies, torchrun ends them.
_PATIENCE = timedelta(days=2)


@dataclass(frozen=True)
class Team:
    """This process is number `rank` of `size`. The first leads: it alone writes and reports."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, numbers: ArrayLike) -> list[int]:
        """This process's part of a batch. A few repeat where that makes the parts equal."""
        filled = np.resize(numbers, -(-np.size(numbers) // self.size) * self.size)
        return [int(number) for number in filled[self.rank :: self.size]]

    def total(self, values: Sequence[float]) -> list[float]:
        return self._reduced(values, dist.ReduceOp.SUM)

    def greatest(self, *values: float) -> list[float]:
        return self._reduced(values, dist.ReduceOp.MAX)

    def from_leader[Result](self, work: Callable[[], Result]) -> Result:
        """The leader does the work, and all get its result."""
        results: list[Any] = [work() if self.leads else None]
        if self.size > 1:
            dist.broadcast_object_list(results, device=torch.device("cpu"))
        result: Result = results[0]
        return result

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        if not self.leads:
            self.greatest(0)
        yield
        if self.leads:
            self.greatest(0)

    def _reduced(self, values: Sequence[float], how: Any) -> list[float]:
        if self.size == 1:
            return list(values)
        dist.all_reduce(shared := torch.tensor(values, dtype=torch.float64), how)
        return shared.tolist()


ALONE = Team()


def join_team(device: torch.device) -> Team:
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["WORLD_SIZE"] == "1":
        return ALONE
    if not dist.is_initialized():
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
        atexit.register(dist.destroy_process_group)
    return Team(dist.get_rank(), dist.get_world_size())


class WholeBatchNorms(TorchFunctionMode):
    """Within this, batch normalisation goes by the batch of the whole team.

    torch's own SyncBatchNorm runs only on GPUs, and would drop the activation from timm's layers.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        shared = func is F.batch_norm and kwargs["training"]
        return (_whole_batch_norm if shared else func)(*args, **(kwargs or {}))


class _TeamMean(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, values: Tensor) -> Tensor:
        dist.all_reduce(mean := values / dist.get_world_size())
        return mean

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _TeamMean.forward(context, gradient)


def _whole_batch_norm(
    given: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    *,
    weight: Tensor,
    bias: Tensor,
    momentum: float,
    eps: float,
    **_: Any,
) -> Tensor:
    values = given.float().movedim(1, -1)
    others = tuple(range(values.ndim - 1))
    own_variance, own_mean = (each.double() for each in torch.var_mean(values, others, correction=0))
    mean, square = _TeamMean.apply(torch.stack([own_mean, own_variance + own_mean**2]))
    mean, variance = mean.float(), (square - mean**2).float()
    count = values.numel() // len(mean) * dist.get_world_size()
    running_mean.lerp_(mean.detach(), momentum)
    running_var.lerp_(variance.detach() * count / (count - 1), momentum)
    normal: Tensor = torch.addcmul(bias, values - mean, weight * (variance + eps).rsqrt())
    return normal.movedim(-1, 1).to(given.dtype)
