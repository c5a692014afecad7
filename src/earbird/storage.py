"""Where earbird keeps files, and how it writes them without ever leaving half of one."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from earbird.errors import UsageError

type StrPath = str | os.PathLike[str]


def as_paths(given: StrPath | Iterable[StrPath]) -> list[Path]:
    """One path or several, as a list."""
    paths = [given] if isinstance(given, str | os.PathLike) else list(given)
    if "" in paths:
        raise UsageError("a file's name is empty")
    return [Path(each) for each in paths]


def home(kind: str) -> Path:
    """The folder for "models" or for the "cache"."""
    if override := os.environ.get("EARBIRD_HOME"):
        return Path(override).expanduser() / kind
    import platformdirs

    if kind == "cache":
        return platformdirs.user_cache_path("earbird", appauthor=False)
    return platformdirs.user_data_path("earbird", appauthor=False) / kind


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole and on disk."""
    with drafting(path) as draft, draft.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Where to write what is to take the place of `path`, unless the writing fails."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        put_in_place(draft, path)
    except OSError as error:
        error.filename = str(path) if error.filename == str(draft) else error.filename
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def put_in_place(draft: Path, path: Path) -> None:
    """Windows replaces no file that is open, as a table in a spreadsheet is."""
    try:
        draft.replace(path)
    except PermissionError as error:
        advice = "it cannot be replaced. If another program has it open, close it and repeat the command"
        raise PermissionError(error.errno, advice, str(path)) from None


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def check_output(path: Path, *, suffixes: Sequence[str], inputs: Sequence[Path] = ()) -> None:
    """Refuse, before any work is done, a file that could not be written."""
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"{path}: this file's name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise UsageError(f"{path.parent}: no such folder to write {path.name} in")
    if path.is_dir():
        raise UsageError(f"{path}: a folder, where a file is to be written")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise UsageError(f"{path}: it is an input too, and would be lost. Choose another name")


@contextmanager
def sole_writer(folder: Path, job: str) -> Iterator[None]:
    """Make a folder, and keep others from it. The system lifts the lock when its holder dies."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(f"{folder}: another {job} is running in this folder") from None
    with lock:
        yield


def remove_drafts(folder: Path) -> None:
    """Clear away what killed writers left. The caller must be the folder's only writer."""
    for draft in folder.glob(".*.draft"):
        draft.unlink()
