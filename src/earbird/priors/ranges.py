"""A range model: how often each class is reported at a place in a week of the year."""

import json
from collections.abc import Mapping, Sequence

from earbird.models.metadata import RANGE_KEY

# For each class of the model, its output in the range model or null. Without this key, they are the same.
CLASSES_KEY = f"{RANGE_KEY}.classes"


def carry_range(base_extras: Mapping[str, str], base_positions: Sequence[int | None]) -> dict[str, str]:
    """The ONNX metadata that gives a base's range model to a model with these of its classes."""
    if RANGE_KEY not in base_extras or all(at is None for at in base_positions):
        return {}
    earlier = json.loads(base_extras.get(CLASSES_KEY, "null"))
    outputs = [at if at is None or earlier is None else earlier[at] for at in base_positions]
    return {RANGE_KEY: base_extras[RANGE_KEY], CLASSES_KEY: json.dumps(outputs)}
