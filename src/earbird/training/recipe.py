"""Recipes: every setting of a training, and which parts fit together."""

from typing import Annotated, Any, Self

import tomli_w
from pydantic import Field, model_validator

from earbird.training import settings
from earbird.training.features.martinsson import MFCC_FRAME
from earbird.training.settings import CellSettings, MelSettings, SignalSettings, WindowSettings

_BY_KIND = Field(discriminator="kind")
_LEAST_FRAMES = 16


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

    @property
    def crops_freely(self) -> bool:
        """Whether training crops anywhere in a recording. Otherwise it takes the cutter's own pieces."""
        return self.cutter.kind == "windows" and self.sampling.kind == "draws" and not self.paths.training

    def of_teachers(self) -> list[Recipe]:
        """Each teacher differs in its backbone, its seed, and how long and fast it learns."""
        own, minutes = self.teachers, self.schedule.minutes
        network = self.network if self.network.kind == "timm" else settings.TimmSettings()
        shared = {
            "optimiser": self.optimiser.model_copy(update={"learning_rate": own.learning_rate}),
            "teachers": settings.TeacherSettings(),
            "paths": self.paths.model_copy(update={"continue_from": ""}),
        }
        time = {
            "epochs": own.epochs,
            "keep": "last",
            "minutes": minutes and minutes / (len(own.backbones) + 2),
        }
        return [
            self.model_copy(
                update=shared
                | {"network": network.model_copy(update={"backbone": backbone})}
                | {"schedule": self.schedule.model_copy(update=time | {"seed": self.schedule.seed + number})}
            )
            for number, backbone in enumerate(own.backbones, start=1)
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
