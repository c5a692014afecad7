"""A table that says when and where files and folders were recorded."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from earbird.catalogue import kaggle
from earbird.catalogue.circumstance_cells import Problem, agreed, columns_in, read_circumstances, summaries
from earbird.catalogue.rows import FILE_COLUMNS, file_in
from earbird.circumstances import UNKNOWN, Circumstances
from earbird.errors import TableError
from earbird.progress import Listener
from earbird.storage import StrPath
from earbird.tables import Row, read_table

_COLUMNS = (*FILE_COLUMNS, "folder", "directory")


@dataclass(frozen=True)
class SiteRow:
    """`where` is the table and line, and `path` the file or folder that the row is about."""

    where: str
    path: Path
    circumstances: Circumstances


class Sites:
    """The rows of a table of sites. `problems` are the values that they leave unknown together."""

    def __init__(self, rows: Sequence[SiteRow] = ()) -> None:
        self.problems: list[Problem] = []
        self._rows: dict[str, list[SiteRow]] = defaultdict(list)
        self._by_inode: dict[tuple[int, int], str] = {}
        self._real_folders: dict[Path, str] = {}
        self._folders_above: dict[Path, list[str]] = {}
        for row in rows:
            key = self._key(row.path)
            self._rows[key].append(row)
            if len(self._rows[key]) == 1 and (inode := _inode(row.path)):
                self._by_inode[inode] = key
        self._known = {key: self._agreed(group) for key, group in self._rows.items()}

    def of(self, path: StrPath) -> Circumstances:
        """What a file's own row says, over what its folder's says, over a higher folder's."""
        known = UNKNOWN
        for key in reversed(self._covering(Path(path))):
            known = self._known[key] if known is UNKNOWN else self._known[key].over(known)
        return known

    def _agreed(self, rows: Sequence[SiteRow]) -> Circumstances:
        known, problems = agreed(rows[0].where, (row.circumstances for row in rows))
        self.problems += problems
        if known.time is None or not rows[0].path.is_dir():
            return known
        self.problems.append(Problem(rows[0].where, "time", "cannot hold for a whole folder"))
        return replace(known, time=None, clock_zone=None)

    def _covering(self, path: Path) -> list[str]:
        """The keys of the rows that hold for a file, nearest first."""
        if not self._rows:
            return []
        key, above = self._key(path), self._above(path.parent)
        if path.is_symlink():
            above = [each for each in self._above(path.resolve().parent) if each not in above] + above
        return [key, *above] if key in self._rows else above

    def _above(self, folder: Path) -> list[str]:
        """Through a link, a folder lies both where the link is and where it leads."""
        if folder not in self._folders_above:
            given, real = (
                [key for each in (route, *route.parents) if (key := self._key(each)) in self._rows]
                for route in (_without_dots(folder), Path(os.path.realpath(folder)))
            )
            self._folders_above[folder] = [key for key in real if key not in given] + given
        return self._folders_above[folder]

    def _key(self, path: Path) -> str:
        """The same for every route to a file. Inodes catch hard links, and drives that ignore case."""
        if path.name in ("", "..") or path.is_symlink():
            real = os.path.realpath(path)
        else:
            if (folder := path.parent) not in self._real_folders:
                self._real_folders[folder] = os.path.realpath(folder).rstrip(os.sep)
            real = f"{self._real_folders[folder]}{os.sep}{path.name}"
        key = unicodedata.normalize("NFC", os.path.normcase(real))
        if key in self._rows or not (inode := _inode(path)) or not (twin := self._by_inode.get(inode)):
            return key
        return twin if _inode(self._rows[twin][0].path) == inode else key


def read_sites(path: Path, listener: Listener) -> Sites:
    """A table of sites, or any catalogue. Values that count as unknown are reported."""
    if path.is_dir():
        from earbird.catalogue.reading import read_catalogue, report_problems

        report_problems(catalogue := read_catalogue([path]), listener)
        return Sites([SiteRow(str(path), each.path, each.circumstances) for each in catalogue.recordings])
    if not (rows := list(read_table(path, *((name,) for name in _COLUMNS)))):
        raise TableError(f"{path}: it has no rows")
    if not columns_in(tuple(rows[0].cells)):
        listener.notice(f"{path}: it has none of the columns site, lat, lon, elevation_m, date and timezone")
    said = read_circumstances([(row.where, row.cells) for row in rows])
    sites = Sites([SiteRow(row.where, _path(row), known) for row, (known, _) in zip(rows, said, strict=True)])
    for message in summaries([*(each for _, problems in said for each in problems), *sites.problems]):
        listener.notice(message)
    return sites


def _path(row: Row) -> Path:
    if kaggle.is_kaggle(row):
        return kaggle.read_kaggle_row(row).path
    return row.path.parent / file_in(row, *_COLUMNS)


def _inode(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else None


def _without_dots(folder: Path) -> Path:
    """In `a/../b`, `a` is no folder above `b`."""
    return Path(os.path.realpath(folder)) if ".." in folder.parts else folder.absolute()
