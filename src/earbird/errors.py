"""Errors. A message names the file or value, what is wrong and what to do."""

from collections.abc import Iterable
from importlib.util import find_spec


class EarbirdError(Exception):
    """The root of every error that earbird raises on purpose."""


class UsageError(EarbirdError):
    """An argument, option or recipe that cannot work."""


class AudioError(EarbirdError):
    """A recording that cannot be read."""


class TableError(EarbirdError):
    """A catalogue or species list that cannot be read."""


class ModelError(EarbirdError):
    """A model that cannot be loaded or made."""


class SurveyError(EarbirdError):
    """A survey that cannot be read or written."""


class ClusterError(EarbirdError):
    """A cluster that cannot do the work."""


class MissingExtraError(EarbirdError, ImportError):
    """A feature whose optional dependencies are not installed."""


def require_extra(extra: str, modules: Iterable[str], feature: str) -> None:
    if missing := next((name for name in modules if find_spec(name) is None), None):
        raise MissingExtraError(
            f"{feature} needs the extra `{extra}` ({missing} is not installed). "
            f'In earbird\'s source folder, run: pip install ".[{extra}]"'
        )
