"""Sharing units of work among the workers of a Dask cluster."""

from importlib.util import find_spec

from earbird.errors import MissingExtraError

if find_spec("distributed") is None:
    raise MissingExtraError(
        '--scheduler needs the extra `cluster`. In earbird\'s source folder, run: pip install ".[cluster]"'
    )
