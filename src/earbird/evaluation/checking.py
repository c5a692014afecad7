"""What would spoil a training, found before it starts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from earbird.analysis.embedding import fingerprint
from earbird.analysis.model import Model, load_model
from earbird.catalogue.cells import looks_scientific
from earbird.catalogue.reading import read_catalogue
from earbird.catalogue.recordings import Recording
from earbird.errors import AudioError
from earbird.evaluation.copies import Overlap, Sketch, find_overlaps, sketch
from earbird.evaluation.doubts import doubted_labels
from earbird.evaluation.findings import TITLES, DataCheck, Finding, finding
from earbird.labels import Label, LabelIndex, name_key
from earbird.parallel import each_recording
from earbird.progress import QUIET, Listener, counted
from earbird.storage import StrPath, as_paths

# One for each fold of a cross-validation.
FEWEST_RECORDINGS = 5


def check_data(
    data: StrPath | Iterable[StrPath],
    model: Model | StrPath | None = None,
    *,
    doubts: bool = True,
    listener: Listener = QUIET,
) -> DataCheck:
    """Check catalogues together, as `train` would take them. Without `doubts`, no model is used."""
    catalogue = read_catalogue(as_paths(data))
    judge = (model if isinstance(model, Model) else load_model(model)) if doubts else None
    sketches, twins, findings = _decode([each.path for each in catalogue.recordings], listener)
    readable = {each.path: each for each in catalogue.recordings if each.path in sketches}
    findings += [finding("unreadable", message) for message in catalogue.failures]
    findings += [finding("remark", message) for message in catalogue.remarks]
    findings += [found for path, each in readable.items() for found in _of_recording(each, sketches[path])]
    findings += _of_copies(readable, sketches, twins)
    # The model has no say on the test split: a test cleaned by a model flatters every model like it.
    training = [each for each in readable.values() if each.split != "test"]
    findings += _of_classes(training, catalogue.labels, LabelIndex(judge.labels if judge else ()))
    doubted, judged = doubted_labels(training, catalogue.labels, judge, listener) if judge else ([], 0)
    return DataCheck(
        len(catalogue.recordings),
        len(catalogue.labels),
        sum(each.duration_s for each in sketches.values()),
        judge.name if judge else "",
        judged,
        tuple(sorted(findings + doubted, key=lambda each: list(TITLES).index(each.kind))),
    )


def _decode(
    paths: Sequence[Path], listener: Listener
) -> tuple[dict[Path, Sketch], dict[Path, list[Path]], list[Finding]]:
    """Each readable file's sketch, the groups of files with the same bytes, and the failures."""
    sketches, twins, failures = {}, defaultdict(list), []
    results = each_recording(lambda path: (sketch(path), fingerprint(path)), paths)
    for done, (path, result) in enumerate(zip(paths, results, strict=True), start=1):
        if isinstance(result, AudioError):
            failures.append(finding("unreadable", str(result), [path]))
        else:
            sketches[path] = result[0]
            twins[result[1]].append(path)
        listener.advance("Decoding", done / len(paths), f"{done} of {len(paths)} files")
    return sketches, {same[0]: same for same in twins.values()}, failures


def _of_recording(recording: Recording, audio: Sketch) -> Iterator[Finding]:
    path, notes = recording.path, recording.annotations
    if audio.damage:
        yield finding("damaged", f"{path}: {audio.damage}", [path])
    if audio.silent and recording.species:
        yield finding(
            "damaged", f"{path}: digital silence, yet {_labelled(recording)}", [path], recording.species
        )
    if late := [note for note in notes if note.span_s and note.span_s[0] >= audio.duration_s]:
        yield finding(
            "late", f"{path}: it ends at {audio.duration_s:.1f} s, before {len(late)} of its labels", [path]
        )
    whole = [note for note in notes if not note.span_s]
    if denied := {name for note in whole for name in note.absent} & {*recording.species}:
        message = f"{path}: {', '.join(sorted(denied))} is listed both as there and as absent"
        yield finding("conflict", message, [path], sorted(denied))
    elif any(note.species for note in whole) and any(note.complete and not note.species for note in whole):
        yield finding(
            "conflict", f"{path}: {_labelled(recording)}, and also as no bird", [path], recording.species
        )


