"""The sections of a recipe. Where a section has a `kind`, each kind has its own defaults."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from earbird.catalogue.splits import RULES, SplitRule
from earbird.cutters import cell_filter, median_clipping
from earbird.cutters.cell_filter import FilteredCells
from earbird.cutters.median_clipping import SignalSegments
from earbird.cutters.windows import Windows
from earbird.models.pooling import LogMeanExp, Mean, Pooling, TopVariance

Share = Annotated[float, Field(ge=0, le=1)]
Half = Annotated[float, Field(ge=0, le=0.5)]
Rate = Annotated[int, Field(ge=4_000, le=384_000)]
Seconds = Annotated[float, Field(ge=0.25, le=15)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Side = Annotated[int, Field(ge=8, le=2048)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Presets(Section):
    """A section whose kinds have the same settings, and differ only in the defaults."""

    presets: ClassVar[dict[str, dict[str, Any]]]

    @model_validator(mode="before")
    @classmethod
    def _start_from_the_kind(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return cls.presets.get(str(given.get("kind", cls.model_fields["kind"].default)), {}) | given


class WindowSettings(Section):
    kind: Literal["windows"] = "windows"
    rate_hz: Rate = 24_000
    window_s: Seconds = 3.0
    hop_s: Annotated[float, Field(ge=0.05)] = 1.5

    @model_validator(mode="after")
    def _leaves_no_gaps(self) -> Self:
        if self.hop_s > self.window_s:
            raise ValueError("hop_s must not be longer than window_s")
        return self

    def build(self) -> Windows:
        return Windows(round(self.window_s * self.rate_hz), round(self.hop_s * self.rate_hz))


class SignalSettings(Section):
    kind: Literal["signal"] = "signal"
    rate_hz: Rate = median_clipping.RATE_HZ
    window_s: Seconds = float(median_clipping.SEGMENT_S)

    def build(self) -> SignalSegments:
        return SignalSegments(round(self.window_s * self.rate_hz))


class CellSettings(Section):
    rate_hz: ClassVar[int] = cell_filter.RATE_HZ
    kind: Literal["cells"] = "cells"
    frames: Side = 310
    remove_empty: bool = True

    def build(self) -> FilteredCells:
        return FilteredCells(self.frames, self.remove_empty)


class MelSettings(Section):
    kind: Literal["mel"] = "mel"
    frame_samples: Annotated[int, Field(ge=32, le=8192)] = 512
    hop_samples: PositiveInt = 280
    bands: Annotated[int, Field(ge=16, le=512)] = 96
    low_hz: NonNegativeFloat = 150.0
    high_hz: PositiveFloat = 11_000.0
    break_hz: PositiveFloat = 1_500.0
    pcen: bool = False
    position: bool = False
    range_db: Annotated[float, Field(ge=20, le=100)] = 60.0


class SpectrogramSettings(Section):
    kind: Literal["spectrogram"] = "spectrogram"
    rows: Side = 256
    columns: Side = 512


class MfccSettings(Section):
    kind: Literal["mfcc", "mfcc_delta"] = "mfcc"
    rows: Annotated[int, Field(ge=8, le=128)] = 32
    columns: Side = 128


class CellImageSettings(Section):
    kind: Literal["cells"] = "cells"


class TimmSettings(Section):
    kind: Literal["timm"] = "timm"
    backbone: str = "tf_efficientnetv2_b0.in1k"
    pretrained: bool = True
    last_stage_blocks: PositiveInt = 5
    attention: bool = False
    dropout: Half = 0.2
    drop_path: Half = 0.1


class PaperNetworkSettings(Section):
    kind: Literal[
        "cuberun", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "cnn-bird-1", "cnn-bird-2"
    ]


class DrawSettings(Section):
    kind: Literal["draws"] = "draws"
    balance: Share = 0.6
    focus: Annotated[float, Field(ge=0, le=4)] = 2.0
    other_birds: Half = 0.16
    no_birds: Annotated[float, Field(ge=0, le=0.25)] = 0.06
    synthetic: Annotated[float, Field(ge=0, le=0.2)] = 0.015


class PassSettings(Section):
    kind: Literal["passes"] = "passes"
    least_batches: PositiveInt = 1


class AugmentSettings(Presets):
    presets = {
        "default": {
            "mix": 0.5,
            "background": 0.5,
            "noise": 0.5,
            "shorten": 0.06,
            "echo": 0.25,
            "low_pass": 0.1,
        }
        | {"equalise_db": 4.0, "stretch": 0.12, "pitch": 0.02, "mask": 0.1},
        "martinsson": {"same_class": True, "noise_segments": True, "time_shift": True, "pitch_shift": True},
    }
    # These act on a wave or on its power, which the pieces of the cell filter no longer have.
    on_sound: ClassVar = (
        *("same_class", "noise_segments", "mix", "chorus", "background", "ambience", "noise", "shorten"),
        *("echo", "low_pass", "equalise_db"),
    )

    kind: Literal["default", "martinsson", "none"] = "default"
    same_class: bool = False
    noise_segments: bool = False
    time_shift: bool = False
    pitch_shift: bool = False
    mix: Share = 0.0
    chorus: Share = 0.0
    background: Share = 0.0
    ambience: Share = 0.0
    noise: Share = 0.0
    shorten: Share = 0.0
    echo: Share = 0.0
    low_pass: Share = 0.0
    equalise_db: Annotated[float, Field(ge=0, le=20)] = 0.0
    stretch: Half = 0.0
    pitch: Half = 0.0
    mask: Half = 0.0


class OptimiserSettings(Presets):
    # But for AdamW and SGD, these are the defaults of Keras 1.2.1, which both papers used.
    presets = {
        "adamw": {"learning_rate": 0.002, "weight_decay": 0.02, "warmup": 0.05, "to_zero": True},
        "sgd": {"decay": 1e-6},
        "adadelta": {"learning_rate": 1.0},
        "adagrad": {"learning_rate": 0.01},
        "adamax": {"learning_rate": 0.002},
        "nadam": {"learning_rate": 0.002},
    }

    kind: Literal["adamw", "sgd", "adadelta", "adagrad", "adam", "adamax", "nadam", "rmsprop"] = "adamw"
    learning_rate: PositiveFloat = 0.001
    weight_decay: Share = 0.0
    warmup: Half = 0.0
    to_zero: bool = False
    decay: Share = 0.0
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    nesterov: bool = True


class ScheduleSettings(Section):
    loss: Literal["sigmoid", "softmax"] = "sigmoid"
    epochs: PositiveFloat = 60.0
    least_steps: PositiveInt = 300
    minutes: PositiveFloat | None = None
    batch_size: Annotated[int, Field(ge=2, le=4096)] = 32
    patience: Annotated[int, Field(ge=0)] = 0
    keep: Literal["last", "loss", "accuracy", "micro_ap"] = "last"
    checkpoint_s: NonNegativeFloat = 30.0
    seed: Seed = 0


class TeacherSettings(Section):
    backbones: list[str] = []
    epochs: PositiveFloat = 60.0
    learning_rate: PositiveFloat = 0.002
    share: Share = 0.8
    temperature: Annotated[float, Field(ge=1, le=10)] = 3.0


class ValidationSettings(Presets):
    presets = {kind: vars(rule) for kind, rule in RULES.items()}

    kind: Literal["recordist", "species", "random"] = "recordist"
    share: Half = 0.0
    negative_share: Half = 0.0
    test_share: Annotated[float, Field(ge=0, le=0.4)] = 0.0
    seed: Seed = 0

    def build(self) -> SplitRule:
        return SplitRule(**self.model_dump())


class PredictionSettings(Section):
    pooling: Literal["weighted_log_mean_exp", "mean", "top_variance"] = "weighted_log_mean_exp"
    sharpness: PositiveFloat = 0.7
    pieces: PositiveInt = 6
    elevation: bool = True

    def build(self) -> Pooling:
        if self.pooling == "mean":
            return Mean()
        return TopVariance(self.pieces) if self.pooling == "top_variance" else LogMeanExp(self.sharpness)


class ClaimSettings(Section):
    other_birds: Share = 0.1
    no_birds: Share = 0.02


class PathSettings(Section):
    training: str = ""
    validation: str = ""
    noise: str = ""
    continue_from: str = ""


class ModelSettings(Section):
    name: str = ""
    description: str = ""
    licence: str = ""
    credit: str = ""
    weights: Literal["float16", "float32"] = "float16"
    common_names: dict[str, str] = {}
