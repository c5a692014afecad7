"""The mel spectrogram, as a torch module that is exported into the model file."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earbird.audio.blocks import Floats
from earbird.errors import UsageError
from earbird.training.recipe import FeatureSettings


def mel_filters(settings: FeatureSettings, *, rate_hz: int) -> Floats:
    """Triangles (bands, bins) that each sum to 1, evenly spaced in log(f + break_hz).

    A break of 700 Hz gives the usual mel scale. A higher one spends more bands where birds sing.
    """
    shift = settings.break_hz
    edges = (np.geomspace(settings.low_hz + shift, settings.high_hz + shift, settings.bands + 2) - shift)[
        :, None
    ]
    hertz = np.fft.rfftfreq(settings.frame_samples, 1 / rate_hz)
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    filters = np.maximum(np.minimum(rising, falling), 0)
    if not filters.any(axis=1).all():
        raise UsageError(
            "some mel bands would be empty: raise features.frame_samples or lower features.bands"
        )
    normalised: Floats = (filters / filters.sum(axis=1, keepdims=True)).astype(np.float32)
    return normalised


class MelSpectrogram(nn.Module):
    """Samples (batch, window) to power (batch, bands, frames). Level and DC offset are taken out."""

    window: Tensor
    filters: Tensor

    def __init__(self, settings: FeatureSettings, *, rate_hz: int) -> None:
        super().__init__()
        self._hop = settings.hop_samples
        self.register_buffer("window", torch.hann_window(settings.frame_samples), persistent=False)
        self.register_buffer(
            "filters", torch.from_numpy(mel_filters(settings, rate_hz=rate_hz)), persistent=False
        )

    def forward(self, samples: Tensor) -> Tensor:
        samples = samples - samples.mean(dim=1, keepdim=True)
        samples = samples / samples.abs().amax(dim=1, keepdim=True).clamp(min=1e-9)
        return self.filters @ self._power(samples)

    def _power(self, samples: Tensor) -> Tensor:
        spectra = torch.fft.rfft(samples.unfold(1, len(self.window), self._hop) * self.window)
        power: Tensor = spectra.real.square() + spectra.imag.square()
        return power.transpose(1, 2)


class PortableMelSpectrogram(MelSpectrogram):
    """The same, with the transform as a convolution, which every ONNX engine runs fast."""

    basis: Tensor

    def __init__(self, settings: FeatureSettings, *, rate_hz: int) -> None:
        super().__init__(settings, rate_hz=rate_hz)
        used = self.filters.any(dim=0)
        waves = torch.fft.rfft(torch.diag(self.window)).T[used]
        self.filters = self.filters[:, used]
        self.register_buffer("basis", torch.cat([waves.real, waves.imag])[:, None], persistent=False)

    def _power(self, samples: Tensor) -> Tensor:
        parts = F.conv1d(samples[:, None], self.basis, stride=self._hop)
        real, imaginary = (parts * parts).split(len(self.basis) // 2, dim=1)
        return torch.add(real, imaginary)


def compress(power: Tensor, *, range_db: float) -> Tensor:
    """Power (batch, bands, frames) to logarithms, with a floor under each window's peak."""
    return torch.log(power + power.amax(dim=(1, 2), keepdim=True) * 10 ** (-range_db / 10) + 1e-7)


def as_image(levels: Tensor) -> Tensor:
    """Log power to the backbone's three channels, (batch, 3, bands, frames).

    The first has each band's mean taken out, which removes microphone and steady noise. The last
    keeps the spectrum's shape, so that a steady trill does not vanish. The middle is their mean.
    """
    contrast = (levels - levels.mean(dim=2, keepdim=True)) / 2
    shape = (levels - levels.mean(dim=(1, 2), keepdim=True)) / 2.5
    return torch.stack([contrast, (contrast + shape) / 2, shape], dim=1)
