"""What a model file says about itself, as JSON under one key of the ONNX metadata."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbird.audio.blocks import Floats
from earbird.cutters.kinds import CUTTERS, Cutter
from earbird.errors import ModelError
from earbird.labels import Label
from earbird.models.pooling import POOLINGS, Doubles, Pooling, softmax_log_odds

KEY = "earbird"
# Further keys, apart because they are large and seldom read. A language's code ends the first.
NAMES_KEY, RANGE_KEY = "earbird.names.", "earbird.range"
FORMAT_VERSION = 2
BIRDNET_GATE = "birdnet-2.4"
INPUT, LOGITS, EMBEDDING = "pieces", "logits", "embedding"
# If a graph declares the shape of a tensor of this name, the nodes after it may run in reduced precision.
IMAGE = "image"


@dataclass(frozen=True)
class Elevations:
    """Where a species' `count` training recordings with a known elevation were made."""

    count: int
    mean_m: float
    deviation_m: float


class Sighting(NamedTuple):
    """How many training recordings of a class one cell of a coarse grid has. `month` is 0 if unknown."""

    label: int
    lat: float
    lon: float
    month: int
    recordings: int


@dataclass(frozen=True)
class Metadata:
    """`gate` names the built-in test for birds that fits its embedding, if one does."""

    name: str
    rate_hz: int
    cutter: Cutter
    pooling: Pooling
    labels: tuple[Label, ...]
    thresholds: tuple[float, ...]
    output: Literal["sigmoid", "softmax"] = "sigmoid"
    elevations: tuple[Elevations, ...] = ()
    sightings: tuple[Sighting, ...] = ()
    gate: str = ""
    resampling: Literal["stream", "window"] = "stream"
    highest_hz: float | None = None
    identity: str = ""
    description: str = ""
    licence: str = ""
    credit: str = ""
    provenance: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.output not in ("sigmoid", "softmax"):
            raise ValueError(f"unknown kind of output {self.output!r}")
        if self.resampling not in ("stream", "window"):
            raise ValueError(f"unknown kind of resampling {self.resampling!r}")
        if len(self.thresholds) != len(self.labels):
            raise ValueError(f"{len(self.thresholds)} thresholds for {len(self.labels)} labels")
        if len(self.elevations) not in (0, len(self.labels)):
            raise ValueError(f"{len(self.elevations)} elevations for {len(self.labels)} labels")

    @property
    def top_hz(self) -> float:
        """The highest frequency that the model hears."""
        return self.highest_hz or self.rate_hz / 2

    @cached_property
    def birds(self) -> NDArray[np.bool_]:
        return np.array([label.kind == "bird" for label in self.labels])

    @cached_property
    def _wild(self) -> NDArray[np.bool_]:
        return np.array([label.is_wild for label in self.labels])

    def claim_thresholds(self, min_conf: float | None = None) -> Doubles:
        """The score from which each class is claimed for a recording. People and noises never are."""
        thresholds = self.thresholds if min_conf is None else min_conf
        return np.where(self._wild, thresholds, np.inf)

    def log_odds(self, logits: Floats) -> Doubles:
        """For the logits (pieces, classes) of either kind of output, what a sigmoid turns into scores."""
        return softmax_log_odds(logits) if self.output == "softmax" else logits.astype(np.float64)

    def identify_graph(self, graph: bytes) -> str:
        """The hash of all that decides a piece's scores. Names, pooling and thresholds do not."""
        ids = [label.id for label in self.labels]
        settings = [self.rate_hz, self.resampling, asdict(self.cutter), self.output, ids]
        return hashlib.sha256(graph + json.dumps(settings, sort_keys=True).encode()).hexdigest()

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, ensure_ascii=False)

    @staticmethod
    def from_json(text: str, *, source: str) -> Metadata:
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
            fields["sightings"] = tuple(Sighting(*each) for each in fields.get("sightings", ()))
            if version == 1 and fields["description"].startswith("BirdNET 2.4:"):
                fields["gate"] = BIRDNET_GATE
            return Metadata(**fields)
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{source}: its metadata is damaged ({error})") from None


def embedding_identity(model: Metadata) -> str:
    """What models share if they give the same embeddings, as a base and its heads do."""
    return str(model.provenance.get("embedding", model.identity))
