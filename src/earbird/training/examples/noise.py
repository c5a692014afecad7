"""Synthetic sounds that are no bird: hiss, rumble, hum and silence."""

import numpy as np

from earbird.audio.blocks import Floats

_COLOURS = 8
_WINDOWS_A_COLOUR = 4


class Noise:
    def __init__(self, length: int, *, rate_hz: int, rng: np.random.Generator) -> None:
        self._length, self._rate_hz = length, rate_hz
        # Made once and cropped: drawing new noise would cost more than the rest of a batch.
        spectra = np.fft.rfft(rng.normal(size=(_COLOURS, _WINDOWS_A_COLOUR * length)))
        hertz = np.fft.rfftfreq(_WINDOWS_A_COLOUR * length, 1 / rate_hz)
        bank = np.fft.irfft(spectra * np.maximum(hertz, 125) ** -np.linspace(0, 1, _COLOURS)[:, None])
        self._bank: Floats = (bank / bank.std(axis=1, keepdims=True)).astype(np.float32)

    def coloured(self, rng: np.random.Generator) -> Floats:
        """Noise between white and brown, with a power of 1."""
        start = rng.integers(self._bank.shape[1] - self._length)
        return self._bank[rng.integers(_COLOURS), start : start + self._length]

    def empty_scene(self, rng: np.random.Generator) -> Floats:
        """What a recorder holds when nothing sings: noise, mains hum, or zeros from a dead microphone."""
        choice = rng.random()
        if choice < 0.15:
            return np.zeros(self._length, np.float32)
        if choice < 0.6:
            return self.coloured(rng)
        period = round(self._rate_hz / rng.choice([50, 60, 100, 120]))
        harmonics = np.arange(1, rng.integers(2, 40))[:, None]
        cycle = (
            np.sin(2 * np.pi * harmonics * np.arange(period) / period)
            * rng.random(harmonics.shape)
            / harmonics
        )
        return np.resize(cycle.sum(axis=0).astype(np.float32), self._length)
