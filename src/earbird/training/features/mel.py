"""The default recipe's mel spectrogram."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earbird.errors import UsageError
from earbird.training.features.base import Features, PowerSpectrum
from earbird.training.settings import MelSettings

_PCEN_FRAMES = 30


def triangles(edges_hz: NDArray[np.float64], *, frame: int, rate_hz: int) -> NDArray[np.float64]:
    """Filters (edges - 2, bins) that rise from one edge to 1 at the next, and fall to the third."""
    edges, hertz = edges_hz[:, None], np.fft.rfftfreq(frame, 1 / rate_hz)
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    return np.maximum(np.minimum(rising, falling), 0)


class MelSpectrogram(Features):
    """Bands are even in log(f + break_hz). 700 Hz gives the usual mel scale; more favours birds' range."""

    filters: Tensor

    def __init__(self, settings: MelSettings, *, rate_hz: int) -> None:
        super().__init__()
        shift, frame = settings.break_hz, settings.frame_samples
        edges_hz = np.geomspace(settings.low_hz + shift, settings.high_hz + shift, settings.bands + 2) - shift
        filters = triangles(edges_hz, frame=frame, rate_hz=rate_hz)
        if not filters.any(axis=1).all():
            raise UsageError(
                "some mel bands would be empty: raise features.frame_samples or lower features.bands"
            )
        first, *_, last = np.flatnonzero(filters.any(axis=0)).tolist()
        filters = filters[:, first : last + 1] / filters.sum(axis=1, keepdims=True)
        self.spectrum = PowerSpectrum(frame, settings.hop_samples, slice(first, last + 1), centred=False)
        self.register_buffer("filters", torch.from_numpy(filters).float(), persistent=False)
        self._pcen, self._position = settings.pcen, settings.position
        self._floor = 10 ** (-settings.range_db / 10)

    def power(self, pieces: Tensor) -> Tensor:
        """Level and DC offset are taken out."""
        samples = pieces - pieces.mean(dim=1, keepdim=True)
        samples = samples / samples.abs().amax(dim=1, keepdim=True).clamp(min=1e-9)
        return torch.matmul(self.filters, self.spectrum(samples))

    def levels(self, power: Tensor) -> Tensor:
        return torch.log(power + power.amax(dim=(1, 2), keepdim=True) * self._floor + 1e-7)

    def image(self, levels: Tensor) -> Tensor:
        """Three channels, as a pretrained backbone has.

        The first has each band's mean taken out, which removes microphone and steady noise. The last
        keeps the spectrum's shape, so that a steady trill does not vanish. The middle is their mean.
        """
        contrast = _pcen(levels) if self._pcen else (levels - levels.mean(dim=2, keepdim=True)) / 2
        shape = (levels - levels.mean(dim=(1, 2), keepdim=True)) / 2.5
        if self._position:
            ramp = torch.linspace(-1.5, 1.5, levels.shape[1], device=levels.device)[:, None]
            return torch.stack([contrast, contrast / 2 + ramp, shape], dim=1)
        return torch.stack([contrast, (contrast + shape) / 2, shape], dim=1)


def _pcen(levels: Tensor) -> Tensor:
    """Per-channel energy normalisation (Wang and others 2017), by each band's mean on both sides."""
    frames = torch.arange(levels.shape[2], device=levels.device)
    smoother = (-(frames - frames[:, None]).abs() / _PCEN_FRAMES).softmax(dim=0)
    power = levels.exp()
    return 3 * ((power / (power @ smoother) + 2).sqrt() - 1.7)
