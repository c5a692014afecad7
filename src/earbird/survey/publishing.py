"""Putting new tables in the place of old ones: never half of one, and never over a user's own edits."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import filelock

from earbird.progress import Listener
from earbird.storage import put_in_place, write_text

_DRAFTS, _LOCK, _RECORD = ".drafts", ".export.lock", ".exported.json"


@contextmanager
def publishing(folder: Path, listener: Listener) -> Iterator[Path]:
    """Gives a folder for drafts, which take their places in `folder` once all are written."""
    drafts = folder / _DRAFTS
    with filelock.FileLock(folder / _LOCK):
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir()
        try:
            yield drafts
            _publish(drafts, folder, listener)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)


def _publish(drafts: Path, folder: Path, listener: Listener) -> None:
    """The record holds the hashes that each table may have if nobody has touched it."""
    record_path = folder / _RECORD
    record: dict[str, list[str]] = json.loads(record_path.read_bytes()) if record_path.exists() else {}
    new = {each.relative_to(drafts).as_posix(): _hash(each) for each in drafts.rglob("*") if each.is_file()}
    # The old hashes stay until the new tables stand, so that a kill makes no table look edited.
    write_text(record_path, json.dumps(record | {name: [*record.get(name, []), new[name]] for name in new}))
    renewed = {name.partition("/")[0] for name in new}
    for name in [each for each in record if each not in new and each.partition("/")[0] in renewed]:
        if (old := folder / name).is_file() and _hash(old) in record[name]:
            old.unlink()
        del record[name]
    for name, digest in new.items():
        (table := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if table.exists() and _hash(table) not in [digest, *record.get(name, [])]:
            copies = (table.with_stem(f"{table.stem}.edited-{number}") for number in count(1))
            kept = table.rename(next(each for each in copies if not each.exists()))
            listener.notice(f"{table} had been edited, and is kept as {kept.name}")
        put_in_place(drafts / name, table)
    write_text(record_path, json.dumps(record | {name: [digest] for name, digest in new.items()}))


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
