"""Recipes: every setting of a training. The defaults here are the recipe `default`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from earbird.cutters.windows import Windows
from earbird.errors import TableError, UsageError
from earbird.storage import StrPath
from earbird.tables import read_text

Share = Annotated[float, Field(ge=0, le=1)]
Half = Annotated[float, Field(ge=0, le=0.5)]

_BUILT_IN = {name: Path(__file__).with_name("recipes") / f"{name}.toml" for name in ("default", "starter")}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class AudioSettings(Section):
    rate_hz: Annotated[int, Field(ge=4_000, le=384_000)] = 24_000
    window_s: Annotated[float, Field(ge=0.25, le=15)] = 3.0
    hop_s: Annotated[float, Field(ge=0.05)] = 1.5

    @model_validator(mode="after")
    def _leaves_no_gaps(self) -> Self:
        if self.hop_s > self.window_s:
            raise ValueError("hop_s must not be longer than window_s")
        return self

    @property
    def cutter(self) -> Windows:
        return Windows(round(self.window_s * self.rate_hz), round(self.hop_s * self.rate_hz))


class FeatureSettings(Section):
    frame_samples: Annotated[int, Field(ge=32, le=8192)] = 512
    hop_samples: PositiveInt = 280
    bands: Annotated[int, Field(ge=16, le=512)] = 96
    low_hz: Annotated[float, Field(ge=0)] = 150.0
    high_hz: PositiveFloat = 11_000.0
    break_hz: PositiveFloat = 1_500.0
    range_db: Annotated[float, Field(ge=20, le=100)] = 60.0


class NetworkSettings(Section):
    backbone: str = "tf_efficientnetv2_b0.in1k"
    pretrained: bool = True
    last_stage_blocks: PositiveInt = 5
    dropout: Half = 0.2
    drop_path: Half = 0.1


class SamplingSettings(Section):
    balance: Share = 0.6
    other_birds: Half = 0.16
    no_birds: Annotated[float, Field(ge=0, le=0.25)] = 0.06
    synthetic: Annotated[float, Field(ge=0, le=0.2)] = 0.015


class AugmentSettings(Section):
    mix: Share = 0.5
    background: Share = 0.5
    noise: Share = 0.5
    shorten: Share = 0.06
    echo: Share = 0.25
    low_pass: Share = 0.1
    equalise_db: Annotated[float, Field(ge=0, le=20)] = 4.0
    stretch: Half = 0.12
    pitch: Half = 0.02
    mask: Half = 0.1


class ScheduleSettings(Section):
    epochs: PositiveFloat = 60.0
    least_steps: PositiveInt = 300
    minutes: PositiveFloat | None = None
    batch_size: Annotated[int, Field(ge=2, le=4096)] = 32
    learning_rate: PositiveFloat = 0.002
    weight_decay: Share = 0.02
    warmup: Half = 0.05
    checkpoint_s: Annotated[float, Field(ge=0)] = 30.0
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


class ValidationSettings(Section):
    share: Half = 0.15
    negative_share: Half = 0.25


class ClaimSettings(Section):
    sharpness: PositiveFloat = 0.7
    other_birds: Share = 0.1
    no_birds: Share = 0.02


class ModelSettings(Section):
    name: str = ""
    description: str = ""
    licence: str = ""
    credit: str = ""
    weights: Literal["float16", "float32"] = "float16"
    common_names: dict[str, str] = {}


class Recipe(Section):
    audio: AudioSettings = AudioSettings()
    features: FeatureSettings = FeatureSettings()
    network: NetworkSettings = NetworkSettings()
    sampling: SamplingSettings = SamplingSettings()
    augment: AugmentSettings = AugmentSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    validation: ValidationSettings = ValidationSettings()
    claims: ClaimSettings = ClaimSettings()
    model: ModelSettings = ModelSettings()

    @model_validator(mode="after")
    def _features_fit_the_audio(self) -> Self:
        features = self.features
        if not features.low_hz < features.high_hz <= self.audio.rate_hz / 2:
            raise ValueError("features.high_hz must lie above low_hz, and at most at half of audio.rate_hz")
        if self.audio.cutter.length < features.frame_samples + 15 * features.hop_samples:
            raise ValueError("audio.window_s must hold at least 16 frames of the features")
        return self

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))

    def learning_settings(self) -> dict[str, Any]:
        """By dotted name, the settings that shape the weights. The others may change during a run."""
        sections = self.model_dump(
            exclude={"claims": True, "model": True, "schedule": {"checkpoint_s"}, "audio": {"hop_s"}}
        )
        return {
            f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()
        }


def load_recipe(recipe: StrPath, *, minutes: float | None = None) -> Recipe:
    """A built-in recipe or a TOML file. What it leaves out has its default."""
    path = _BUILT_IN.get(str(recipe), Path(recipe))
    if not path.is_file():
        raise UsageError(f"{recipe}: no such recipe. Give a TOML file, or one of: {', '.join(_BUILT_IN)}")
    try:
        settings = tomllib.loads(read_text(path))
        if minutes is not None:
            settings["schedule"] = Recipe.model_validate(settings).schedule.model_dump() | {
                "minutes": minutes
            }
        return Recipe.model_validate(settings)
    except TableError as error:
        raise UsageError(str(error)) from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{recipe}: not valid TOML: {error}") from None
    except ValidationError as error:
        problems = (
            ("no such setting" if each["type"] == "extra_forbidden" else each["msg"], each["loc"])
            for each in error.errors()
        )
        lines = [f"{'.'.join(map(str, where)) or 'settings'}: {problem}" for problem, where in problems]
        raise UsageError(f"recipe {recipe}: " + "; ".join(lines)) from None
