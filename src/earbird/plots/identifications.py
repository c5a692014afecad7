"""The spectrogram of a recording, with what was heard where."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earbird.analysis.identification import Identification, Species
from earbird.audio.channels import Channel
from earbird.errors import UsageError
from earbird.plots.lettering import drawable
from earbird.plots.spectrogram import overview
from earbird.storage import check_output, write_atomically

MOST_RECORDINGS = 20
_FORMATS = (".png", ".svg", ".pdf")
_MOST_SPECIES = 20
_SPECTROGRAM_INCHES, _ROW_INCHES, _TEXT_INCHES = 3.0, 0.3, 0.9


def check_plot(path: Path, *, recordings: int) -> None:
    """Refuse, before any work is done, a plot that could not be written."""
    check_output(path, suffixes=_FORMATS)
    if recordings > MOST_RECORDINGS:
        raise UsageError(f"one plot holds at most {MOST_RECORDINGS} recordings, not {recordings}")


def plot_identifications(results: Sequence[Identification], path: Path, *, channel: Channel) -> None:
    """One panel for each recording, which is read again."""
    rows = [max(len(result.detected[:_MOST_SPECIES]), 1) for result in results]
    heights = [inches for count in rows for inches in (_SPECTROGRAM_INCHES, _ROW_INCHES * count)]
    # Names are text: a `$` in one must not start a formula.
    with rc_context({"text.parse_math": False}):
        figure = Figure((12, sum(heights) + _TEXT_INCHES * len(results)), dpi=120, layout="constrained")
        axes = figure.subplots(len(heights), height_ratios=heights)
        for result, above, below in zip(results, axes[::2], axes[1::2], strict=True):
            _draw_spectrogram(above, result, channel)
            below.sharex(above)
            _draw_species(below, result)
        with write_atomically(path) as file:
            figure.savefig(file, format=path.suffix.lower()[1:])


def _draw_spectrogram(axes: Axes, result: Identification, channel: Channel) -> None:
    picture = overview(result.file, duration_s=result.duration_s, channel=channel)
    quiet_db, top_db = float(np.median(picture.levels_db)), float(picture.levels_db.max())
    axes.imshow(
        picture.levels_db,
        origin="lower",
        aspect="auto",
        cmap="gray_r",
        extent=(0, picture.duration_s, 0, picture.top_hz / 1000),
        vmin=max(quiet_db - 5, top_db - 70),
        vmax=max(top_db, quiet_db + 30),
    )
    axes.set_title(drawable(f"{Path(result.file).name} (model {result.model})"), loc="left")
    axes.set(xlim=(0, result.duration_s), ylabel="Frequency (kHz)")
    axes.tick_params(labelbottom=False)


def _draw_species(axes: Axes, result: Identification) -> None:
    heard = result.detected[:_MOST_SPECIES]
    for row, species in enumerate(heard):
        bars = [(start, end - start) for start, end in species.heard_s]
        axes.broken_barh(bars, (row - 0.35, 0.7), color=colormaps["tab10"](row % 10))
    if not heard:
        axes.text(0.5, 0.5, "Heard no bird that it knows", ha="center", va="center", transform=axes.transAxes)
    axes.set_yticks(range(len(heard)), [f"{_name(each)} {each.score:.2f}" for each in heard])
    axes.set(ylim=(max(len(heard), 1) - 0.5, -0.5), xlabel="Time (s)")


def _name(species: Species) -> str:
    common = species.common_name
    return common if common and drawable(common) == common else drawable(species.scientific_name)
