"""Training models. The only part of earbird that uses torch."""

from importlib.util import find_spec

from earbird.errors import MissingExtraError

_EXTRA = ("torch", "timm", "onnxscript", "safetensors", "pydantic", "tomli_w")

if _missing := [name for name in _EXTRA if find_spec(name) is None]:
    raise MissingExtraError(
        f"training needs the extra `train` ({_missing[0]} is not installed). "
        'In earbird\'s source folder, run: pip install ".[train]"'
    )
