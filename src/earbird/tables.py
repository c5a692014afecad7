"""Reading tables and lists as people save them, and writing tables."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path

from earbird.errors import TableError
from earbird.storage import write_text

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
LARGEST_MB, MOST_LINES = 500, 2_000_000
SPECIES_COLUMNS = ("scientific_name", "sci_name", "latin_name", "species", "species_name")
_COMMON_COLUMNS = ("common_name", "com_name", "english_name", "primary_com_name")
_LONGEST_LINE = 10_000_000
_SEPARATORS = ",;\t|"
_THOUSANDS = re.compile(r"(?<=\d)(?:[ '](?=\d{3}\b)|,(?=\d{3}\.)|\.(?=\d{3},))")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totaal|totale)([ :(][^./\\]{0,40})?|```", re.I)
_UNITS = {"s", "sec", "m", "hz", "deg", "°", "-"}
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

    def first(self, columns: Iterable[str]) -> str:
        """The first of these columns' cells that is not empty."""
        return next(filter(None, map(self.text, columns)), "")

    def number(self, column: str) -> float | None:
        """The cell as a number with a decimal point or comma, or None if it is empty."""
        if not (text := self.text(column)):
            return None
        if not math.isfinite(value := number_in(text)):
            raise self.error(f"{column} is {text!r}, which is not a number")
        return value

    @property
    def where(self) -> str:
        return f"{self.path}, line {self.line}"

    def error(self, problem: str) -> TableError:
        return TableError(f"{self.where}: {problem}")


def number_in(text: str) -> float:
    """A number such as `1200.5`, `1200,5`, `1,200.5` or `1 200,5`. NaN if it is none."""
    plain = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    try:
        return float(_THOUSANDS.sub("", plain).replace(",", "."))
    except ValueError:
        return math.nan


def check_decimal_marks(rows: Sequence[Row], columns: Sequence[str]) -> None:
    """Refuse `1,200` or `1.200` where the other numbers leave it open whether thousands are meant."""
    texts = {row.text(column) for row in rows for column in columns}
    doubtful = {text for text in texts if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text)}
    marks = {found[1] for text in texts - doubtful if (found := re.search(r"([.,])\d+$", text))}
    if not marks:
        marks = {"."} if any(map(str.isdigit, texts)) else {".", ","}
    if ambiguous := {text for text in doubtful if text[-4] not in marks}:
        row, column = next((row, name) for row in rows for name in columns if row.text(name) in ambiguous)
        raise row.error(
            f"{column} is {row.text(column)!r}, which is ambiguous: it may or may not mean thousands. "
            "Write numbers with one kind of decimal mark, and no mark between thousands"
        )


def read_text(path: Path) -> str:
    return "".join(bounded_lines(path))


