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
    logits: Floats
    duration_s: float
    damage: str


def embed_units(recordings: Iterable[Audio], runtime: Runtime) -> Iterator[ScoredUnit]:
    """The units of all recordings in order, cut as `identify` cuts them."""
    method = Method.of(runtime.metadata)
    cuts = (cut for audio in recordings for cut in cut_recording(audio, method))
    with closing(score_units(cuts, runtime, method, workers=usable_cores())) as units:
        yield from units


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
    units = embed_units((paths[at] for at in sorted(new)), runtime)
    for at, key in enumerate(keys):
        listener.advance("Listening", at / len(paths), f"{at} of {len(paths)} files")
        if isinstance(key, AudioError):
            yield key
            continue
        arrays = _next_recording(units, runtime.metadata.rate_hz) if at in new else cache.read(key)
        if isinstance(arrays, AudioError):
            yield arrays
            continue
        if at in new:
            cache.write(key, arrays)
        spans_s, embeddings, logits = arrays["spans_s"], arrays["embeddings"], arrays["logits"]
        facts = float(arrays["duration_s"]), str(arrays["damage"])
        yield key, Embedded(spans_s, embeddings, logits.astype(np.float32), *facts)


def halved(logits: Floats) -> NDArray[np.float16]:
    """Logits as the cache keeps them. They are most of its size."""
    return logits.clip(-1e4, 1e4).astype(np.float16)


def _next_recording(units: Iterator[ScoredUnit], rate_hz: int) -> dict[str, Any] | AudioError:
    parts = []
    for scored in units:
        if scored.cut.error:
            return scored.cut.error
        if scored.cut.pieces:
            parts.append((spans_of(scored, rate_hz), finite(scored.embeddings), halved(scored.logits)))
        if scored.cut.final:
            break
    if not parts:
        return AudioError(f"{scored.cut.unit.audio}: the model finds no piece in it")
    arrays = map(np.concatenate, zip(*parts, strict=True))
    facts = {"duration_s": scored.cut.stop / rate_hz, "damage": scored.cut.damage}
    return dict(zip(("spans_s", "embeddings", "logits"), arrays, strict=True)) | facts


def _short(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
