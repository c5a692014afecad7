"""A model's embeddings of recordings, and their cache."""

import hashlib
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.method import Method
from earbird.analysis.scoring import ScoredUnit, score_units
from earbird.analysis.units import cut_recording
from earbird.audio.blocks import Floats
from earbird.audio.reader import Audio
from earbird.errors import AudioError
from earbird.models.pooling import Doubles
from earbird.models.runtime import Runtime
from earbird.parallel import each_recording, usable_cores
from earbird.progress import Listener
from earbird.storage import home, write_atomically

# Part of every key: raise it when the same file would give other pieces.
_VERSION = 1


@dataclass(frozen=True)
class Embedded:
    """One recording: each piece's (start, end) in `spans_s`, its embedding, and its logits to float16's
    precision. `damage` says what could not be read."""

    spans_s: Doubles
    embeddings: Floats
    logits: NDArray[Any]
    duration_s: float
    damage: str


def embed_units(recordings: Iterable[Audio], runtime: Runtime) -> Iterator[ScoredUnit]:
    """The units of all recordings in order, cut as `identify` cuts them."""
    method = Method.of(runtime.metadata)
    cuts = (cut for audio in recordings for cut in cut_recording(audio, method))
    with closing(score_units(cuts, runtime, method, workers=usable_cores())) as units:
        yield from units


def embed_recordings(recordings: Iterable[Audio], runtime: Runtime) -> Iterator[Embedded | AudioError]:
    """Each recording in order, or why it cannot be read."""
    parts, rate_hz = [], runtime.metadata.rate_hz
    for scored in embed_units(recordings, runtime):
        if (cut := scored.cut).pieces:
            # Logits are most of the size.
            logits = scored.logits.clip(-1e4, 1e4).astype(np.float16)
            parts.append((spans_of(scored, rate_hz), finite(scored.embeddings), logits))
        if not cut.final:
            continue
        if cut.error or not parts:
            yield cut.error or AudioError(f"{cut.unit.audio}: the model finds no piece in it")
        else:
            spans_s, embeddings, logits = map(np.concatenate, zip(*parts, strict=True))
            yield Embedded(spans_s, embeddings, logits, cut.stop / rate_hz, cut.damage)
        parts = []


def spans_of(scored: ScoredUnit, rate_hz: int) -> Doubles:
    """The (start, end) in seconds of each piece. One that is spliced spans all that it came from."""
    ends = [(piece.intervals[0][0], piece.intervals[-1][1]) for piece in scored.cut.pieces]
    return np.reshape(ends, (-1, 2)).astype(np.float64) / rate_hz


def finite(embeddings: Floats) -> Floats:
    """Some published models answer digital silence with NaN."""
    return np.nan_to_num(embeddings, posinf=0, neginf=0)


def fingerprint(path: Path) -> str:
    """The hash of a file's bytes, so that the cache follows a file that moves, and no other."""
    try:
        if path.exists() and not path.is_file():
            raise AudioError(f"{path}: not a regular file")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise AudioError(f"{path}: {error.strerror}") from None


class Cache:
    """Arrays that one model made, each set under a key that names its input."""

    def __init__(self, runtime: Runtime) -> None:
        about = runtime.metadata
        settings = f"{_VERSION} {about.identity} {runtime.precision}"
        self._folder = home("cache") / "embeddings" / _short(settings)

    def __contains__(self, key: str) -> bool:
        return zipfile.is_zipfile(self._path(key))

    def read(self, key: str) -> dict[str, NDArray[Any]]:
        with np.load(self._path(key)) as arrays:
            return dict(arrays)

    def write(self, key: str, arrays: Mapping[str, Any]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with write_atomically(self._path(key)) as file:
            np.savez(file, **arrays)

    def _path(self, key: str) -> Path:
        return self._folder / f"{_short(key)}.npz"


def cached_embeddings(
    paths: Sequence[Path], runtime: Runtime, listener: Listener
) -> Iterator[tuple[str, Embedded] | AudioError]:
    """For each file in order, its fingerprint and its embeddings, or why it cannot be read.

    The network runs only on audio that it has not heard before.
    """
    cache, keys = Cache(runtime), list(each_recording(fingerprint, paths))
    new = {at for at, key in enumerate(keys) if isinstance(key, str) and key not in cache}
    made = embed_recordings((paths[at] for at in sorted(new)), runtime)
    for at, key in enumerate(keys):
        listener.advance("Listening", at / len(paths), f"{at} of {len(paths)} files")
        if isinstance(key, AudioError):
            yield key
        elif at not in new:
            arrays = cache.read(key)
            facts = float(arrays["duration_s"]), str(arrays["damage"])
            yield key, Embedded(arrays["spans_s"], arrays["embeddings"], arrays["logits"], *facts)
        elif isinstance(embedded := next(made), AudioError):
            yield embedded
        else:
            cache.write(key, vars(embedded))
            yield key, embedded


def _short(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
