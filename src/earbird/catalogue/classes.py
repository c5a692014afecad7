"""`classes.csv`, which describes the labels of folders and of Raven's and Audacity's tables."""

from pathlib import Path

from earbird.catalogue.cells import kind_in, split_name, tidy
from earbird.catalogue.rows import FILE_COLUMNS
from earbird.labels import Label, name_key
from earbird.tables import SPECIES_COLUMNS, has_header, read_table

CLASSES = "classes.csv"


def is_class_table(path: Path) -> bool:
    return (
        path.name.casefold() == CLASSES
        and path.is_file()
        and any(has_header(path, [name]) for name in SPECIES_COLUMNS)
        and not any(has_header(path, [name]) for name in FILE_COLUMNS)
    )


def classes_in(folder: Path) -> list[Label]:
    """Those of the folder's table, if it has one."""
    tables = sorted(filter(is_class_table, folder.glob("[Cc]*.[Cc][Ss][Vv]")))
    return [label for path in tables for label in read_classes(path)]


def read_classes(path: Path) -> list[Label]:
    labels, owners = [], dict[str, str]()
    for row in read_table(path, *((name,) for name in SPECIES_COLUMNS)):
        name, common_name = split_name(row.first(SPECIES_COLUMNS))
        if not name:
            raise row.error("the species is not named")
        if not (kind := kind_in(tidy(row.text("kind")) or "bird")):
            raise row.error(f"kind is {row.text('kind')!r}; write bird, animal, human or noise")
        code = tidy(row.first(("code", "species_code")))
        if code and owners.setdefault(name_key(code), name) != name:
            raise row.error(f"the code {code} belongs to {owners[name_key(code)]} already")
        labels.append(Label(name, tidy(row.text("common_name")) or common_name, kind, code))
    return labels
