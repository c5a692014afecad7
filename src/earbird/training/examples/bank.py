"""A corpus's audio in a GPU's memory, where crops are cut and mixed faster than processors could."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from earbird.training.examples.mixing import LAYERS, Scene, blend, shorten
from earbird.training.examples.stock import Crop, Sound

_MOST_OF_FREE_MEMORY = 0.4


def has_room(sounds: Sequence[Sound], window: int, device: torch.device) -> bool:
    needed = 2 * sum(max(each.length, window) for each in sounds)
    return device.type == "cuda" and needed < _MOST_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0]


class Bank:
    """The sounds end to end in float16, each at least a window long."""

    def __init__(self, sounds: Sequence[Sound], window: int, device: torch.device) -> None:
        edges = np.cumsum([0, *(max(each.length, window) for each in sounds)]).tolist()
        self._starts = dict(zip(sounds, edges, strict=False))
        samples = torch.zeros(edges[-1], dtype=torch.float16, device=device)
        for sound, start in self._starts.items():
            own = torch.from_numpy(sound.samples(0, sound.length)).half()
            samples[start : start + sound.length].copy_(own, non_blocking=True)
        self._windows = samples.unfold(0, window, 1)

    def order(self, scenes: Sequence[Scene]) -> tuple[Tensor, ...]:
        """The few numbers from which `deliver` makes these scenes. This does not touch the GPU."""
        starts = np.zeros((len(scenes), LAYERS), np.int64)
        levels = np.zeros(starts.shape, np.float32)
        for row, scene in enumerate(scenes):
            for column, (crop, level) in enumerate(scene.layers):
                assert isinstance(crop, Crop)
                starts[row, column], levels[row, column] = self._starts[crop.sound] + crop.start, level
        kept = torch.tensor([each.kept for each in scenes])
        return torch.from_numpy(starts), torch.from_numpy(levels), kept

    def deliver(self, starts: Tensor, levels: Tensor, kept: Tensor) -> Tensor:
        return shorten(blend(self._windows[starts], levels), kept)
