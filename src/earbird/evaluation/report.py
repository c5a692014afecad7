"""One self-contained HTML page about an evaluation. It holds no path and loads nothing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from earbird.evaluation.bootstrap import RESAMPLES, Estimate
from earbird.evaluation.figures import TITLES
from earbird.evaluation.judged import Judged
from earbird.evaluation.results import Comparison, Evaluation
from earbird.evaluation.species import SpeciesResult, confusion_matrix, hardest_first, imbalance
from earbird.markup import image, page_head, table, tag
from earbird.plots.analyses import (
    MOST_NAMED,
    confusion_figure,
    history_figure,
    imbalance_figure,
    ranked_figure,
)
from earbird.progress import counted
from earbird.storage import write_text

_LISTED, _CLOSE_UP = 10, 40
_svg = partial(image, "svg+xml")
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2024; background: #fff; max-width: 68rem;
       margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ccd2d8 }
div { overflow-x: auto } img { max-width: 100% } summary { cursor: pointer; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right } td { white-space: nowrap }
th:first-child, td:first-child { text-align: left } tbody tr:nth-child(odd) { background: #f2f5f7 }
"""


def write_report(
    path: Path, comparison: Comparison, judged: Sequence[Judged], provenances: Sequence[Mapping[str, Any]]
) -> None:
    evaluations = comparison.evaluations
    parts = [
        page_head("earbird evaluation", _STYLE),
        *_summary(comparison),
        *_learning(evaluations, provenances),
    ]
    for evaluation, own in zip(evaluations, judged, strict=True):
        parts += _one_model(evaluation, own)
    write_text(path, "\n".join(parts))


def _summary(comparison: Comparison) -> Iterator[str]:
    first = comparison.evaluations[0]
    yield tag("h1", "earbird evaluation")
    yield tag(
        "p",
        f"{counted(first.recordings, 'recording')}, ranked among {first.classes} species. In brackets is "
        f"the middle 95% of {RESAMPLES:,} resamples of the recordings. Ties count against a model. Lower is "
        "better for coverage error, ranking loss and false claims.",
    )
    if first.failures:
        yield tag("p", f"Files that could not be read, and are left out: {len(first.failures)}")
    if first.unknown_species:
        yield tag("p", f"{len(first.unknown_species)} of the species are no class, and count as other birds.")
    yield tag("h2", "Metrics")
    yield _figures({each.model: _shown(each.metrics) for each in comparison.evaluations})
    if comparison.differences:
        yield tag("h2", f"Differences from {first.model}")
        yield tag("p", "Both sides get the same resamples. A star marks an interval that leaves out 0.")
        yield _figures({name: _shown(each, signed=True) for name, each in comparison.differences.items()})
    if comparison.seeds:
        yield tag("h2", "Mean and standard deviation over seeds")
        yield _figures(
            {
                training: {name: f"{each.mean:.3f} ± {each.deviation:.3f}" for name, each in spread.items()}
                for training, spread in comparison.seeds.items()
            }
        )


def _learning(evaluations: Sequence[Evaluation], provenances: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    pairs = zip(evaluations, provenances, strict=True)
    if histories := {each.model: about["history"] for each, about in pairs if about.get("history")}:
        yield tag("h2", "Training history")
        yield tag("p", "Solid lines are validation. Dashed ones are training, with its augmentation.")
        yield _svg(history_figure(histories), "Loss, accuracy and average precision by epoch")
    if any(each.recordings for each in evaluations[0].species):
        values = {e.model: [one.accuracy or 0 for one in e.species if one.recordings] for e in evaluations}
        yield tag("h2", "Ranked class accuracy")
        yield _svg(ranked_figure(values, title="Top-1 accuracy"), "Accuracy of each species, best first")


def _one_model(evaluation: Evaluation, judged: Judged) -> Iterator[str]:
    yield tag("h2", evaluation.model)
    if evaluation.metrics_with_elevation:
        yield tag("h3", "Elevation fusion")
        yield _figures(
            {
                "Without": _shown(evaluation.metrics),
                "With": _shown(evaluation.metrics_with_elevation),
                "Paired difference": _shown(evaluation.elevation_differences, signed=True),
            }
        )
    yield tag(
        "p", "Accuracy, recordings and errors count the recordings with one true species; AP counts all."
    )
    species = evaluation.species
    scored = [each for each in species if each.average_precision is not None]
    scored.sort(key=lambda each: -(each.average_precision or 0))
    attracting = sorted((each for each in species if each.attracted), key=lambda each: -each.attracted)
    lists = {
        "Best species, by average precision": scored,
        "Worst species, by average precision": scored[::-1],
        "Hardest species, by accuracy": hardest_first(species),
        "Species that attract the most errors": attracting,
    }
    for title, listed in lists.items():
        if listed:
            yield tag("h3", title) + _species_table(listed[:_LISTED])
    if any(each.recordings for each in species):
        yield from _confusion(species, judged)
        if len(groups := imbalance(species)):
            yield tag("h3", "Imbalance bias")
            yield tag("p", "A biased model gives its largest classes more predictions than they are due.")
            yield _svg(imbalance_figure(groups), "Predictions received and expected, by size of class")
    yield tag("details", tag("summary", f"All {len(species)} species"), _species_table(species))


def _confusion(species: Sequence[SpeciesResult], judged: Judged) -> Iterator[str]:
    met = [at for at, each in enumerate(species) if each.recordings or each.predicted]
    counts, names = confusion_matrix(judged)[np.ix_(met, met)], [species[at].scientific_name for at in met]
    yield tag("h3", "Confusion")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    yield _svg(confusion_figure(shares, names), "Confusion matrix")
    np.fill_diagonal(counts, 0)
    pairs = sorted(np.argwhere(counts).tolist(), key=lambda pair: -counts[tuple(pair)])
    if len(names) > MOST_NAMED and pairs:
        worst = list(dict.fromkeys(at for pair in pairs for at in pair))[:_CLOSE_UP]
        yield tag("p", f"The {len(worst)} species of the most frequent confusions:")
        close_up = confusion_figure(shares[np.ix_(worst, worst)], [names[at] for at in worst])
        yield _svg(close_up, "Confusion matrix of the most confused species")
    if pairs:
        rows = ((names[true], names[other], str(counts[true, other])) for true, other in pairs[:_LISTED])
        yield table(("True species", "Taken for", "Recordings"), rows)


def _species_table(species: Iterable[SpeciesResult]) -> str:
    def number(value: float | None) -> str:
        return "" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"

    rows = (
        (
            f"{each.common_name} ({each.scientific_name})" if each.common_name else each.scientific_name,
            *map(number, (each.average_precision, each.accuracy, each.recordings, each.attracted)),
            number(each.training_pieces),
        )
        for each in species
    )
    return table(("Species", "AP", "Accuracy", "Recordings", "Errors attracted", "Training pieces"), rows)


def _shown(figures: Mapping[str, Estimate], *, signed: bool = False) -> dict[str, str]:
    form = "+.3f" if signed else ".3f"
    return {
        name: f"{'* ' * (signed and each.low * each.high > 0)}"
        f"{each.value:{form}} ({each.low:{form}} to {each.high:{form}})"
        for name, each in figures.items()
    }


def _figures(columns: Mapping[str, Mapping[str, str]]) -> str:
    rows = ((title, *(column.get(name, "") for column in columns.values())) for name, title in TITLES.items())
    return table(("", *columns), (row for row in rows if any(row[1:])))
