"""Training models. The only part of earbird that uses torch."""

from earbird.errors import require_extra

require_extra("train", ("torch", "timm", "onnxscript", "safetensors", "pydantic", "tomli_w"), "training")
