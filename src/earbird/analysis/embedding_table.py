"""Embeddings for users: one recording's as arrays, and many recordings' as a Parquet table."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from earbird.analysis.embedding import embed_recordings, embed_units, finite, spans_of
from earbird.audio.blocks import Floats
from earbird.audio.finding import search_folder
from earbird.audio.reader import Audio
from earbird.errors import AudioError
from earbird.models.pooling import Doubles
from earbird.models.runtime import Runtime
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath, as_paths, check_output, write_atomically

_ROWS_A_GROUP = 8192


@dataclass(frozen=True)
class Embeddings:
    """One row of `values` (pieces, width) for each piece. `message` says what could not be read."""

    start_s: Doubles = field(repr=False)
    end_s: Doubles = field(repr=False)
    values: Floats
    message: str = ""


@dataclass(frozen=True)
class EmbeddingTable:
    """`failures` has a message for each file or folder that could not be read."""

    path: Path
    recordings: int
    rows: int
    width: int
    failures: tuple[str, ...]


def embed_recording(audio: Audio, runtime: Runtime) -> Embeddings:
    """Raises AudioError if the recording cannot be read."""
    [embedded] = embed_recordings([audio], runtime)
    if isinstance(embedded, AudioError):
        raise embedded
    return Embeddings(embedded.spans_s[:, 0], embedded.spans_s[:, 1], embedded.embeddings, embedded.damage)


def write_embeddings(
    paths: StrPath | Iterable[StrPath], output: StrPath, runtime: Runtime, listener: Listener = QUIET
) -> EmbeddingTable:
    """A row for each piece of these recordings and folders. One that cannot be read is left out."""
    table, failures = Path(output), list[str]()
    check_output(table, suffixes=(".parquet",), inputs=as_paths(paths))
    found = (search_folder(each, failures) if each.is_dir() else [each] for each in as_paths(paths))
    files = list(dict.fromkeys(path.resolve() for each in found for path in each))
    for problem in failures:
        listener.notice(problem)
    names, spans_s, done = list[str](), [], 0
    # A season's embeddings outgrow the memory, so they wait on disk.
    with tempfile.TemporaryFile(dir=table.parent) as spool:
        for scored in embed_units(files, runtime):
            cut = scored.cut
            if cut.pieces:
                spool.write(finite(scored.embeddings).tobytes())
                spans_s.append(spans_of(scored, runtime.metadata.rate_hz))
                names += [str(cut.unit.audio).encode(errors="backslashreplace").decode()] * len(cut.pieces)
            if cut.error:
                failures.append(str(cut.error))
            if cut.error or (cut.final and cut.damage):
                listener.notice(str(cut.error or f"{cut.unit.audio}: {cut.damage}"))
            done += cut.final
            listener.advance("Listening", done / len(files), f"{done} of {len(files)} files")
        if not names:
            raise AudioError(f"no recording could be read, so {table} was not written")
        spool.flush()
        values = np.memmap(spool, np.float32, "r").reshape(len(names), -1)
        about = {"earbird.model": runtime.metadata.name, "earbird.identity": runtime.metadata.identity}
        with write_atomically(table) as file:
            _write_parquet(file, names, np.concatenate(spans_s), values, about)
    return EmbeddingTable(table, len(set(names)), len(names), values.shape[1], tuple(failures))


def _write_parquet(
    file: BinaryIO, names: Sequence[str], spans_s: Doubles, values: Floats, about: dict[str, str]
) -> None:
    from arro3.core import Array, DataType, RecordBatch, Table, fixed_size_list_array
    from arro3.io import write_parquet

    def batch(rows: slice) -> RecordBatch:
        columns = {
            "file": Array(names[rows], DataType.string()),
            "start_s": Array.from_numpy(spans_s[rows, 0].copy()),
            "end_s": Array.from_numpy(spans_s[rows, 1].copy()),
            "embedding": fixed_size_list_array(Array.from_buffer(values[rows].ravel().data), values.shape[1]),
        }
        return RecordBatch.from_pydict({**columns}, metadata=about)

    batches = [batch(slice(at, at + _ROWS_A_GROUP)) for at in range(0, len(names), _ROWS_A_GROUP)]
    write_parquet(Table.from_batches(batches), file, compression="snappy", max_row_group_size=_ROWS_A_GROUP)
