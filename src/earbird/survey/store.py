"""A survey's database. docs/surveys.md describes its format."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from earbird.circumstances import Circumstances
from earbird.errors import SurveyError, UsageError
from earbird.labels import Classes, Label
from earbird.models.metadata import Elevations, Metadata, Sighting
from earbird.priors.ranges import Ranges
from earbird.survey.embeddings import Packed
from earbird.survey.passages import PIECES, SCORES, Stored
from earbird.survey.settings import Settings

DATABASE, VERDICTS_DATABASE = "survey.sqlite", "verdicts.sqlite"
FORMAT_VERSION = 2

_SCHEMA = (
    "CREATE TABLE about (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE files (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, stamp TEXT NOT NULL,
       done INTEGER NOT NULL, stop INTEGER NOT NULL, rate_hz INTEGER NOT NULL,
       damage TEXT NOT NULL, error TEXT NOT NULL)""",
    """CREATE TABLE units (file INTEGER NOT NULL REFERENCES files, start INTEGER NOT NULL,
       pieces BLOB NOT NULL, scores BLOB NOT NULL, PRIMARY KEY (file, start))""",
)
# A scan adds these to a survey of version 1. A reader makes do with empty, temporary ones.
_SINCE_VERSION_2 = (
    "circumstances (file INTEGER PRIMARY KEY, own TEXT NOT NULL, given TEXT NOT NULL)",
    """gated (file INTEGER NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL, noise INTEGER NOT NULL,
       dead INTEGER NOT NULL, fates BLOB NOT NULL, PRIMARY KEY (file, start))""",
    "ranges (model BLOB NOT NULL, outputs TEXT NOT NULL)",
    """embeddings (file INTEGER NOT NULL, start INTEGER NOT NULL, lengths BLOB NOT NULL,
       directions BLOB NOT NULL, PRIMARY KEY (file, start))""",
)
_UNITS = "FROM units LEFT JOIN gated USING (file, start)"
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


@dataclass(frozen=True)
class Heard:
    """One unit's result. Of its samples, `noise` were gated, and `dead` came from a dead microphone."""

    start: int
    stop: int
    stored: Stored
    noise: int = 0
    dead: int = 0
    embeddings: Packed | None = None


