"""How far a scan is, in hours of audio, without opening every file first."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from earbird.audio.decoding import stated_duration_s
from earbird.progress import Listener
from earbird.survey.planning import size_of
from earbird.survey.store import FileState


class Gauge:
    """Files of one suffix are taken to have the seconds per byte of those that are known."""

    def __init__(self, files: Sequence[FileState], *, rate_hz: int, listener: Listener) -> None:
        self._rate_hz, self._listener = rate_hz, listener
        self._started = time.monotonic()
        self._bytes_left: Counter[str] = Counter()
        self._known_bytes: Counter[str] = Counter()
        self._known_s: dict[str, float] = defaultdict(float)
        self._finished_s, self._resumed_s = 0.0, sum(each.stop for each in files) / rate_hz
        self.heard_s = 0.0
        for file in files:
            self._bytes_left[suffix := _suffix(file)] += size_of(file)
            if not self._known_s[suffix]:
                self._learn(file, stated_duration_s(Path(file.path)))

    def add(self, file: FileState, samples: int, *, final: bool) -> None:
        self.heard_s += samples / self._rate_hz
        if final:
            self._bytes_left[_suffix(file)] -= size_of(file)
            self._finished_s += file.stop / self._rate_hz
            self._learn(file, file.stop / self._rate_hz)
        left = ((size, suffix) for suffix, size in self._bytes_left.items() if self._known_bytes[suffix])
        left_s = sum(size * self._known_s[suffix] / self._known_bytes[suffix] for size, suffix in left)
        total_s = max(self._finished_s + left_s - self._resumed_s, self.heard_s, 1e-9)
        speed = self.heard_s / max(time.monotonic() - self._started, 1e-3)
        detail = f"{self.heard_s / 3600:.2f} of {total_s / 3600:.2f} h, {speed:.0f} times real time"
        self._listener.advance("Scanning", self.heard_s / total_s, detail)

    def _learn(self, file: FileState, seconds: float) -> None:
        if seconds:
            self._known_s[_suffix(file)] += seconds
            self._known_bytes[_suffix(file)] += size_of(file)


def _suffix(file: FileState) -> str:
    return file.path.rpartition(".")[2].lower()[-4:]
