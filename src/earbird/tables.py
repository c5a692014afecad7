"""Reading tables and lists as people save them."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from earbird.errors import TableError

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50


@dataclass(frozen=True)
class Row:
    """One row. Column names are in lower case with underscores, and cells are trimmed."""

    path: Path
    line: int
    cells: dict[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        """The cell as a number with a decimal point or comma, or None if it is empty."""
        if not (text := self.text(column)):
            return None
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is {text!r}, which is not a number")
        return value

    def error(self, problem: str) -> TableError:
        return TableError(f"{self.path}, line {self.line}: {problem}")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise TableError(f"{path}: not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')") from None
    except OSError as error:
        raise TableError(f"{path}: {error.strerror}") from None


def read_list(path: Path) -> list[str]:
    """The lines of a list, without empty ones and `#` comments."""
    lines = (line.strip().strip(_SEPARATORS + '"').strip() for line in read_text(path).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def read_table(path: Path, *, required: Sequence[str]) -> Iterator[Row]:
    """The rows under the first line that names the required columns."""
    lines = io.StringIO(read_text(path))
    header_line, separator, columns = _find_header(path, lines, required)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            row = Row(path, header_line + reader.line_num, dict(zip(columns, cells, strict=False)))
            if any(cells[len(columns) :]):
                raise row.error(
                    f"more cells than the header has. Put quotes around a cell with {separator!r}"
                )
            if any(cells) and _column_names(cells) != columns:
                yield row
    except csv.Error as error:
        raise TableError(f"{path}, line {header_line + reader.line_num}: broken quotes ({error})") from None


def _find_header(path: Path, lines: Iterator[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, _TITLE_LINES), start=1):
        for separator in _SEPARATORS:
            cells = next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
            columns = _column_names(cells)
            if not set(required) <= set(columns):
                continue
            if repeated := [name for name in columns if name and columns.count(name) > 1]:
                raise TableError(f"{path}, line {number}: two columns are named {repeated[0]!r}")
            return number, separator, columns
    raise TableError(f"{path}: found no header with the columns {' and '.join(required)}")


def _column_names(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"[\W_]+", "_", cell.casefold()).strip("_") for cell in cells]
