"""The web app: routes over the library, and one static page."""

from importlib.util import find_spec

from earbird.errors import MissingExtraError

if _missing := [name for name in ("fastapi", "uvicorn") if find_spec(name) is None]:
    raise MissingExtraError(
        f"the app needs the extra `web` ({_missing[0]} is not installed). "
        'In earbird\'s source folder, run: pip install ".[web]"'
    )
