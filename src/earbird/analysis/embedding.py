"""A model's embeddings of recordings, and their cache."""

import hashlib
import zipfile
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbird.analysis.method import Method
from earbird.analysis.running import Job, Outcome, Span, run_here
from earbird.analysis.scoring import ScoredUnit, score_units
from earbird.analysis.units import cut_recording
from earbird.audio.blocks import Floats
from earbird.audio.reader import Audio
from earbird.errors import AudioError
from earbird.models.metadata import Metadata
from earbird.models.pooling import Doubles
from earbird.models.runtime import Runtime
from earbird.parallel import each_recording, usable_cores
from earbird.progress import Listener
from earbird.storage import home, write_atomically

# Part of every key: raise it when the same file would give other pieces.
_VERSION = 1

type _Part = tuple[Doubles, Floats, NDArray[Any]]
type Runner = Callable[[Sequence[Span], Job[_Part]], Generator[Outcome[_Part]]]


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
    outcomes = (
        Outcome(each.cut, _digest(each, runtime.metadata)) for each in embed_units(recordings, runtime)
    )
    return (each for _, each in _whole(outcomes, runtime.metadata.rate_hz))


def _digest(scored: ScoredUnit, model: Metadata) -> _Part:
    # Logits are most of the size.
    logits = scored.logits.clip(-1e4, 1e4).astype(np.float16)
    return spans_of(scored, model.rate_hz), finite(scored.embeddings), logits


def _whole(outcomes: Iterable[Outcome[_Part]], rate_hz: int) -> Iterator[tuple[str, Embedded | AudioError]]:
    """Each recording by its name, once its last unit is in."""
    waiting: dict[str, list[_Part]] = defaultdict(list)
    for outcome in outcomes:
        cut, name = outcome.cut, str(outcome.cut.unit.audio)
        if outcome.result and len(outcome.result[0]):
            waiting[name].append(outcome.result)
        if not cut.final:
            continue
        if not (parts := waiting.pop(name, [])) or cut.error:
            yield name, cut.error or AudioError(f"{name}: the model finds no piece in it")
        else:
            spans_s, embeddings, logits = map(np.concatenate, zip(*parts, strict=True))
            yield name, Embedded(spans_s, embeddings, logits, cut.stop / rate_hz, cut.damage)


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
    paths: Sequence[Path], runtime: Runtime, listener: Listener, run: Runner | None = None
) -> Iterator[tuple[str, Embedded] | AudioError]:
    """For each file in order, its fingerprint and its embeddings, or why it cannot be read.

    The network runs only on audio that it has not heard before: here, or wherever `run` sends it.
    """
    cache, about = Cache(runtime), runtime.metadata
    keys = dict(zip(map(str, paths), each_recording(fingerprint, paths), strict=True))
    new = {name: key for name, key in keys.items() if isinstance(key, str) and key not in cache}
    run = run or partial(run_here, runtime=runtime, workers=usable_cores())
    with closing(run(list(map(Span, new)), Job(Method.of(about), _digest))) as outcomes:
        for done, (name, embedded) in enumerate(_whole(outcomes, about.rate_hz), start=1):
            listener.advance("Listening", done / len(new), f"{done} of {len(new)} files")
            if isinstance(embedded, AudioError):
                keys[name] = embedded
            else:
                cache.write(new[name], vars(embedded))
    for key in (keys[str(path)] for path in paths):
        if isinstance(key, AudioError):
            yield key
            continue
        arrays = cache.read(key)
        facts = float(arrays["duration_s"]), str(arrays["damage"])
        yield key, Embedded(arrays["spans_s"], arrays["embeddings"], arrays["logits"], *facts)


def _short(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
