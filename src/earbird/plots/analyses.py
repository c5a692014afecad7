"""The figures of an evaluation's report, as SVG."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

Row = Mapping[str, float | None]

MOST_NAMED, _MOST_DRAWN_DOTS = 60, 1000
_HISTORY = {"loss": "Loss", "accuracy": "Accuracy per piece", "micro_ap": "Micro-averaged AP per piece"}
# Names are text: a `$` in one must not start a formula.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "earbird",
}


def _svg(draw: Callable[[Figure], None], *, inches: tuple[float, float]) -> bytes:
    with rc_context(_STYLE):
        figure, content = Figure(inches, layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return content.getvalue()


def history_figure(histories: Mapping[str, Sequence[Row]]) -> bytes:
    """One colour a model: validation is solid, and training dashed."""

    filled = {name for rows in histories.values() for row in rows for name in row if row[name] is not None}
    panels = {key: title for key, title in _HISTORY.items() if filled & {key, f"validation_{key}"}}

    def draw(figure: Figure) -> None:
        for place, (key, title) in enumerate(panels.items(), start=1):
            axes = figure.add_subplot(1, len(panels), place)
            for number, rows in enumerate(histories.values()):
                epochs, marker = np.array([row["epoch"] for row in rows]), "o" if len(rows) < 2 else ""
                for column, style in ((f"validation_{key}", "-"), (key, "--")):
                    values = np.array([row.get(column) for row in rows], float)
                    axes.plot(epochs, values, style, color=f"C{number}", marker=marker, linewidth=1.2)
            axes.set(title=title, xlabel="Epoch", ylim=(0, _loss_limit(histories) if key == "loss" else 1))
        _legend(figure, figure.axes[0].lines[::2], list(histories))

    return _svg(draw, inches=(11, 3.8))


def ranked_figure(values: Mapping[str, Sequence[float]], *, title: str) -> bytes:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        lines = [
            axes.stairs(sorted(each, reverse=True), np.arange(len(each) + 1), baseline=None, linewidth=1.5)
            for each in values.values()
        ]
        axes.set(xlabel="Species, best first", ylabel=title, ylim=(-0.02, 1.02))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _legend(figure, lines, list(values))

    return _svg(draw, inches=(8, 3.8))


def confusion_figure(shares: NDArray[np.float64], names: Sequence[str]) -> bytes:
    """From each true species' shares of first ranks. Each cell that is not 0 is a dot."""

    def draw(figure: Figure) -> None:
        axes, (true, predicted) = figure.subplots(), shares.nonzero()
        colours: dict[str, Any] = {"cmap": "viridis_r", "vmin": 0, "vmax": 1}
        side = max(480 / len(names), 2.5)
        dots = axes.scatter(
            predicted, true, side**2 * 0.7, shares[true, predicted], marker="s", lw=0, **colours
        )
        dots.set_rasterized(len(true) > _MOST_DRAWN_DOTS)
        axes.set(xlabel="Ranked first", ylabel="True species", aspect="equal")
        axes.set(xlim=(-0.5, len(names) - 0.5), ylim=(len(names) - 0.5, -0.5))
        if len(names) <= MOST_NAMED:
            size = min(side * 0.8, 9)
            axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
            axes.set_yticks(range(len(names)), names, fontsize=size)
            axes.grid(linewidth=0.3)
            axes.set_axisbelow(True)
        figure.colorbar(dots, shrink=0.5, label="Share of the species' recordings")

    return _svg(draw, inches=(10, 9))


def imbalance_figure(groups: NDArray[np.float64]) -> bytes:
    """From rows of (training pieces, predictions received, predictions expected)."""

    def draw(figure: Figure) -> None:
        above, below = figure.subplots(2, sharex=True, height_ratios=[1, 2])
        places = np.arange(1, len(groups) + 1)
        above.bar(places, groups[:, 0], color="grey")
        above.set(ylabel="Training pieces")
        below.bar(places - 0.2, groups[:, 1], 0.4, label="Received")
        below.bar(places + 0.2, groups[:, 2], 0.4, label="Expected")
        below.set(xticks=places, xlabel="Groups of species, largest first", ylabel="Predictions a species")
        below.legend(frameon=False)

    return _svg(draw, inches=(8, 4.5))


def _loss_limit(histories: Mapping[str, Sequence[Row]]) -> float:
    """One wild epoch must not flatten the rest."""
    losses = [row[key] for rows in histories.values() for row in rows for key in ("loss", "validation_loss")]
    return 1.3 * float(np.nanpercentile(np.array(losses, float), 95)) or 1


def _legend(figure: Figure, lines: Sequence[Artist], names: Sequence[str]) -> None:
    # Matplotlib hides a label that starts with an underscore.
    figure.legend(lines, [f" {name}" for name in names], loc="outside lower center", ncols=4, frameon=False)
