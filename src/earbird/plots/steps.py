"""The steps of a cutter, one panel each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import NDArray

from earbird.plots.lettering import drawable
from earbird.storage import write_atomically

_MOST_COLUMNS = 3000


@dataclass(frozen=True)
class Step:
    """An image (rows, frames) of levels or flags. One with a single row is drawn as a strip."""

    title: str
    image: NDArray[Any]
    frames: int

    @staticmethod
    def of(title: str, image: NDArray[Any]) -> Step:
        """Each column keeps the largest of its frames, so that short calls show in long recordings."""
        image = np.atleast_2d(image)
        frames = image.shape[1]
        starts = range(0, frames, max(math.ceil(frames / _MOST_COLUMNS), 1))
        return Step(title, np.maximum.reduceat(image, starts, axis=1) if frames else image, frames)


def plot_steps(
    steps: Sequence[Step], path: Path, *, title: str, frame_s: float, range_hz: tuple[float, float]
) -> None:
    """All panels share the first's time axis and its scale of levels."""
    heights = [2.0 if len(step.image) > 1 else 0.25 for step in steps]
    quiet, loud = np.percentile(steps[0].image, [10, 100])
    with rc_context({"text.parse_math": False}):
        figure = Figure((12, sum(heights) + 0.4 * len(steps) + 0.6), dpi=130, layout="constrained")
        for axes, step in zip(
            figure.subplots(len(steps), sharex=True, height_ratios=heights), steps, strict=True
        ):
            low, high = (0, 1) if step.image.dtype == bool else (quiet, loud)
            extent = (0, max(step.frames, 1) * frame_s, range_hz[0] / 1000, range_hz[1] / 1000)
            if step.frames:
                axes.imshow(
                    step.image, "gray_r", aspect="auto", origin="lower", extent=extent, vmin=low, vmax=high
                )
            axes.set_title(step.title, loc="left", fontsize=10)
            if len(step.image) > 1:
                axes.set(ylabel="kHz")
            else:
                axes.set(yticks=[])
        axes.set(xlim=(0, steps[0].frames * frame_s), xlabel="Time (s)")
        figure.suptitle(drawable(title))
        with write_atomically(path) as file:
            figure.savefig(file, format="png")
