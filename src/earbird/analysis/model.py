"""A model as users hold it."""

import datetime as dt
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import repeat, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.identification import Identification, Verdict, rank_species
from earbird.analysis.method import Method
from earbird.analysis.tally import Tally, tally_recordings
from earbird.analysis.whereabouts import Where, Whereabouts, settle
from earbird.audio.arrays import Samples
from earbird.audio.reader import Audio
from earbird.audio.recorders import read_circumstances
from earbird.circumstances import UNKNOWN, Circumstances
from earbird.errors import AudioError, UsageError
from earbird.labels import Classes, Label
from earbird.models.bfloat16 import open_fast
from earbird.models.installed import find_model
from earbird.models.metadata import RANGE_KEY
from earbird.models.pooling import Doubles, logit, sigmoid
from earbird.models.runtime import Runtime
from earbird.priors.elevation import fuse_elevation
from earbird.priors.likely import Likely, likely_species
from earbird.priors.prior import CLEAR, Prior, is_unusual, weigh
from earbird.priors.ranges import Ranges
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath

if TYPE_CHECKING:
    from earbird.analysis.embedding_table import Embeddings


class Listening(Where, total=False):
    # In place of the model's thresholds.
    min_conf: float | None
    # Rank only these.
    species: Sequence[str] | None
    # Rank only this many of the best, and all that are claimed.
    top: int | None
    # The model's own scores: channels averaged, and no gate, context or prior.
    raw: bool
    # From 1. By default all are mixed.
    channel: int | None


def load_model(
    model: StrPath | None = None,
    *,
    language: str | None = None,
    fast: bool = False,
    device: str = "auto",
    listener: Listener = QUIET,
) -> Model:
    """Load a model by its name, its file or its training run, with common names in `language`.

    The default is the one chosen, else BirdNET if it is installed, else `starter`. `fast` allows bfloat16.
    """
    path = find_model(model)
    return Model(open_fast(path, listener, device) if fast else Runtime.open(path, device), language, path)


def check_min_conf(min_conf: float | None) -> None:
    if min_conf is not None and not 0 <= min_conf <= 1:
        raise UsageError(f"the least confidence is {min_conf}, but scores run from 0 to 1")