def lines_of(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            while line := file.readline(_LONGEST_LINE):
                if len(line) == _LONGEST_LINE:
                    raise TableError(f"{path}: a line has {_LONGEST_LINE:,} characters or more")
                yield line.replace("\0", "")
    except UnicodeDecodeError:
        raise TableError(f"{path}: not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')") from None
    except OSError as error:
        raise TableError(f"{path}: {error.strerror}") from None


def bounded_lines(path: Path) -> Iterator[str]:
    """The lines of a file that is to be held in memory. One past the limits is refused before the first."""
    size = path.stat().st_size if path.is_file() else 0
    if size > LARGEST_MB * 1e6 or (size > MOST_LINES and any(islice(lines_of(path), MOST_LINES, None))):
        raise TableError(f"{path}: a table may have {MOST_LINES:,} lines and {LARGEST_MB} MB. Split it")
    return lines_of(path)


def read_list(path: Path) -> list[str]:
    """The species in a list, one a line, or in a table. Two names of one come as `Scientific_Common`."""
    lines = list(bounded_lines(path))
    columns = {*SPECIES_COLUMNS, *_COMMON_COLUMNS}
    header = next((line for line in lines[:_TITLE_LINES] if _names_in(line) & columns and line[0] != "#"), "")
    # Under a header of one column, a comma is part of a name.
    if len(_names_in(header)) < 2:
        return _items(line for line in lines if line != header)
    names: list[str] = []
    for row in _rows(path, iter(lines), [(name,) for name in sorted(columns)]):
        # Beside a scientific name, the column `species` is the common one.
        first, *others = dict.fromkeys(map(row.first, (SPECIES_COLUMNS, (*_COMMON_COLUMNS, "species"))))
        names += map(str.strip, first.split(";")) if ";" in first else ["_".join([first, *others]).strip("_")]
    return [name for name in dict.fromkeys(names) if name and not name.startswith("#")]


def read_names(path: Path) -> list[tuple[str, str]]:
    """A classifier's (scientific, common) names in order: a table, or lines such as `Scientific_Common`."""
    for scientific, common in (("scientific_name", "common_name"), ("sci_name", "com_name")):
        if has_header(path, [scientific]):
            return [(row.text(scientific), row.text(common)) for row in read_table(path, [scientific])]
    # In `Parus_major` the underscore is a space, and in `Dog_Dog` it is not.
    parts = ((line, *line.partition("_")) for line in _items(bounded_lines(path)))
    return [(first, rest) if " " in first or first == rest else (line, "") for line, first, _, rest in parts]


def read_table(path: Path, *layouts: Sequence[str]) -> Iterator[Row]:
    """The rows under the first line that names all columns of one of the layouts."""
    return _rows(path, bounded_lines(path), layouts)


def has_header(path: Path, columns: Sequence[str]) -> bool:
    return any(set(columns) <= _names_in(line) for line in islice(lines_of(path), _TITLE_LINES))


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


def duration_in(text: str) -> float:
    """The seconds in `65.5`, `1:05.5` or `0:01:05.5`. NaN if it is none of them."""
    return sum(number_in(part) * 60.0**at for at, part in enumerate(reversed(text.split(":"))))


def clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def seconds_in(text: str) -> int:
    """Raises ValueError with what is wrong."""
    if not (parts := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text)):
        raise ValueError(f"{text!r} is not hh:mm:ss")
    return 3600 * int(parts[1]) + 60 * int(parts[2]) + int(parts[3])


def _items(lines: Iterable[str]) -> list[str]:
    items = (line.strip().strip(_SEPARATORS + '"').strip() for line in lines)
    return [item for item in items if item and not item.startswith(("#", "```"))]


def _rows(path: Path, lines: Iterator[str], layouts: Sequence[Sequence[str]]) -> Iterator[Row]:
    header_line, separator, columns = _find_header(path, lines, layouts)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for raw in reader:
            cells = [unescaped(cell.strip()) for cell in raw]
            named = dict(zip(columns, chain(cells, repeat("")), strict=False))
            row = Row(path, header_line + reader.line_num, named)
            if any(cells[len(columns) :]):
                raise row.error(
                    f"more cells than the header has. Put quotes around a cell with {separator!r}"
                )
            header_again = _column_names(cells[:1]) == columns[:1] and _column_names(cells) == columns
            if not header_again and not _is_trimming(list(filter(None, cells)), path):
                yield row
    except csv.Error as error:
        raise TableError(f"{path}, line {header_line + reader.line_num}: broken quotes ({error})") from None


def _is_trimming(cells: Sequence[str], table: Path) -> bool:
    """Whether the filled cells are no data: none, or totals, units, or the fence of a pasted table."""
    if len(cells) != 1 and all(cell.strip("()[]").casefold() in _UNITS for cell in cells):
        return True
    is_total = _TOTAL.fullmatch(cells[0]) and all(re.fullmatch(r"[\W\d]+", cell) for cell in cells[1:])
    return bool(is_total) and not (table.parent / cells[0]).exists()


def _names_in(line: str) -> set[str]:
    return set(_column_names(re.split(f"[{_SEPARATORS}]", line))) - {""}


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
            if repeated := [name for name, count in Counter(columns).items() if name and count > 1]:
                raise TableError(f"{path}, line {number}: two columns are named {repeated[0]!r}")
            return number, separator, columns
    raise TableError(f"{path}: found no header with the columns {' and '.join(layouts[0])}")


def _column_names(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"[\W_]+", "_", cell.casefold()).strip("_") for cell in cells]
