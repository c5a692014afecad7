"""Verdicts as a catalogue to train on."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from earbird.catalogue.recordings import Annotation, Catalogue, Recording
from earbird.catalogue.rows import write_catalogue
from earbird.circumstances import Circumstances
from earbird.errors import UsageError
from earbird.labels import Label
from earbird.progress import Listener
from earbird.review.clips import Names
from earbird.review.excerpts import excerpt_of
from earbird.review.identity import problem_with
from earbird.review.privacy import deaf_to_voices, free_of_voices, shareable
from earbird.review.session import Review, Reviewed
from earbird.review.verdicts import Verdict
from earbird.storage import StrPath, check_output
from earbird.survey.publishing import publishing


@dataclass(frozen=True)
class _Window:
    file: int
    rows: list[int]
    note: Annotation


def write_verified(
    review: Review,
    path: StrPath,
    *,
    clips: bool = False,
    voices: bool = False,
    listener: Listener | None = None,
) -> Catalogue:
    """One row for each judged window. A wrong verdict makes that species `absent`, and says nothing more.

    The rows point into the recordings. With `clips`, they point to a file for each window, in a folder beside
    the table: that trains faster and may be shared, so it leaves out `voices` and exact places.
    """
    table, reviewed, listener = Path(path).absolute(), review.now(), listener or review.listener
    check_output(table, suffixes=[".csv"], inputs=review.own_files)
    windows, index = list(_windows(reviewed)), reviewed.index
    problems = {at: problem_with(index.files[at][0]) for at in {each.file for each in windows}}
    if lost := [f"{index.files[at][0].path}: {problem}" for at, problem in problems.items() if problem]:
        listener.notice(f"Recordings that cannot be read, and are left out: {len(lost)}, such as {lost[0]}")
    windows = [each for each in windows if not problems[each.file]]
    if clips and not voices:
        windows = _without_voices(reviewed, windows, listener)
    if not windows:
        raise UsageError(f"{review.folder}: no verdict to learn from. `earbird serve` is where you give them")
    names, folder, recordings = Names(), table.with_name(f"{table.stem}-clips"), []
    if clips:
        folder.mkdir(exist_ok=True)
    with publishing(folder, listener) if clips else nullcontext() as drafts:
        for done, window in enumerate(windows):
            listener.advance("Writing the catalogue", done / len(windows))
            (file, known), note = index.files[window.file], window.note
            # Clips of one recording are too alike to lie on both sides of a validation split.
            group = f"{shareable(index.effort.sites[index.effort.file_sites[window.file]])} {window.file + 1}"
            if drafts and note.span_s:
                excerpt = excerpt_of(file, index.settings, *note.span_s)
                name = names.write(drafts, "audio", f"{group} {note.span_s[0]:g}s", excerpt)
                recordings.append(
                    Recording(folder / name, (replace(note, span_s=None),), "", group, _vague(known))
                )
            else:
                recordings.append(Recording(Path(os.path.realpath(file.path)), (note,), "", "", known))
    used = sorted({name for each in windows for name in each.note.species})
    labels = (
        index.labels[at] if (at := index.label_numbers.get(name)) is not None else Label(name)
        for name in used
    )
    write_catalogue(catalogue := Catalogue(tuple(recordings), tuple(labels)), table)
    return catalogue


def _windows(reviewed: Reviewed) -> Iterator[_Window]:
    """Of a recording's copies, the first that can be read stands for all."""
    index, by_window = reviewed.index, defaultdict[tuple[int, int, int], list[Verdict]](list)
    copies = defaultdict[str, set[int]](set)
    for file, verdict in reviewed.verdicts:
        copies[verdict.fingerprint].add(file)
    chosen = {
        min(each, key=lambda at: (bool(problem_with(index.files[at][0])), at)) for each in copies.values()
    }
    for file, verdict in reviewed.verdicts:
        if file in chosen:
            by_window[file, verdict.start_ms, verdict.end_ms].append(verdict)
    for (file, start_ms, end_ms), verdicts in sorted(by_window.items()):
        heard = {each.instead or each.label for each in verdicts if each.answer in ("right", "other")}
        absent = {each.label for each in verdicts if each.answer in ("wrong", "other")} - heard
        # Nobody has said that the window's other detections are wrong, so they must not become negatives.
        rows = index.in_window(file, start_ms, end_ms)
        unsettled = {index.labels[index["label"][row]].id for row in rows} | {each.label for each in verdicts}
        species, background, missing = (
            tuple(sorted(each)) for each in (heard, unsettled - heard - absent if heard else (), absent)
        )
        if heard or absent:
            yield _Window(
                file, rows, Annotation(species, background, missing, (start_ms / 1000, end_ms / 1000))
            )


def _without_voices(reviewed: Reviewed, windows: list[_Window], listener: Listener) -> list[_Window]:
    if why := deaf_to_voices(reviewed):
        listener.notice(f"{why}, so listen to these clips before you share them")
    # A window that is no longer among the detections has not been screened.
    known = [each for each in windows if each.rows]
    free = free_of_voices(reviewed, [each.rows[0] for each in known])
    kept = [each for each, is_free in zip(known, free, strict=True) if is_free]
    if len(kept) < len(windows):
        listener.notice(f"Windows that may hold a human voice, and are left out: {len(windows) - len(kept)}")
    return kept


def _vague(known: Circumstances) -> Circumstances:
    """To about ten kilometres, which is all that a prior needs."""
    lat, lon = (None if each is None else round(each, 1) for each in (known.lat, known.lon))
    return Circumstances(lat=lat, lon=lon, date=known.date)
