"""A model as users hold it."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.identification import Identification, rank_species
from earbird.analysis.tally import Tally, tally_recordings
from earbird.audio.arrays import Samples
from earbird.audio.reader import Audio
from earbird.errors import AudioError, UsageError
from earbird.labels import Classes, Label
from earbird.models.bfloat16 import open_fast
from earbird.models.installed import find_model
from earbird.models.pooling import Doubles
from earbird.models.runtime import Runtime
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath


def load_model(
    model: StrPath | None = None,
    *,
    language: str | None = None,
    fast: bool = False,
    listener: Listener = QUIET,
) -> "Model":
    """Load a model by its name, its file or its training run, with common names in `language`.

    The default is the one chosen, else BirdNET if it is installed, else `starter`. `fast` allows bfloat16.
    """
    path = find_model(model)
    return Model(open_fast(path, listener) if fast else Runtime.open(path), language)


def check_min_conf(min_conf: float | None) -> None:
    if min_conf is not None and not 0 <= min_conf <= 1:
        raise UsageError(f"the least confidence is {min_conf}, but scores run from 0 to 1")


class Model:
    def __init__(self, runtime: Runtime, language: str | None = None) -> None:
        about = runtime.metadata
        self.runtime, self.classes = (
            runtime,
            Classes(about.name, about.labels, about.thresholds, runtime.names),
        )
        self.metadata = replace(about, labels=self.classes.in_language(language))

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.labels)} species>"

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.metadata.labels

    def identify(
        self,
        audio: StrPath | NDArray[Any],
        rate_hz: int | None = None,
        *,
        min_conf: float | None = None,
        species: Sequence[str] | None = None,
        elevation_m: float | None = None,
        raw: bool = False,
    ) -> Identification:
        """Rank the species in a file, or in an array with its sample rate.

        `min_conf` replaces the model's thresholds, and `species` narrows the ranking to those names.
        `elevation_m` weighs each species by where its training recordings were made. `raw` gives the
        model's own scores and claims, without that and even in silence.
        Raises AudioError if the recording cannot be read.
        """
        if isinstance(audio, str | os.PathLike):
            if rate_hz is not None:
                raise UsageError("rate_hz is for arrays; a file states its own rate")
            recording: Audio = audio
        elif rate_hz is None:
            raise UsageError("an array needs its sample rate: identify(samples, rate_hz=48000)")
        else:
            recording = Samples(np.asarray(audio), rate_hz)
        [result] = self.identify_all(
            [recording], min_conf=min_conf, species=species, elevation_m=elevation_m, raw=raw
        )
        if result.status == "failed":
            raise AudioError(result.message)
        return result

    def identify_all(
        self,
        recordings: Iterable[Audio],
        *,
        min_conf: float | None = None,
        species: Sequence[str] | None = None,
        elevation_m: float | None = None,
        raw: bool = False,
        listener: Listener = QUIET,
    ) -> Iterator[Identification]:
        """Identify many files, in order. One that cannot be read is `failed`, and the rest go on."""
        if isinstance(recordings, str | os.PathLike):
            raise UsageError("identify_all takes a list of files; use identify for one")
        self.check_elevation(elevation_m, listener)
        classes = self.classes.select(species, self.labels, listener)
        thresholds, recordings = self.thresholds(min_conf), list(recordings)
        return (
            rank_species(tally, self.metadata, thresholds, classes, elevation_m=elevation_m, raw=raw)
            for tally in tally_recordings(recordings, self.runtime, thresholds, listener)
        )

    def tally_all(self, recordings: Sequence[Audio], listener: Listener = QUIET) -> Iterator[Tally]:
        """The audio scores of many recordings as arrays, without a ranking."""
        return tally_recordings(recordings, self.runtime, self.thresholds(), listener)

    def thresholds(self, min_conf: float | None = None) -> Doubles:
        check_min_conf(min_conf)
        return self.metadata.claim_thresholds(min_conf)

    def check_elevation(self, elevation_m: float | None, listener: Listener) -> None:
        if elevation_m is None:
            return
        if not math.isfinite(elevation_m):
            raise UsageError(f"the elevation is {elevation_m}, which is not a number of metres")
        if not self.metadata.elevations:
            listener.notice(f"{self.name} holds no elevations of its species, so the elevation is not used")
