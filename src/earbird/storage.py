"""Where earbird keeps files, and how it writes them without ever leaving half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]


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
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Clear away what killed writers left. The caller must be the folder's only writer."""
    for draft in folder.glob(".*.draft"):
        draft.unlink()
