"""A model as users hold it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.identification import Identification, Tally
from earbird.analysis.scoring import score_recordings
from earbird.audio.arrays import Samples
from earbird.audio.reader import Audio
from earbird.errors import AudioError, UsageError
from earbird.labels import Label, LabelIndex
from earbird.models.installed import find_model
from earbird.models.runtime import Runtime
from earbird.progress import QUIET, Listener
from earbird.storage import StrPath


def load_model(model: StrPath | None = None) -> "Model":
    """Load a model by its name, its file or its training run. The default is `starter`."""
    return Model(Runtime.open(find_model(model)))


class Model:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.metadata = runtime.metadata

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
    ) -> Identification:
        """Rank the species in a file, or in an array with its sample rate.

        `min_conf` replaces the model's thresholds, and `species` narrows the ranking to those names.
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
        [result] = self.identify_all([recording], min_conf=min_conf, species=species)
        if result.status == "failed":
            raise AudioError(result.message)
        return result

    def identify_all(
        self,
        recordings: Iterable[Audio],
        *,
        min_conf: float | None = None,
        species: Sequence[str] | None = None,
        listener: Listener = QUIET,
    ) -> Iterator[Identification]:
        """Identify many files, in order. One that cannot be read is `failed`, and the rest go on."""
        if isinstance(recordings, str | os.PathLike):
            raise UsageError("identify_all takes a list of files; use identify for one")
        if min_conf is not None and not 0 <= min_conf <= 1:
            raise UsageError(f"the least confidence is {min_conf}, but scores run from 0 to 1")
        classes = range(len(self.labels)) if species is None else self._classes(species, listener)
        thresholds = self.metadata.thresholds if min_conf is None else [min_conf] * len(self.labels)
        return self._identifications(list(recordings), thresholds, classes, listener)

    def _identifications(
        self,
        recordings: Sequence[Audio],
        thresholds: Sequence[float],
        classes: Sequence[int],
        listener: Listener,
    ) -> Iterator[Identification]:
        limits = np.asarray(thresholds, np.float64)
        tally, done = Tally(self.metadata, limits), 0
        for scored in score_recordings(recordings, self._runtime):
            cut, file = scored.cut, str(scored.cut.unit.audio)
            if cut.error:
                yield Identification(file, self.name, "failed", str(cut.error))
            else:
                tally.add(scored)
                if not cut.final:
                    listener.advance(
                        "Listening", done / len(recordings), f"at {tally.duration_s / 60:.0f} min"
                    )
                    continue
                message = cut.damage and f"{file}: {cut.damage}"
                ranking = tally.ranking(classes)
                yield Identification(
                    file, self.name, "partial" if message else "ok", message, tally.duration_s, ranking
                )
            tally, done = Tally(self.metadata, limits), done + 1
            listener.advance("Listening", done / len(recordings), f"{done} of {len(recordings)} files")

    def _classes(self, names: Sequence[str], listener: Listener) -> list[int]:
        names = [names] if isinstance(names, str) else names
        index = LabelIndex(self.labels)
        if not (classes := index.find_all(names)):
            raise UsageError(
                f"{self.name} knows none of the listed species. `earbird models info` shows its own"
            )
        if unknown := [name for name in names if index.find(name) is None]:
            listener.notice(f"{self.name} does not know these listed species: {', '.join(unknown)}")
        return classes