class Model:
    def __init__(self, runtime: Runtime, language: str | None = None, path: Path | None = None) -> None:
        about = runtime.metadata
        self.runtime, self.path = runtime, path and path.absolute()
        self.classes = Classes(about.name, about.labels, about.thresholds, runtime.names)
        self.metadata = replace(about, labels=self.classes.in_language(language))

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.labels)} species>"

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.metadata.labels

    @property
    def has_ranges(self) -> bool:
        return RANGE_KEY in self.runtime.extras

    @property
    def knows_places(self) -> bool:
        return bool(self.metadata.sightings) or self.has_ranges

    @cached_property
    def prior(self) -> Prior:
        about = self.metadata
        return Prior(
            len(about.labels), about.sightings, about.elevations, lambda: Ranges.among(self.runtime.extras)
        )

    def identify(
        self, audio: StrPath | NDArray[Any], rate_hz: int | None = None, **options: Unpack[Listening]
    ) -> Identification:
        """Rank the species in a file, or in an array with its sample rate.

        Raises AudioError if the recording cannot be read.
        """
        [result] = self.identify_all([_recording(audio, rate_hz)], **options)
        if result.status == "failed":
            raise AudioError(result.message)
        return result

    def identify_all(
        self, recordings: Iterable[Audio], *, listener: Listener = QUIET, **options: Unpack[Listening]
    ) -> Iterator[Identification]:
        """Identify many files, in order. One that cannot be read is `failed`, and the rest go on."""
        if isinstance(recordings, str | os.PathLike):
            raise UsageError("identify_all takes a list of files; use identify for one")
        raw, top, recordings = options.pop("raw", False), options.pop("top", None), list(recordings)
        method = Method.of(self.metadata).listening(raw=raw, channel=options.pop("channel", None))
        classes = self.classes.select(options.pop("species", None), self.labels, listener)
        thresholds = self.thresholds(options.pop("min_conf", None))
        told = Whereabouts(listener, **options)  # type: ignore[misc]
        told.check(each for each in recordings if not isinstance(each, Samples))
        if not raw:
            self.check_use(told.general, listener)
        ahead, known = tee(_circumstances(each, told) for each in recordings)
        least = _reachable(thresholds)
        leasts = (least if raw else least - self.prior.shifts(each).clip(0) for each in ahead)

        def result(tally: Tally, known: Circumstances) -> Identification:
            if tally.status == "failed":
                return Identification(tally.file, self.name, tally.status, tally.message)
            verdict = self._verdict(tally, None if raw else known, thresholds)
            return rank_species(tally, self.metadata, verdict, classes, top=top).made_in(known)

        return map(
            result, tally_recordings(recordings, self.runtime, method, leasts, listener), known, strict=True
        )

    def embed(self, audio: StrPath | NDArray[Any], rate_hz: int | None = None) -> Embeddings:
        """The embedding of each piece of a file, or of an array with its sample rate."""
        from earbird.analysis.embedding_table import embed_recording

        return embed_recording(_recording(audio, rate_hz), self.runtime)

    def likely_species(
        self,
        lat: float,
        lon: float,
        *,
        date: dt.date | str | None = None,
        elevation_m: float | None = None,
        listener: Listener = QUIET,
    ) -> list[Likely]:
        """The species to expect there, the most common first. Without a date, at any time of the year."""
        known = Whereabouts(listener, lat=lat, lon=lon, date=date, elevation_m=elevation_m).general
        if not self.knows_places:
            raise UsageError(f"{self.name} holds no ranges of its species")
        self.check_use(known, listener)
        return likely_species(self.prior, self.labels, known)

    def tally_all(
        self, recordings: Sequence[Audio], listener: Listener = QUIET, *, raw: bool = False
    ) -> Iterator[Tally]:
        """The audio scores of many recordings as arrays, without a ranking."""
        method = Method.of(self.metadata).listening(raw=raw, channel=None)
        never = repeat(np.full(len(self.labels), np.inf))
        return tally_recordings(recordings, self.runtime, method, never, listener)

    def weigh(self, scores: Doubles, audio: Doubles, known: Circumstances) -> Doubles:
        """A recording's scores given when and where it was made. `audio` has them without context."""
        if self.metadata.output == "softmax":
            # The papers' models keep to Martinsson's own fusion of the elevation.
            shifts = self.prior.shifts(replace(known, elevation_m=None))
            joint = scores * np.exp(shifts)
            scores = joint / joint.sum() if shifts.any() and joint.any() else scores
            return fuse_elevation(scores, self.metadata, known.elevation_m) if scores.any() else scores
        before = logit(scores)
        after = weigh(before, logit(audio), self.prior.shifts(known), self._threshold_log_odds)
        # A clear call that is held at its threshold must not round to just under it.
        held = after == self._threshold_log_odds
        return np.where(after == before, scores, np.where(held, self._thresholds, sigmoid(after)))

    def thresholds(self, min_conf: float | None = None) -> Doubles:
        check_min_conf(min_conf)
        return self.metadata.claim_thresholds(min_conf)

    def check_use(self, given: Circumstances, listener: Listener) -> None:
        """Report what the user gave and the model can make nothing of."""
        if given.elevation_m is not None and not self.metadata.elevations:
            listener.notice(
                f"{self.name} holds no elevations of its species, so the elevation moves no score"
            )
        if given.lat is not None and not self.knows_places:
            listener.notice(f"{self.name} holds no ranges of its species, so the place moves no score")

    @cached_property
    def _thresholds(self) -> Doubles:
        return np.array(self.metadata.thresholds, float)

    @cached_property
    def _threshold_log_odds(self) -> Doubles:
        return _reachable(self._thresholds)

    def _verdict(self, tally: Tally, known: Circumstances | None, thresholds: Doubles) -> Verdict:
        """Without circumstances, the model's own."""
        audio = tally.scores()
        if known is None:
            return Verdict(audio, audio >= thresholds, np.zeros(len(audio), bool))
        scores = self.weigh(tally.scores_in_context(), audio, known)
        best = np.where(logit(audio) >= CLEAR, np.maximum(scores, audio), scores)
        return Verdict(
            scores, (best >= thresholds) & (not tally.silent), is_unusual(self.prior.shifts(known))
        )


def _recording(audio: StrPath | NDArray[Any], rate_hz: int | None) -> Audio:
    if not isinstance(audio, str | os.PathLike):
        if rate_hz is None:
            raise UsageError("an array needs its sample rate, such as rate_hz=48000")
        return Samples(np.asarray(audio), rate_hz)
    if rate_hz is not None:
        raise UsageError("rate_hz is for arrays; a file states its own rate")
    return audio


def _reachable(thresholds: Doubles) -> Doubles:
    """As log-odds. A threshold above 1 is one that no score reaches."""
    return logit(np.minimum(thresholds, 1))


def _circumstances(audio: Audio, told: Whereabouts) -> Circumstances:
    if isinstance(audio, Samples):
        return told.general
    return settle(told.of(audio) if told else UNKNOWN, read_circumstances(Path(audio)))
