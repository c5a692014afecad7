"""From the entries of any sources to one catalogue."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from earbird.catalogue.circumstance_cells import Problem, agreed, summaries
from earbird.catalogue.recordings import Annotation, Catalogue, Entry, Recording
from earbird.errors import TableError
from earbird.labels import Kind, Label, name_key


def merge(entries: Sequence[Entry], failures: Iterable[str] = (), classes: Sequence[Label] = ()) -> Catalogue:
    """What `classes` say of a label holds over what the entries say."""
    spelling, described = _usual_spellings(entries, classes), {each.id: each for each in classes}
    problems = [problem for entry in entries for problem in entry.problems]
    kinds: dict[str, Kind] = {each.id: each.kind for each in classes}
    by_path: dict[Path, list[Entry]] = defaultdict(list)
    labels: dict[str, Label] = {}
    for entry in entries:
        if note := entry.annotation:
            species, background, absent = (
                tuple(dict.fromkeys(spelling[name] for name in names))
                for names in (note.species, note.background, note.absent)
            )
            entry = replace(entry, annotation=Annotation(species, background, absent, note.span_s))
            for name in species:
                label = labels.setdefault(name, described.get(name) or Label(name))
                if len(species) == 1:
                    kind = kinds.setdefault(name, entry.kind) if entry.kind else label.kind
                    if entry.kind not in (None, kind) and name not in described:
                        problems.append(
                            Problem(entry.where, "kind", f"{entry.kind!r} is not {kind!r} as above")
                        )
                    labels[name] = Label(
                        name, label.common_name or entry.common_name, kind, label.code or entry.code
                    )
        by_path[entry.path].append(entry)
    # Paths themselves sort without case on Windows, where a seed would then draw another split.
    paths = sorted(by_path, key=lambda path: path.parts)
    recordings = tuple(_recording(path, by_path[path], problems) for path in paths)
    return Catalogue(
        recordings,
        tuple(labels[name] for name in sorted(labels)),
        tuple(failures),
        tuple(summaries(problems)),
    )


def _usual_spellings(entries: Sequence[Entry], classes: Sequence[Label]) -> dict[str, str]:
    """For each name or code, the most frequent of the names that mean the same."""
    notes = [entry.annotation for entry in entries if entry.annotation]
    counts = Counter(name for note in notes for name in (*note.species, *note.background, *note.absent))
    usual = {name_key(name): name for name, _ in reversed(counts.most_common())}
    coded = {
        (entry.code, entry.annotation.species[0])
        for entry in entries
        if entry.code and entry.annotation and len(entry.annotation.species) == 1
    }
    usual |= {name_key(code): usual[name_key(name)] for code, name in sorted(coded) if code != name}
    stated = {name_key(name): each.id for each in classes for name in (each.common_name, each.code) if name}
    stated |= {name_key(each.id): each.id for each in classes}
    return {name: stated.get(name_key(each := usual[name_key(name)]), each) for name in counts}


def _recording(path: Path, entries: Sequence[Entry], problems: list[Problem]) -> Recording:
    splits = sorted({entry.split for entry in entries} - {""})
    if len(splits) > 1:
        raise TableError(f"{path}: listed in the splits {' and '.join(splits)}. A recording belongs to one")
    circumstances, disagreements = agreed(str(path), (entry.circumstances for entry in entries))
    problems += disagreements
    return Recording(
        path,
        tuple(dict.fromkeys(entry.annotation for entry in entries if entry.annotation)),
        splits[0] if splits else "",
        next((entry.recordist for entry in entries if entry.recordist), ""),
        circumstances,
        _agreed_details(entries),
    )


def _agreed_details(entries: Sequence[Entry]) -> dict[str, str]:
    """A column in which rows differ is about those rows, not about the recording."""
    values: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        for name, text in entry.details.items():
            if text:
                values[name].add(text)
    return {name: texts.pop() for name, texts in values.items() if len(texts) == 1}
