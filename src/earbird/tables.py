"""Reading tables and lists as people save them, and writing tables."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path

from earbird.errors import TableError
from earbird.storage import write_text

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
# A spreadsheet would run such a cell, unless an apostrophe stands before it. Numbers are harmless.
_FORMULA = re.compile(r"'*(?![-+]?[\d.]+(e[-+]?\d+)?$)[-+=@\t\r]")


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

    @property
    def where(self) -> str:
        return f"{self.path}, line {self.line}"

    def error(self, problem: str) -> TableError:
        return TableError(f"{self.where}: {problem}")


def read_text(path: Path) -> str:
    return "".join(lines_of(path))


def lines_of(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError:
        raise TableError(f"{path}: not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')") from None
    except OSError as error:
        raise TableError(f"{path}: {error.strerror}") from None


def read_list(path: Path) -> list[str]:
    """The lines of a list, without empty ones and `#` comments."""
    lines = (line.strip().strip(_SEPARATORS + '"').strip() for line in read_text(path).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def read_names(path: Path) -> list[tuple[str, str]]:
    """A classifier's (scientific, common) names in order: a table, or lines such as `Scientific_Common`."""
    for scientific, common in (("scientific_name", "common_name"), ("sci_name", "com_name")):
        if has_header(path, [scientific]):
            return [(row.text(scientific), row.text(common)) for row in read_table(path, [scientific])]
    # In `Parus_major` the underscore is a space, and in `Dog_Dog` it is not.
    parts = ((line, *line.partition("_")) for line in read_list(path))
    return [(first, rest) if " " in first or first == rest else (line, "") for line, first, _, rest in parts]


def read_table(path: Path, *layouts: Sequence[str]) -> Iterator[Row]:
    """The rows under the first line that names all columns of one of the layouts."""
    lines = io.StringIO(read_text(path))
    header_line, separator, columns = _find_header(path, lines, layouts)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for raw in reader:
            cells = [unescaped(cell.strip()) for cell in raw]
            row = Row(
                path,
                header_line + reader.line_num,
                dict(zip(columns, chain(cells, repeat("")), strict=False)),
            )
            if any(cells[len(columns) :]):
                raise row.error(
                    f"more cells than the header has. Put quotes around a cell with {separator!r}"
                )
            if any(cells) and _column_names(cells) != columns:
                yield row
    except csv.Error as error:
        raise TableError(f"{path}, line {header_line + reader.line_num}: broken quotes ({error})") from None


def has_header(path: Path, columns: Sequence[str]) -> bool:
    top = islice(lines_of(path), _TITLE_LINES)
    return any(set(columns) <= set(_column_names(re.split(f"[{_SEPARATORS}]", line))) for line in top)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """A CSV file in which text stays text. `read_table` gives the cells back as they were."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(escaped, columns))
    for row in rows:
        writer.writerow(escaped(cell) if isinstance(cell, str) else cell for cell in map(row.get, columns))
    write_text(path, text.getvalue())


def escaped(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescaped(cell: str) -> str:
    return cell.removeprefix("'") if cell.startswith("'") and _FORMULA.match(cell) else cell


def clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def seconds_in(text: str) -> int:
    """Raises ValueError with what is wrong."""
    if not (parts := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text)):
        raise ValueError(f"{text!r} is not hh:mm:ss")
    return 3600 * int(parts[1]) + 60 * int(parts[2]) + int(parts[3])


def _find_header(
    path: Path, lines: Iterator[str], layouts: Sequence[Sequence[str]]
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, _TITLE_LINES), start=1):
        for separator in _SEPARATORS:
            cells = next(
                csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
            columns = _column_names(cells)
            if not any(set(layout) <= set(columns) for layout in layouts):
                continue
            if repeated := [name for name in columns if name and columns.count(name) > 1]:
                raise TableError(f"{path}, line {number}: two columns are named {repeated[0]!r}")
            return number, separator, columns
    raise TableError(f"{path}: found no header with the columns {' and '.join(layouts[0])}")


def _column_names(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"[\W_]+", "_", cell.casefold()).strip("_") for cell in cells]
