"""The verdicts' database. They are the user's own work, so nothing in it points to a row of a scan."""

import datetime as dt
import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from earbird.audio.finding import content_mark
from earbird.errors import SurveyError
from earbird.review.identity import problem_with
from earbird.survey.store import VERDICTS_DATABASE, FileState

FORMAT_VERSION = 1

type Answer = Literal["right", "wrong", "other", "unsure"]
VERDICTS: tuple[Answer, ...] = get_args(Answer.__value__)

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS verdicts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, fingerprint TEXT NOT NULL, start_ms INTEGER NOT NULL,
    end_ms INTEGER NOT NULL, label TEXT NOT NULL, answer TEXT NOT NULL, instead TEXT NOT NULL,
    given TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS recordings (
    path BLOB NOT NULL, stamp TEXT NOT NULL, fingerprint TEXT NOT NULL, PRIMARY KEY (path, stamp));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_PATIENCE_S = 60
_BLOCKS, _BLOCK_BYTES = 16, 1 << 16


class Verdict(NamedTuple):
    """`instead` is the species that was heard, if the answer is "other"."""

    id: int
    fingerprint: str
    start_ms: int
    end_ms: int
    label: str
    answer: Answer
    instead: str
    given: str


def fingerprint(path: Path) -> str:
    """Of a file's size and of a megabyte from all over it, so that a day-long recording takes no longer."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        digest, last = hashlib.sha256(b"%d " % size), max(size - _BLOCK_BYTES, 0)
        for block in range(_BLOCKS):
            file.seek(last * block // (_BLOCKS - 1))
            digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:32]


class Verdicts:
    """A log in which the last word on a window and label holds. Each change is on disk when it returns."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / VERDICTS_DATABASE

    def state(self) -> tuple[int, ...]:
        """What changes whenever the verdicts do."""
        return tuple(*self._read("SELECT count(*), coalesce(max(id), 0) FROM verdicts"))

    def standing(self) -> list[Verdict]:
        """In the order in which they were given."""
        rows = self._read("SELECT * FROM verdicts ORDER BY id")
        return sorted(map(Verdict._make, {row[1:5]: row for row in rows}.values()))

    def add(self, file: FileState, span_ms: tuple[int, int], label: str, answer: Answer, instead: str) -> int:
        """Gives the number that undoes it."""
        known = self._read(
            "SELECT fingerprint FROM recordings WHERE path = ? AND stamp = ?",
            os.fsencode(file.path),
            file.stamp,
        )
        own = known[0][0] if known else fingerprint(Path(file.path))
        now = dt.datetime.now(dt.UTC).isoformat(timespec="seconds")
        with self._open(create=True) as connection:
            _remember(connection, file, own)
            row = own, *span_ms, label, answer, instead, now
            return connection.execute("INSERT INTO verdicts VALUES (NULL,?,?,?,?,?,?,?)", row).lastrowid or 0

    def undo(self, number: int | None = None) -> bool:
        """Take back that verdict, or the last. What was said before it holds again."""
        if not self.path.exists():
            return False
        query = "DELETE FROM verdicts WHERE id = coalesce(?, (SELECT max(id) FROM verdicts))"
        with self._open(create=True) as connection:
            return bool(connection.execute(query, (number,)).rowcount)

    def holders(self, files: Sequence[FileState]) -> dict[str, list[int]]:
        """For each fingerprint, the positions of the files that have it. Few files need to be read."""
        rows = self._read("SELECT * FROM recordings")
        known = {(os.fsdecode(path), stamp): own for path, stamp, own in rows}
        paths, marks = {path for path, _ in known}, {content_mark(stamp) for _, stamp in known}
        by_name = {(Path(path).name, stamp): own for (path, stamp), own in known.items()}
        found: dict[str, list[int]] = {}
        for at, file in enumerate(files if rows else ()):
            own = known.get((file.path, file.stamp)) if file.path in paths else None
            if own is None and content_mark(file.stamp) in marks:
                own = self._learn(file) or by_name.get((Path(file.path).name, file.stamp))
            if own:
                found.setdefault(own, []).append(at)
        return found

    def _learn(self, file: FileState) -> str | None:
        if problem_with(file):
            return None
        own = fingerprint(Path(file.path))
        with suppress(SurveyError), self._open(create=True) as connection:  # the folder may be read-only
            _remember(connection, file, own)
        return own

    def _read(self, query: str, *values: object) -> list[sqlite3.Row]:
        if not self.path.exists():
            return []
        with self._open(create=False) as connection:
            is_begun = connection.execute("PRAGMA user_version").fetchone()[0]
            return connection.execute(query, values).fetchall() if is_begun else []

    @contextmanager
    def _open(self, *, create: bool) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=_PATIENCE_S)) as connection, connection:
                if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                    raise SurveyError(
                        f"{self.path}: its format version is {version}, and this earbird reads up to "
                        f"{FORMAT_VERSION}. Upgrade earbird"
                    )
                if create and not version:
                    connection.executescript(_SCHEMA)
                yield connection
        except sqlite3.DatabaseError as error:
            raise SurveyError(f"{self.path}: {error}. No verdict was changed") from None


def _remember(connection: sqlite3.Connection, file: FileState, own: str) -> None:
    row = os.fsencode(file.path), file.stamp, own
    connection.execute("INSERT OR IGNORE INTO recordings VALUES (?, ?, ?)", row)
