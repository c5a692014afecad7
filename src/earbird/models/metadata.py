"""What a model file says about itself, as JSON under one key of the ONNX metadata."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from earbird.cutters.windows import Windows
from earbird.errors import ModelError
from earbird.labels import Label
from earbird.models.pooling import Pooling

KEY = "earbird"
FORMAT_VERSION = 1
INPUT, LOGITS, EMBEDDING = "pieces", "logits", "embedding"


@dataclass(frozen=True)
class Metadata:
    name: str
    rate_hz: int
    cutter: Windows
    pooling: Pooling
    labels: tuple[Label, ...]
    thresholds: tuple[float, ...]
    output: Literal["sigmoid"] = "sigmoid"
    identity: str = ""
    description: str = ""
    licence: str = ""
    credit: str = ""
    provenance: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.output != "sigmoid":
            raise ValueError(f"unknown kind of output {self.output!r}")
        if len(self.thresholds) != len(self.labels):
            raise ValueError(f"{len(self.thresholds)} thresholds for {len(self.labels)} labels")

    def identify_graph(self, graph: bytes) -> str:
        """The hash of all that decides a piece's scores. Names, pooling and thresholds do not."""
        settings = [self.rate_hz, asdict(self.cutter), self.output, [label.id for label in self.labels]]
        return hashlib.sha256(graph + json.dumps(settings, sort_keys=True).encode()).hexdigest()

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, ensure_ascii=False)

    @staticmethod
    def from_json(text: str, *, source: str) -> "Metadata":
        try:
            fields = dict(json.loads(text))
            if (version := fields.pop("format_version")) > FORMAT_VERSION:
                raise ModelError(
                    f"{source}: its format version is {version}, and this earbird reads up to "
                    f"{FORMAT_VERSION}. Upgrade earbird"
                )
            fields["cutter"] = Windows(**fields["cutter"])
            fields["pooling"] = Pooling(**fields["pooling"])
            fields["labels"] = tuple(Label(**label) for label in fields["labels"])
            fields["thresholds"] = tuple(fields["thresholds"])
            return Metadata(**fields)
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{source}: its metadata is damaged ({error})") from None
