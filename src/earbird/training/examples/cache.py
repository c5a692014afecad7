"""Decoded audio on disk, so that training reads only the crops that it draws."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from earbird.audio.blocks import Floats
from earbird.audio.reader import Reader
from earbird.errors import AudioError
from earbird.storage import home, write_atomically, write_text
from earbird.training.examples.song import song_activity, step_samples

# Part of every key: raise it when the decoded samples or the song activity change.
_VERSION = 1
_STEPS_A_CHUNK = 600
_LARGEST = np.finfo(np.float16).max


@dataclass(frozen=True)
class CachedAudio:
    """A file of float16 values: `length` samples, then the song activity of each `step` samples."""

    path: Path
    length: int
    step: int
    damage: str

    def samples(self, start: int, stop: int) -> Floats:
        return self._values(start, min(stop, self.length))

    def activity(self, first_step: int, stop_step: int) -> Floats:
        return self._values(self.length + first_step, self.length + stop_step)

    def _values(self, start: int, stop: int) -> Floats:
        # Read, not mapped: mapped pages would count as this process's memory.
        with self.path.open("rb", buffering=0) as file:
            file.seek(2 * start)
            return np.frombuffer(file.read(2 * (stop - start)), np.float16).astype(np.float32)


def cache_file(paths: Sequence[Path], settings: Sequence[object], *, suffix: str) -> Path:
    """Where the cache keeps what these settings make of the files as they are now."""
    key = [*settings]
    for path in paths:
        try:
            status = path.stat()
        except OSError as error:
            raise AudioError(f"{path}: {error.strerror}") from None
        key += [str(path), status.st_size, status.st_mtime_ns]
    (folder := home("cache") / "audio").mkdir(parents=True, exist_ok=True)
    return folder / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}{suffix}"


def cache_audio(path: Path, *, rate_hz: int) -> CachedAudio:
    """Decode a recording unless that was done for the file as it is now."""
    values = cache_file([path], [_VERSION, rate_hz], suffix=".f16")
    facts = values.with_suffix(".json")
    if not (facts.exists() and values.exists()):
        length, damage = _decode(path, values, rate_hz)
        write_text(facts, json.dumps({"length": length, "damage": damage}))
    return CachedAudio(values, step=step_samples(rate_hz), **json.loads(facts.read_bytes()))


def _decode(path: Path, values: Path, rate_hz: int) -> tuple[int, str]:
    chunk, length, activity = _STEPS_A_CHUNK * step_samples(rate_hz), 0, []
    with Reader(path, rate_hz=rate_hz) as reader, write_atomically(values) as file:
        for start in count(0, chunk):
            if len(samples := reader.read(start, start + chunk)):
                file.write(samples.clip(-_LARGEST, _LARGEST).astype(np.float16).data)
                activity.append(song_activity(samples, rate_hz=rate_hz))
                length += len(samples)
            if len(samples) < chunk:
                break
        if not length:
            raise AudioError(f"{path}: it holds no audio")
        file.write(np.concatenate(activity).clip(0, _LARGEST).astype(np.float16).data)
        return length, reader.damage
