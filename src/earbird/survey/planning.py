"""Which recordings a scan has to work on, given what its survey holds."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from earbird.audio.decoding import STOPPED_EARLY
from earbird.audio.finding import file_stamp, is_litter, search_folder
from earbird.errors import UsageError
from earbird.progress import Listener
from earbird.survey.store import FileState, Store


@dataclass
class Plan:
    """The `files` of this scan, those of them that are `waiting`, and what could not be looked at."""

    files: list[FileState] = field(default_factory=list)
    waiting: list[FileState] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def find_inputs(paths: Sequence[Path]) -> tuple[list[str], list[str]]:
    """The recordings' absolute paths, once each, and what was wrong with the folders."""
    found: set[str] = set()
    problems: list[str] = []
    for path in paths:
        # The same folder must give the same paths by any route. A link to a file keeps its own name.
        if path.is_dir():
            found.update(map(str, search_folder(path.resolve(), problems)))
        elif not is_litter(path.name):
            found.add(str(path.parent.resolve() / path.name))
    if not any(map(os.path.lexists, found)):
        missing = (f"{path}: no such file or folder" for path in sorted(found))
        raise UsageError(next(missing, problems[0] if problems else "no recordings were given"))
    return sorted(found), problems


def make_plan(store: Store, paths: Sequence[str], listener: Listener) -> Plan:
    """Give each recording its row. What was scanned stays, even if its drive is gone."""
    known, plan, wanted = {each.path: each for each in store.files()}, Plan(), set(paths)
    numbers = count(1 + max((each.id for each in known.values()), default=0))
    elsewhere: dict[tuple[str, str], list[FileState]] = defaultdict(list)
    for other in (each for each in known.values() if each.path not in wanted):
        if other.stop:
            elsewhere[other.stamp, Path(other.path).name].append(other)
        elif not os.path.lexists(other.path):
            store.remove(other)
    changed = 0
    for at, path in enumerate(paths):
        listener.advance("Looking", at / len(paths), f"{at} of {len(paths)} files")
        stamp, error = file_stamp(path)
        file = known.get(path) or _moved_from(elsewhere[stamp, Path(path).name])
        if file and not error and (file.stamp != stamp or file.damage.startswith(STOPPED_EARLY)):
            changed += bool(file.stop) and file.stamp != stamp
            store.remove(file)
            file = None
        file = file or FileState(next(numbers), path, stamp)
        if not file.done or file.path != path:
            file.path, file.error = path, error
            store.save(file)
        plan.files.append(file)
        if error:
            plan.problems.append(f"{path}: {error}")
        elif not file.done:
            plan.waiting.append(file)
    if changed:
        listener.notice(f"Recordings that have changed since their scan, and are scanned again: {changed}")
    return plan


def size_of(file: FileState) -> int:
    return int(file.stamp.partition(" ")[0])


def _moved_from(alike: list[FileState]) -> FileState | None:
    """Take one whose own path is gone. A recording that is still there has been copied, not moved."""
    return next((alike.pop(at) for at, each in enumerate(alike) if not os.path.lexists(each.path)), None)
