"""Recording a step on a CUDA GPU once, and replaying it."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

# The libraries choose their kernels and take their memory in the first steps.
_STEPS_BEFORE_RECORDING = 3


class Replay:
    """A step has a thousand small kernels, and Python takes longer to start them than they run.

    `step` must not wait for the GPU, and must take every random number from it.
    """

    def __init__(self, step: Callable[[Sequence[Tensor]], None], device: torch.device) -> None:
        self._step, self._device = step, device
        self._stream = torch.cuda.Stream(device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._inputs: list[Tensor] = []
        self._alike = 0

    def __call__(self, batch: Sequence[Tensor]) -> None:
        if [each.shape for each in batch] != [each.shape for each in self._inputs]:
            if self._graph:
                return self._step(batch)  # an epoch's last batch
            self._inputs, self._alike = [torch.empty_like(each, device=self._device) for each in batch], 0
        for place, values in zip(self._inputs, batch, strict=True):
            place.copy_(values, non_blocking=True)
        self._alike += 1
        if self._alike <= _STEPS_BEFORE_RECORDING:
            return self._rehearse()
        if not self._graph:
            self._graph = torch.cuda.CUDAGraph()
            # The loader's own thread goes on pinning memory meanwhile.
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._step(self._inputs)
        return self._graph.replay()

    def _rehearse(self) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step(self._inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