def _of_copies(
    recordings: Mapping[Path, Recording],
    sketches: Mapping[Path, Sketch],
    twins: Mapping[Path, Sequence[Path]],
) -> Iterator[Finding]:
    # All silence is the same audio, and teaches nothing about a test.
    groups = (
        [recordings[path] for path in same] for first, same in twins.items() if not sketches[first].silent
    )
    overlaps = [overlap for group in groups for overlap in _paired(group)]
    for overlap in overlaps + find_overlaps([sketches[path] for path in twins]):
        if overlap.offset_s < 0:
            overlap = replace(overlap, first=overlap.second, second=overlap.first, offset_s=-overlap.offset_s)
        one, other = recordings[overlap.first], recordings[overlap.second]
        paths, species = [one.path, other.path], dict.fromkeys(one.species + other.species)
        same = (
            "are the same audio"
            if overlap.whole
            else f"share audio, from {overlap.offset_s:.1f} s into the first"
        )
        if leak := (splits := [each.split or "train" for each in (one, other)])[0] != splits[1]:
            yield finding(
                "leak", f"{one.path} ({splits[0]}) and {other.path} ({splits[1]}) {same}", paths, species
            )
        if overlap.whole and _conflict(one, other):
            message = f"{one.path} ({_labelled(one)}) and {other.path} ({_labelled(other)}) {same}"
            yield finding("conflict", message, paths, species)
        elif not leak:
            yield finding("copy", f"{one.path} and {other.path} {same}", paths, species)


def _paired(twins: Sequence[Recording]) -> Iterator[Overlap]:
    """Each with an earlier one that it contradicts, or else with the first."""
    for at, each in enumerate(twins[1:], start=1):
        earlier = next((other for other in twins[:at] if _conflict(other, each)), twins[0])
        yield Overlap(earlier.path, each.path, 0, True)


def _conflict(one: Recording, other: Recording) -> bool:
    return _denies(one, other) or _denies(other, one)


def _denies(one: Recording, other: Recording) -> bool:
    """Whether one's labels rule out a species of the other."""
    whole = [note for note in one.annotations if not note.span_s]
    absent = {name for note in whole for name in note.absent}
    unnamed = {*other.species} - {*one.species, *one.background}
    return bool(unnamed if any(note.complete for note in whole) else unnamed & absent)


def _labelled(recording: Recording) -> str:
    if recording.species:
        return f"labelled {', '.join(recording.species)}"
    return (
        "labelled as no bird" if recording.complete else f"labelled as without {', '.join(recording.absent)}"
    )


def _of_classes(
    training: Sequence[Recording], labels: Sequence[Label], known: LabelIndex
) -> Iterator[Finding]:
    members: dict[str, list[Recording]] = {label.id: [] for label in labels}
    for recording in training:
        for name in recording.species:
            members[name].append(recording)
    taught = [name for name, own in members.items() if own]
    if not taught:
        yield finding("unlearnable", "No class has a readable recording outside the test split")
    elif len(taught) == 1 and all(each.species and not each.is_soundscape for each in training):
        message = f"{taught[0]} is the only class, and is in every recording. Add some without it"
        yield finding("unlearnable", message, species=taught)
    for label in labels:
        name, own = label.id, members[label.id]
        if thin := len(own) < FEWEST_RECORDINGS:
            calls = sum(name in note.species for each in own for note in each.annotations if note.span_s)
            timed = f", with {counted(calls, 'timed label')}" if calls else ""
            message = f"{name}: {counted(len(own), 'recording')} to learn from{timed}"
            yield finding("thin", message, [each.path for each in own], [name])
        if len(own) > 1 and own[0].recordist and len({name_key(each.recordist) for each in own}) == 1:
            yield finding(
                "one_recordist",
                f"{name}: all {len(own)} recordings are by {own[0].recordist}",
                species=[name],
            )
        if known.match(label) is None:
            larger = [each for each in members if len(members[each]) > len(own)] if thin else []
            yield from _of_unknown_name(label, larger, known)


def _of_unknown_name(label: Label, larger_classes: Sequence[str], known: LabelIndex) -> Iterator[Finding]:
    name = label.id
    # Numbered classes, such as call types, differ by one character on purpose.
    if any(map(str.isdigit, name)):
        return
    if close := get_close_matches(name, larger_classes, 1, cutoff=0.9):
        yield finding("spelling", f"{name} is a class apart from {close[0]}", species=[name, *close])
    elif (
        label.kind == "bird"
        and looks_scientific(name)
        and not label.common_name
        and (near := known.nearest(name))
    ):
        yield finding(
            "spelling", f"{name}: the model has no such class. Nearest: {', '.join(near)}", species=[name]
        )
