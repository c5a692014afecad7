"""Recipes: every setting of a training, and which parts fit together."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import tomli_w
from pydantic import Field, ValidationError, model_validator

from earbird.training import settings
from earbird.training.features.martinsson import MFCC_FRAME
from earbird.training.settings import CellSettings, MelSettings, SignalSettings, WindowSettings

type Sections = Mapping[str, Any]

_BY_KIND = Field(discriminator="kind")
_LEAST_FRAMES = 16
# A teacher hears the same pieces, and has the same outputs.
_TEACHERS_OWN = ("features", "network", "sampling", "augment", "optimiser", "schedule")
_LAST_STAGE = {"pcen", "position"}


def layered(base: Sections, own: Sections) -> Sections:
    """A section that names another kind than its base's starts from that kind's defaults."""
    sections = {**base, **own}
    for name in base.keys() & own.keys():
        under, over = base[name], own[name]
        if isinstance(under, dict) and isinstance(over, dict):
            same_kind = over.get("kind", under.get("kind")) == under.get("kind")
            sections[name] = under | over if same_kind else over
    return sections


def explained(error: ValidationError) -> str:
    lines = []
    for each in error.errors():
        # Between a section and its setting, pydantic names the kind.
        where = ".".join(map(str, each["loc"][::2] if len(each["loc"]) == 3 else each["loc"]))
        problem = "no such setting" if each["type"] == "extra_forbidden" else each["msg"]
        lines.append(f"{where}: {problem}".removeprefix(": ").replace("Value error, ", ""))
    return "; ".join(lines)


class Recipe(settings.Section):
    """The defaults here are the recipe `default`."""

    cutter: Annotated[WindowSettings | SignalSettings | CellSettings, _BY_KIND] = WindowSettings()
    features: Annotated[
        MelSettings | settings.SpectrogramSettings | settings.MfccSettings | settings.CellImageSettings,
        _BY_KIND,
    ] = MelSettings()
    network: Annotated[settings.TimmSettings | settings.PaperNetworkSettings, _BY_KIND] = (
        settings.TimmSettings()
    )
    sampling: Annotated[settings.DrawSettings | settings.PassSettings, _BY_KIND] = settings.DrawSettings()
    augment: settings.AugmentSettings = settings.AugmentSettings()
    optimiser: settings.OptimiserSettings = settings.OptimiserSettings()
    schedule: settings.ScheduleSettings = settings.ScheduleSettings()
    teachers: settings.TeacherSettings = settings.TeacherSettings()
    validation: settings.ValidationSettings = settings.ValidationSettings()
    prediction: settings.PredictionSettings = settings.PredictionSettings()
    claims: settings.ClaimSettings = settings.ClaimSettings()
    paths: settings.PathSettings = settings.PathSettings()
    model: settings.ModelSettings = settings.ModelSettings()

    @model_validator(mode="after")
    def _parts_fit_the_cutter(self) -> Self:
        cells, features = self.cutter.kind == "cells", self.features
        if cells != (features.kind == "cells"):
            raise ValueError('the cutter "cells" makes its own features: give both that kind, or neither')
        if cells and (used := [name for name in self.augment.on_sound if getattr(self.augment, name)]):
            raise ValueError(
                f'the cutter "cells" gives images, and augment.{used[0]} needs sound. Start from '
                'augment.kind = "none"; time_shift, pitch_shift, stretch, pitch and mask can be added'
            )
        length = self.cutter.build().shape[0]
        if isinstance(features, MelSettings):
            if not features.low_hz < features.high_hz <= self.cutter.rate_hz / 2:
                raise ValueError(
                    "features.high_hz must lie above low_hz, and at most at half of cutter.rate_hz"
                )
            if length < features.frame_samples + (_LEAST_FRAMES - 1) * features.hop_samples:
                raise ValueError(f"cutter.window_s must hold at least {_LEAST_FRAMES} frames of the features")
        elif not cells and length < MFCC_FRAME:
            raise ValueError(f"cutter.window_s must hold at least {MFCC_FRAME} samples")
        return self

    @model_validator(mode="after")
    def _teachers_fit(self) -> Self:
        for name in (name for each in self.teachers.variants for name in each if name not in _TEACHERS_OWN):
            raise ValueError(f"teachers.variants can change {', '.join(_TEACHERS_OWN)}, but not {name}")
        try:
            teachers = self.of_teachers()
        except ValidationError as error:
            raise ValueError(f"a teacher's {explained(error)}") from None
        spectrogram = self.features.model_dump(exclude=_LAST_STAGE)
        if any(each.features.model_dump(exclude=_LAST_STAGE) != spectrogram for each in teachers):
            raise ValueError("a teacher's features can differ only in pcen and position")
        first = [(each.features, each.network) for each in teachers[:1]]
        if self.teachers.start_from_first and first != [(self.features, self.network)]:
            raise ValueError(
                "teachers.start_from_first needs a first teacher of this network and these features"
            )
        return self

    @property
    def crops_freely(self) -> bool:
        """Whether training crops anywhere in a recording. Otherwise it takes the cutter's own pieces."""
        return self.cutter.kind == "windows" and self.sampling.kind == "draws" and not self.paths.training

    def of_teachers(self) -> list[Recipe]:
        """Each differs in its seed, in how long and fast it learns, and by its backbone or variant."""
        own, minutes = self.teachers, self.schedule.minutes
        variants = [*({"network": {"kind": "timm", "backbone": e}} for e in own.backbones), *own.variants]
        shared = {
            "optimiser": {"learning_rate": own.learning_rate},
            "paths": {"continue_from": ""},
            "schedule": {
                "epochs": own.epochs,
                "keep": "last",
                "minutes": minutes and minutes / (len(variants) + 2),
            },
        }
        base = layered(self.model_dump(exclude={"teachers"}), shared)
        return [
            Recipe.model_validate(layered(layered(base, {"schedule": {"seed": seed % 2**32}}), variant))
            for seed, variant in enumerate(variants, start=self.schedule.seed + 1)
        ]

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))

    def learning_settings(self) -> dict[str, Any]:
        """By dotted name, the settings that shape the weights. The others may change during a run."""
        free: dict[str, Any] = dict.fromkeys(("prediction", "claims", "paths", "model"), True)
        sections = self.model_dump(exclude=free | {"schedule": {"checkpoint_s"}, "cutter": {"hop_s"}})
        return {
            f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()
        }
