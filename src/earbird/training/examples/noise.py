"""Synthetic sounds that are no bird: hiss, rumble, hum and silence."""

import numpy as np

from earbird.audio.blocks import Floats
from earbird.training.examples.stock import Crop

_COLOURS, _HUMS = 8, 64
_WINDOWS_A_COLOUR = 4


class Noise:
    """All of them end to end. They are made once: new noise would cost more than the rest of a batch."""

    def __init__(self, window: int, *, rate_hz: int, rng: np.random.Generator) -> None:
        self._window, self._colour = window, _WINDOWS_A_COLOUR * window
        spectra = np.fft.rfft(rng.normal(size=(_COLOURS, self._colour)))
        hertz = np.fft.rfftfreq(self._colour, 1 / rate_hz)
        colours = np.fft.irfft(spectra * np.maximum(hertz, 125) ** -np.linspace(0, 1, _COLOURS)[:, None])
        hums = [np.resize(_hum_cycle(rate_hz, rng), window) for _ in range(_HUMS)]
        parts = [*(colours / colours.std(axis=1, keepdims=True)), *hums, np.zeros(window)]
        self._samples: Floats = np.concatenate(parts, dtype=np.float32)
        self.length = len(self._samples)

    def samples(self, start: int, stop: int) -> Floats:
        return self._samples[start:stop]

    def coloured(self, rng: np.random.Generator) -> Crop:
        """Noise between white and brown."""
        start = rng.integers(_COLOURS) * self._colour + rng.integers(self._colour - self._window)
        return Crop(self, int(start), self._window)

    def without_birds(self, rng: np.random.Generator) -> Crop:
        """What a recorder holds when nothing sings: noise, mains hum, or zeros from a dead microphone."""
        if (choice := rng.random()) < 0.45:
            return self.coloured(rng)
        from_end = 1 if choice < 0.6 else 2 + int(rng.integers(_HUMS))
        return Crop(self, self.length - from_end * self._window, self._window)


def _hum_cycle(rate_hz: int, rng: np.random.Generator) -> Floats:
    period = round(rate_hz / rng.choice([50, 60, 100, 120]))
    harmonics = np.arange(1, rng.integers(2, 40))[:, None]
    waves = np.sin(2 * np.pi * harmonics * np.arange(period) / period)
    return np.asarray((waves * rng.random(harmonics.shape) / harmonics).sum(axis=0), np.float32)
