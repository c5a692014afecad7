"""Reading recipes: built in, from TOML files that build on one another, and from the thesis's INI files."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from earbird.errors import TableError, UsageError
from earbird.storage import StrPath
from earbird.tables import read_text
from earbird.training.configuration import read_configuration
from earbird.training.recipe import Recipe, Sections, explained, layered

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.toml"))}
_DEFAULT_KINDS = {name: {"kind": section.kind} for name, section in Recipe() if hasattr(section, "kind")}


def load_recipe(recipe: StrPath, changes: Sections | None = None) -> Recipe:
    """A built-in recipe or a file, with `changes` on top."""
    try:
        return Recipe.model_validate(layered(_sections(recipe, Path(), ()), changes or {}))
    except TableError as error:
        raise UsageError(str(error)) from None
    except ValidationError as error:
        raise UsageError(f"recipe {recipe}: {explained(error)}") from None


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
        return layered(_DEFAULT_KINDS, own)
    return layered(_sections(str(base), path.parent, (*dependents, path.resolve())), own)


def _located(text: object, recipe: Path) -> str:
    """The thesis's paths start at the working directory, and earbird's own at the recipe."""
    path = Path(str(text).replace("\\", "/")).expanduser()
    places = [(recipe.parent / path).resolve(), path.resolve()]
    if len(found := {each for each in places if each.exists()}) > 1:
        raise UsageError(f"{recipe}: {text} could be {places[0]} or {places[1]}. Give the whole path")
    return str(found.pop() if found else places[0])
