"""Writing columns as text or as Parquet."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.survey.formats import Columns, Format
from earbird.tables import escaped

# Where lists are separated by semicolons, a spreadsheet would begin a new cell at one.
_NEEDS_QUOTES = {",": re.compile(r'[,;"\t\r\n]'), "\t": re.compile(r'^"|[\t\r\n]')}
_ROWS_A_GROUP = 100_000


type Write = Callable[[Columns], object]


def open_table(path: Path, form: Format, empty: Columns) -> AbstractContextManager[Write]:
    """Gives a function that adds rows. `empty` has the columns without any."""
    return _open_text(path, form, empty) if form.separator else _open_parquet(path, empty)


@contextmanager
def _open_text(path: Path, form: Format, empty: Columns) -> Iterator[Write]:
    def write(columns: Columns) -> None:
        cells = (_cells(each, form.separator) for each in columns.values())
        file.write("\n".join(chain(map(form.separator.join, zip(*cells, strict=False)), [""])))

    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        if form.header:
            file.write(form.separator.join(empty) + "\n")
        yield write


def joined(empty: Columns, parts: Iterable[Columns]) -> dict[str, NDArray[Any]]:
    """One whole array for each column."""
    arrays: dict[str, list[NDArray[Any]]] = {name: [] for name in empty}
    for columns in chain([empty], parts):
        rows = _count(columns)
        for name, each in columns.items():
            kind = object if isinstance(each, str) else None
            arrays[name].append(each if isinstance(each, np.ndarray) else np.array([each], kind).repeat(rows))
    return {name: np.concatenate(each) for name, each in arrays.items()}


def _count(columns: Columns) -> int:
    return next(len(each) for each in columns.values() if isinstance(each, np.ndarray))


def _cells(column: NDArray[Any] | str | float, separator: str) -> Iterator[str]:
    if not isinstance(column, np.ndarray):
        return repeat(_cell(column, separator) if isinstance(column, str) else str(column))
    if column.dtype == bool:
        return map(("false", "true").__getitem__, column.tolist())
    return map(_cell, column, repeat(separator)) if column.dtype == object else map(str, column.tolist())


@lru_cache(1 << 15)
def _cell(text: str, separator: str) -> str:
    text = escaped(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES[separator].search(text) else text


@contextmanager
def _open_parquet(path: Path, empty: Columns) -> Iterator[Write]:
    from arro3.core import Array, DataType, RecordBatch, Table
    from arro3.io import write_parquet

    def array(values: NDArray[Any]) -> Array:
        if values.dtype != object:
            return Array.from_numpy(values)
        texts = {each: each.encode(errors="backslashreplace").decode() for each in set(values)}
        return Array(list(map(texts.get, values)), DataType.string())

    def batch(group: list[Columns]) -> RecordBatch:
        return RecordBatch.from_pydict({name: array(each) for name, each in joined(empty, group).items()})

    batches, group, rows = list[RecordBatch](), list[Columns](), 0

    def write(columns: Columns) -> None:
        nonlocal group, rows
        group.append(columns)
        if (rows := rows + _count(columns)) >= _ROWS_A_GROUP:
            batches.append(batch(group))
            group, rows = [], 0

    yield write
    with path.open("wb") as file:
        write_parquet(Table.from_batches([*batches, batch(group)]), file, compression="snappy")
