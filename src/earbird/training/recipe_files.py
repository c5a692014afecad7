"""Reading recipes: built in, from TOML files that build on one another, and from the thesis's INI files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from earbird.errors import TableError, UsageError
from earbird.storage import StrPath
from earbird.tables import read_text
from earbird.training.configuration import read_configuration
from earbird.training.recipe import Recipe

type Sections = Mapping[str, Any]

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.toml"))}
_DEFAULT_KINDS = {name: {"kind": section.kind} for name, section in Recipe() if hasattr(section, "kind")}


def load_recipe(recipe: StrPath, changes: Sections | None = None) -> Recipe:
    """A built-in recipe or a file, with `changes` on top."""
    try:
        return Recipe.model_validate(_layered(_sections(recipe, Path(), ()), changes or {}))
    except TableError as error:
        raise UsageError(str(error)) from None
    except ValidationError as error:
        lines = []
        for each in error.errors():
            # Between a section and its setting, pydantic names the kind.
            where = ".".join(map(str, each["loc"][::2] if len(each["loc"]) == 3 else each["loc"]))
            problem = "no such setting" if each["type"] == "extra_forbidden" else each["msg"]
            lines.append(f"{where}: {problem}".removeprefix(": ").replace("Value error, ", ""))
        raise UsageError(f"recipe {recipe}: " + "; ".join(lines)) from None


def _sections(recipe: StrPath, folder: Path, dependents: tuple[Path, ...]) -> Sections:
    path = BUILT_IN.get(str(recipe), folder / recipe)
    if not path.is_file():
        raise UsageError(
            f"{recipe}: no such recipe. Give a TOML or INI file, or one of: {', '.join(BUILT_IN)}"
        )
    if path.resolve() in dependents:
        raise UsageError(f"{path}: this recipe is its own base")
    try:
        own = read_configuration(path) if path.suffix.lower() == ".ini" else tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{recipe}: not valid TOML: {error}") from None
    if isinstance(own.get("paths"), dict):
        own["paths"] = {key: _located(text, path) if text else text for key, text in own["paths"].items()}
    if (base := own.pop("base", None)) is None:
        return _layered(_DEFAULT_KINDS, own)
    return _layered(_sections(str(base), path.parent, (*dependents, path.resolve())), own)


def _layered(base: Sections, own: Sections) -> Sections:
    """A section that names another kind than its base's starts from that kind's defaults."""
    sections = {**base, **own}
    for name in base.keys() & own.keys():
        under, over = base[name], own[name]
        if isinstance(under, dict) and isinstance(over, dict):
            same_kind = over.get("kind", under.get("kind")) == under.get("kind")
            sections[name] = under | over if same_kind else over
    return sections


def _located(text: object, recipe: Path) -> str:
    """The thesis's paths start at the working directory, and earbird's own at the recipe."""
    path = Path(str(text).replace("\\", "/")).expanduser()
    places = [(recipe.parent / path).resolve(), path.resolve()]
    if len(found := {each for each in places if each.exists()}) > 1:
        raise UsageError(f"{recipe}: {text} could be {places[0]} or {places[1]}. Give the whole path")
    return str(found.pop() if found else places[0])
