"""What a model file says about itself, as JSON under one key of the ONNX metadata."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from earbird.audio.blocks import Floats
from earbird.cutters.kinds import CUTTERS, Cutter
from earbird.errors import ModelError
from earbird.labels import Label
from earbird.models.pooling import POOLINGS, Doubles, Pooling, softmax_log_odds

KEY = "earbird"
FORMAT_VERSION = 1
INPUT, LOGITS, EMBEDDING = "pieces", "logits", "embedding"


@dataclass(frozen=True)
class Elevations:
    """Where a species' `count` training recordings with a known elevation were made."""

    count: int
    mean_m: float
    deviation_m: float


@dataclass(frozen=True)
class Metadata:
    name: str
    rate_hz: int
    cutter: Cutter
    pooling: Pooling
    labels: tuple[Label, ...]
    thresholds: tuple[float, ...]
    output: Literal["sigmoid", "softmax"] = "sigmoid"
    elevations: tuple[Elevations, ...] = ()
    identity: str = ""
    description: str = ""
    licence: str = ""
    credit: str = ""
    provenance: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.output not in ("sigmoid", "softmax"):
            raise ValueError(f"unknown kind of output {self.output!r}")
        if len(self.thresholds) != len(self.labels):
            raise ValueError(f"{len(self.thresholds)} thresholds for {len(self.labels)} labels")
        if len(self.elevations) not in (0, len(self.labels)):
            raise ValueError(f"{len(self.elevations)} elevations for {len(self.labels)} labels")

    def log_odds(self, logits: Floats) -> Doubles:
        """For the logits (pieces, classes) of either kind of output, what a sigmoid turns into scores."""
        return softmax_log_odds(logits) if self.output == "softmax" else logits.astype(np.float64)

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
            fields["cutter"] = CUTTERS[fields["cutter"]["kind"]](**fields["cutter"])
            fields["pooling"] = POOLINGS[fields["pooling"]["kind"]](**fields["pooling"])
            fields["labels"] = tuple(Label(**label) for label in fields["labels"])
            fields["thresholds"] = tuple(fields["thresholds"])
            fields["elevations"] = tuple(Elevations(**each) for each in fields["elevations"])
            return Metadata(**fields)
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{source}: its metadata is damaged ({error})") from None
