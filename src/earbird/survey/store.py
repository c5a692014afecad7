"""A survey's database. docs/surveys.md describes its format."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from earbird.errors import SurveyError, UsageError
from earbird.labels import Classes, Label
from earbird.survey.settings import Settings

DATABASE = "survey.sqlite"
FORMAT_VERSION = 1
PIECES = np.dtype([("start", "<i8"), ("stop", "<i8")])
SCORES = np.dtype([("piece", "<u4"), ("label", "<u4"), ("log_odds", "<f4")])

_SCHEMA = (
    "CREATE TABLE about (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE files (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, stamp TEXT NOT NULL,
       done INTEGER NOT NULL, stop INTEGER NOT NULL, rate_hz INTEGER NOT NULL,
       damage TEXT NOT NULL, error TEXT NOT NULL)""",
    """CREATE TABLE units (file INTEGER NOT NULL REFERENCES files, start INTEGER NOT NULL,
       pieces BLOB NOT NULL, scores BLOB NOT NULL, PRIMARY KEY (file, start))""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_PATIENCE_S = 60
_UNITS_AT_ONCE = 16


@dataclass
class FileState:
    """One recording. It is analysed up to the position `stop`, which is its end once it is `done`."""

    id: int
    path: str
    stamp: str = ""
    done: bool = False
    stop: int = 0
    rate_hz: int = 0
    damage: str = ""
    error: str = ""

    @property
    def status(self) -> Literal["ok", "partial", "failed"]:
        return "failed" if not self.stop else "ok" if self.done and not self.damage else "partial"

    @property
    def message(self) -> str:
        return self.damage if self.done else self.error or "its scan is not finished; repeat the command"


class Store:
    """Changes last once they are committed. Reads are short, so that they never hold up a scan."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def is_new(self) -> bool:
        return not self._connection.execute("PRAGMA user_version").fetchone()[0]

    def create(self, settings: Settings) -> None:
        self._connection.execute("BEGIN")
        for statement in _SCHEMA:
            self._connection.execute(statement)
        self._set("settings", asdict(settings))

    def commit(self) -> None:
        self._connection.commit()

    def settings(self) -> Settings:
        return Settings(**self._get("settings"))

    def classes(self) -> Classes:
        labels = tuple(Label(*each) for each in self._get("labels"))
        return Classes(self.settings().model, labels, tuple(self._get("thresholds")), self._get("names"))

    def set_classes(self, classes: Classes) -> None:
        """A model keeps its identity under new names and thresholds, and the survey follows them."""
        self._set("labels", [list(vars(each).values()) for each in classes.labels])
        self._set("thresholds", classes.thresholds)
        self._set("names", dict(classes.names))

    def files(self) -> list[FileState]:
        """In order of their paths."""
        rows = self._connection.execute("SELECT * FROM files ORDER BY path").fetchall()
        return [FileState(number, os.fsdecode(path), *rest) for number, path, *rest in rows]

    def save(self, file: FileState) -> None:
        number, path, *rest = vars(file).values()
        self._connection.execute(
            "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (number, os.fsencode(path), *rest)
        )

    def remove(self, file: FileState) -> None:
        self._connection.execute("DELETE FROM units WHERE file = ?", (file.id,))
        self._connection.execute("DELETE FROM files WHERE id = ?", (file.id,))

    def add_unit(self, file: FileState, start: int, pieces: NDArray[Any], scores: NDArray[Any]) -> None:
        self._connection.execute(
            "INSERT INTO units VALUES (?, ?, ?, ?)", (file.id, start, pieces.tobytes(), scores.tobytes())
        )
        self.save(file)

    def units(self, file: FileState) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """The pieces and the scores of each unit, in order."""
        query = """SELECT start, pieces, scores FROM units WHERE file = ? AND start > ? AND start < ?
                   ORDER BY start LIMIT ?"""
        start, count = -1, _UNITS_AT_ONCE
        while count == _UNITS_AT_ONCE:
            rows = self._connection.execute(query, (file.id, start, file.stop, count)).fetchall()
            yield from ((np.frombuffer(row[1], PIECES), np.frombuffer(row[2], SCORES)) for row in rows)
            start, count = rows[-1][0] if rows else start, len(rows)

    def _get(self, key: str) -> Any:
        return json.loads(
            self._connection.execute("SELECT value FROM about WHERE key = ?", (key,)).fetchone()[0]
        )

    def _set(self, key: str, value: object) -> None:
        self._connection.execute(
            "INSERT INTO about VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value "
            "WHERE value != excluded.value",
            (key, json.dumps(value, ensure_ascii=False)),
        )


@contextmanager
def open_store(folder: Path, *, create: bool = False) -> Iterator[Store]:
    """SQLite's own rollback journal is kept, because its WAL mode does not work on network drives."""
    path = folder / DATABASE
    absent = UsageError(f"{folder}: no survey is here. `earbird scan PATH -o FOLDER` makes one")
    if not (create or path.is_file()):
        raise absent
    try:
        with closing(sqlite3.connect(path, timeout=_PATIENCE_S)) as connection:
            if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise SurveyError(
                    f"{folder}: its format version is {version}, and this earbird reads up to "
                    f"{FORMAT_VERSION}. Upgrade earbird"
                )
            if not (create or version):
                raise absent
            yield Store(connection)
    except sqlite3.OperationalError as error:
        raise SurveyError(
            f"{path}: {error}. If the disk is full, make room and repeat the command: finished work is kept"
        ) from None
    except sqlite3.DatabaseError as error:
        raise SurveyError(f"{path}: not a survey's database, or a damaged one ({error})") from None