class Store:
    """Changes last once they are committed. Reads are short, so that they never hold up a scan."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def is_new(self) -> bool:
        return not self._connection.execute("PRAGMA user_version").fetchone()[0]

    def create(self, settings: Settings) -> None:
        # Large pages hold a unit's embeddings in few pieces.
        self._connection.execute(f"PRAGMA page_size = {1 << 14 if settings.embeddings else 1 << 12}")
        self._connection.execute("BEGIN")
        for statement in _SCHEMA:
            self._connection.execute(statement)
        self._set("settings", asdict(settings))

    def upgrade(self) -> None:
        if self._connection.execute("PRAGMA user_version").fetchone()[0] < FORMAT_VERSION:
            if not self._connection.in_transaction:
                self._connection.execute("BEGIN")
            for table in _SINCE_VERSION_2:
                self._connection.execute(f"CREATE TABLE {table}")
            self._connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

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

    def set_source(self, model: Metadata, path: Path | None, *, has_ranges: bool) -> None:
        self._set("prior", [model.sightings, list(map(astuple, model.elevations)), has_ranges])
        self._set("source", path and os.fsencode(path).decode(errors="replace"))

    def source(self) -> Path | None:
        """Where the model's file was."""
        return Path(path) if (path := self._get("source")) else None

    def prior(self) -> tuple[list[Sighting], list[Elevations], bool | None]:
        """The model's sightings and elevations, and whether it has ranges. Version 1 does not say."""
        sightings, elevations, ranges = self._get("prior", [[], [], None])
        return [Sighting(*each) for each in sightings], [Elevations(*each) for each in elevations], ranges

    def has_ranges(self) -> bool:
        return bool(self._connection.execute("SELECT count(*) FROM ranges").fetchone()[0])

    def ranges(self) -> Ranges:
        content, outputs = self._connection.execute("SELECT * FROM ranges").fetchone()
        return Ranges(content, json.loads(outputs))

    def set_ranges(self, ranges: Ranges) -> None:
        self._connection.execute(
            "INSERT INTO ranges VALUES (?, ?)", (ranges.content, json.dumps(ranges.outputs))
        )

    def circumstances(self) -> dict[int, tuple[Circumstances, Circumstances]]:
        """By each file's id, what its recorder wrote and what its scan was told."""
        rows, read = self._connection.execute("SELECT * FROM circumstances"), cache(Circumstances.from_json)
        return {file: (read(own), read(given)) for file, own, given in rows.fetchall()}

    def set_circumstances(self, file: FileState, own: Circumstances, given: Circumstances) -> None:
        self._connection.execute(
            "INSERT OR REPLACE INTO circumstances VALUES (?, ?, ?)", (file.id, own.to_json(), given.to_json())
        )

    def gated(self) -> list[tuple[int, int, int, int, int]]:
        """The file, start and stop of each unit that was not all heard, and its samples of noise and dead."""
        return self._connection.execute("SELECT file, start, stop, noise, dead FROM gated").fetchall()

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
        for table in ("units", "gated", "circumstances", "embeddings"):
            self._connection.execute(f"DELETE FROM {table} WHERE file = ?", (file.id,))
        self._connection.execute("DELETE FROM files WHERE id = ?", (file.id,))

    def add_unit(self, file: FileState, unit: Heard) -> None:
        pieces, fates, scores = (each.tobytes() for each in vars(unit.stored).values())
        self._connection.execute(
            "INSERT INTO units VALUES (?, ?, ?, ?)", (file.id, unit.start, pieces, scores)
        )
        if unit.noise or unit.dead:
            row = file.id, unit.start, unit.stop, unit.noise, unit.dead, fates
            self._connection.execute("INSERT INTO gated VALUES (?, ?, ?, ?, ?, ?)", row)
        if unit.embeddings:
            packed = file.id, unit.start, *(each.tobytes() for each in vars(unit.embeddings).values())
            self._connection.execute("INSERT INTO embeddings VALUES (?, ?, ?, ?)", packed)
        self.save(file)

    def units(self, file: FileState) -> Iterator[Stored]:
        """In order."""
        return (
            _stored(*row)
            for _, *row in self._unit_rows(file, f"SELECT start, pieces, fates, scores {_UNITS}")
        )

    def unit(self, file: int, start: int) -> Stored:
        query = f"SELECT pieces, fates, scores {_UNITS} WHERE file = ? AND start = ?"
        return _stored(*self._connection.execute(query, (file, start)).fetchone())

    def whole_units(self, file: FileState) -> Iterator[Heard]:
        query = f"""SELECT start, stop, noise, dead, lengths, directions, pieces, fates, scores {_UNITS}
                    LEFT JOIN embeddings USING (file, start)"""
        for start, stop, noise, dead, lengths, directions, *row in self._unit_rows(file, query):
            packed = Packed.from_bytes(lengths, directions) if lengths else None
            yield Heard(start, stop or start, _stored(*row), noise or 0, dead or 0, packed)

    def embeddings(self) -> Iterator[tuple[tuple[int, int], Packed]]:
        """Those of every unit, with its file and start."""
        query, last = "SELECT rowid, * FROM embeddings WHERE rowid > ? ORDER BY rowid LIMIT ?", 0
        while rows := self._connection.execute(query, (last, _UNITS_AT_ONCE)).fetchall():
            yield from (((file, start), Packed.from_bytes(*blobs)) for _, file, start, *blobs in rows)
            last = rows[-1][0]

    def _unit_rows(self, file: FileState, query: str) -> Iterator[Any]:
        query += " WHERE file = ? AND start > ? AND start < ? ORDER BY start LIMIT ?"
        start, count = -1, _UNITS_AT_ONCE
        while count == _UNITS_AT_ONCE:
            yield from (
                rows := self._connection.execute(query, (file.id, start, file.stop, count)).fetchall()
            )
            start, count = rows[-1][0] if rows else start, len(rows)

    def _get(self, key: str, default: object = None) -> Any:
        row = self._connection.execute("SELECT value FROM about WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else default

    def _set(self, key: str, value: object) -> None:
        self._connection.execute(
            "INSERT INTO about VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value "
            "WHERE value != excluded.value",
            (key, json.dumps(value, ensure_ascii=False)),
        )


def _stored(pieces: bytes, fates: bytes | None, scores: bytes) -> Stored:
    verdicts = np.frombuffer(fates or bytes(len(pieces) // PIECES.itemsize), np.uint8)
    return Stored(np.frombuffer(pieces, PIECES), verdicts, np.frombuffer(scores, SCORES))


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
            for table in _SINCE_VERSION_2 if version == 1 and not create else ():
                connection.execute(f"CREATE TEMP TABLE {table}")
            yield Store(connection)
    except sqlite3.OperationalError as error:
        raise SurveyError(
            f"{path}: {error}. If the disk is full, make room and repeat the command: finished work is kept"
        ) from None
    except sqlite3.DatabaseError as error:
        raise SurveyError(f"{path}: not a survey's database, or a damaged one ({error})") from None
