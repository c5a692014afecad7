"""Evaluating models and run files on catalogues."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np

from earbird.analysis.model import Model, check_min_conf, load_model
from earbird.analysis.whereabouts import Whereabouts
from earbird.catalogue.reading import read_test_catalogue, report_problems
from earbird.catalogue.recordings import Catalogue, Recording, Split
from earbird.circumstances import UNKNOWN, Circumstances
from earbird.errors import TableError, UsageError
from earbird.evaluation.bootstrap import Resampled, differences, estimates, spread_of
from earbird.evaluation.figures import resample
from earbird.evaluation.judged import Judged, judge
from earbird.evaluation.results import Comparison, Evaluation
from earbird.evaluation.run_files import read_run_file
from earbird.evaluation.scores import Key, Scores, interval_examples, score_model, whole_examples
from earbird.evaluation.species import species_results
from earbird.labels import Label, LabelIndex
from earbird.models.installed import seed_models
from earbird.models.pooling import Doubles
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath, as_paths, check_output


class Options(TypedDict, total=False):
    # Rank among the species that the catalogues have in any split, not among all of a model's.
    catalogue_species: bool
    # Judge the recordings of this split, and no others.
    split: Split
    # Judge each labelled 5 s of soundscapes, not whole recordings.
    intervals: bool
    min_conf: float | None
    # The model's own scores: channels averaged, and no gate, context or prior.
    raw: bool
    # In place of the catalogues' elevations.
    elevation_m: float | None
    # The HTML page to write.
    report: StrPath | None
    listener: Listener


def evaluate(
    data: StrPath | Iterable[StrPath],
    model: Model | StrPath | None = None,
    *,
    scores: StrPath | None = None,
    **options: Unpack[Options],
) -> Evaluation:
    """Judge a model, or the run file `scores`, on labelled recordings."""
    if scores is not None and model is not None:
        raise UsageError("give a model or scores; earbird.compare takes both")
    models = [] if scores is not None else [model if isinstance(model, Model) else load_model(model)]
    return compare(data, models, scores=as_paths(scores or ()), **options).evaluations[0]


def compare(
    data: StrPath | Iterable[StrPath],
    models: Sequence[Model | StrPath] = (),
    *,
    scores: Sequence[StrPath] = (),
    **options: Unpack[Options],
) -> Comparison:
    """Judge models and run files on the test recordings of catalogues, or on all of one that marks none.

    Only the recordings and classes that all of them have count.
    """
    _check(options, systems=len(models) + len(scores))
    listener, intervals = options.get("listener", QUIET), options.get("intervals", False)
    loaded, repeated = _load(models)
    for model in loaded.values():
        model.check_use(Whereabouts(listener, elevation_m=options.get("elevation_m")).general, listener)
    catalogue = read_test_catalogue(as_paths(data), split=options.get("split", ""))
    report_problems(catalogue, listener)
    if not (examples := (interval_examples if intervals else whole_examples)(catalogue.recordings)):
        raise TableError("judging intervals needs rows with start_s and end_s, and there are none")
    recordings = list({each.path: each for each in examples.values()}.values())
    runs = [read_run_file(path, examples, catalogue.labels, listener) for path in as_paths(scores)]
    systems = [
        replace(
            score_model(model, recordings, listener, intervals=intervals, raw=options.get("raw", False)),
            name=name,
        )
        for name, model in loaded.items()
    ]
    for run in runs:
        systems.append(replace(run, name=_unused(run.name, [each.name for each in systems])))
    examples = {key: each for key, each in examples.items() if all(key in one.rows for one in systems)}
    labels = _shared_labels(systems, catalogue, options, listener)
    judged, figures, evaluations = zip(
        *(_evaluate(each, loaded.get(each.name), examples, labels, catalogue, options) for each in systems),
        strict=True,
    )
    metrics = {each.model: each.metrics for each in evaluations}
    comparison = Comparison(
        evaluations,
        {each.name: differences(own, figures[0]) for each, own in zip(systems[1:], figures[1:], strict=True)},
        {training: spread_of([metrics[name] for name in names]) for training, names in repeated.items()},
    )
    if report := options.get("report"):
        from earbird.evaluation.report import write_report

        write_report(Path(report), comparison, judged, [each.provenance for each in systems])
    return comparison


def _check(options: Options, *, systems: int) -> None:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"no such option: {min(unknown)}")
    if not systems:
        raise UsageError("there is no model and no run file to judge")
    check_min_conf(options.get("min_conf"))
    if report := options.get("report"):
        check_output(Path(report), suffixes=(".html", ".htm"))


def _load(models: Sequence[Model | StrPath]) -> tuple[dict[str, Model], dict[str, list[str]]]:
    """The models by names that differ, and the names of those that are seeds of one training."""
    loaded: dict[str, Model] = {}
    repeated: dict[str, list[str]] = {}
    for given in models:
        if not isinstance(given, Model) and (seeds := seed_models(given)):
            training = _unused(Path(given).resolve().name, repeated)
            repeated[training] = [f"{training}/{path.parent.name}" for path in seeds]
            loaded |= dict(zip(repeated[training], map(load_model, seeds), strict=True))
        else:
            model = given if isinstance(given, Model) else load_model(given)
            loaded[_unused(model.name, loaded)] = model
    return loaded, repeated


def _unused(name: str, used: Collection[str]) -> str:
    return next(each for each in chain([name], (f"{name} ({n})" for n in count(2))) if each not in used)


def _shared_labels(
    systems: Sequence[Scores], catalogue: Catalogue, options: Options, listener: Listener
) -> list[Label]:
    labels = list(systems[0].labels)
    for other in systems[1:]:
        index = LabelIndex(other.labels)
        labels = [label for label in labels if index.match(label) is not None]
    if not labels:
        raise UsageError("the models have no species in common")
    if options.get("catalogue_species"):
        index = LabelIndex(labels)
        if not (kept := {at for at in map(index.match, catalogue.labels) if at is not None}):
            raise UsageError(f"{systems[0].name} knows none of the catalogue's species")
        return [labels[at] for at in sorted(kept)]
    if any(len(each.labels) > len(labels) for each in systems):
        listener.notice(
            f"The systems' classes differ, so all are ranked among the {len(labels)} that they share"
        )
    return labels


def _evaluate(
    system: Scores,
    model: Model | None,
    examples: Mapping[Key, Recording],
    labels: Sequence[Label],
    catalogue: Catalogue,
    options: Options,
) -> tuple[Judged, dict[str, Resampled], Evaluation]:
    index = LabelIndex(system.labels)
    classes = [at for at in map(index.match, labels) if at is not None]
    labels = [system.labels[at] for at in classes]
    thresholds = None if (min_conf := options.get("min_conf")) is None else np.array(min_conf)
    if model:
        thresholds = model.thresholds(min_conf)[classes]
    judged = judge(system, examples, classes, catalogue.labels)
    figures = resample(judged, thresholds)
    fused, weighed = (
        resample(replace(judged, scores=rows), thresholds) if rows.size else {}
        for rows in _with_priors(system, model, examples, classes, options)
    )
    named = {name for each in examples.values() for name in each.species}
    unknown = (each.id for each in catalogue.labels if each.id in named and index.match(each) is None)
    return (
        judged,
        figures,
        Evaluation(
            system.name,
            len(examples),
            len(labels),
            estimates(figures),
            estimates(fused),
            differences(fused, figures),
            species_results(judged, labels, system.provenance.get("training_pieces", {})),
            tuple(unknown),
            (*catalogue.failures, *system.failures),
            estimates(weighed),
            differences(weighed, figures),
        ),
    )


def _with_priors(
    system: Scores,
    model: Model | None,
    examples: Mapping[Key, Recording],
    classes: Sequence[int],
    options: Options,
) -> Iterator[Doubles]:
    """The scores given the elevation alone, then as `identify` gives them. Empty where that adds nothing."""
    given = Circumstances(elevation_m=options.get("elevation_m"))
    known = {key: given.over(each.circumstances) for key, each in examples.items()}
    if not model or options.get("raw"):
        yield from np.empty((2, 0))
        return
    metres = {key: Circumstances(elevation_m=each.elevation_m) for key, each in known.items()}
    by_elevation = model.metadata.elevations and any(each != UNKNOWN for each in metres.values())
    by_place = model.knows_places and any(each.lat is not None for each in known.values())
    for useful, context, told in (
        (by_elevation, {}, metres),
        (by_place or system.in_context, system.in_context, known),
    ):
        rows = (model.weigh(context.get(key, system.rows[key]), system.rows[key], told[key]) for key in told)
        yield np.array([row[classes] for row in rows] if useful else [])
