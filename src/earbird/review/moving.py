"""Finding recordings again after they have been moved."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from earbird.audio.finding import content_mark, file_stamp, search_folder
from earbird.errors import UsageError
from earbird.review.identity import problem_with
from earbird.storage import StrPath, sole_writer
from earbird.survey.store import FileState, open_store


class Whereto:
    """The recordings in a folder, to be found by the paths that they once had, on any system."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"{folder}: no such folder")
        self.paths, self._by_stem = search_folder(folder.resolve(), []), defaultdict[str, list[Path]](list)
        for path in self.paths:
            self._by_stem[path.stem.casefold()].append(path)

    def named(self, old: str) -> list[Path]:
        """Those with its name. `old` may end in `.*`."""
        was = PureWindowsPath(old)
        alike = self._by_stem.get(was.stem.casefold(), [])
        return [each for each in alike if was.suffix.casefold() in (".*", each.suffix.casefold())]


def closest(old: str, candidates: Iterable[Path]) -> list[Path]:
    """Those that have the most of its last folders. Cards repeat file names, so several are no answer."""
    folders = PureWindowsPath(old.casefold()).parent.parts[::-1]

    def shared(path: Path) -> int:
        pairs = zip(folders, path.parent.parts[::-1], strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1].casefold(), pairs)))

    depths = {path: shared(path) for path in candidates}
    most = max(depths.values(), default=0)
    return [path for path, depth in depths.items() if depth == most]


def relocate(survey: StrPath, folder: StrPath) -> tuple[int, int]:
    """Point a survey's missing recordings to those in `folder` with the same name, size and first bytes.

    Gives how many were found, and how many are still missing.
    """
    there, found = Whereto(Path(folder)), 0
    with open_store(Path(survey)) as store, sole_writer(Path(survey), "scan"):
        files = [each for each in store.files() if each.stop]
        missing, taken = [each for each in files if problem_with(each)], {each.path for each in store.files()}
        for file in missing:
            if path := _twin(file, [each for each in there.named(file.path) if str(each) not in taken]):
                file.path, file.stamp, found = str(path), file.stamp or file_stamp(str(path))[0], found + 1
                taken.add(file.path)
                store.save(file)
        store.commit()
    return found, len(missing) - found


def _twin(file: FileState, candidates: list[Path]) -> Path | None:
    """An imported recording that was never seen has no stamp, and goes by its path alone."""
    stamps = {path: file_stamp(str(path))[0] for path in candidates}
    alike = [
        path for path in stamps if not file.stamp or content_mark(stamps[path]) == content_mark(file.stamp)
    ]
    best = closest(file.path, alike)
    best = [path for path in best if stamps[path] == file.stamp] if len(best) > 1 else best
    return best[0] if len(best) == 1 else None
