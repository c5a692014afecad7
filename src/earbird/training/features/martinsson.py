"""Martinsson's (2017) features: the spectrogram, and MFCCs with or without deltas."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from earbird.cutters import median_clipping
from earbird.training.features.base import Features, PowerSpectrum
from earbird.training.features.mel import triangles
from earbird.training.settings import MfccSettings, SpectrogramSettings

_LEAST_POWER = 1e-10
# The defaults of librosa 0.4.3, which the thesis used.
MFCC_FRAME, _HOP, _BANDS, _RANGE_DB = 2048, 512, 128, 80
_DELTA_WIDTHS = (3, 11, 19)


class Spectrogram(Features):
    def __init__(self, settings: SpectrogramSettings) -> None:
        super().__init__()
        self._size = (settings.rows, settings.columns)
        self.spectrum = PowerSpectrum(
            median_clipping.FRAME, median_clipping.HOP, median_clipping.BINS, centred=True
        )

    def power(self, pieces: Tensor) -> Tensor:
        return self.spectrum.forward(pieces)

    def levels(self, power: Tensor) -> Tensor:
        return power.clamp(min=_LEAST_POWER).log()

    def image(self, levels: Tensor) -> Tensor:
        return _resized(_scaled(levels[:, None]), self._size)


class Mfcc(Features):
    filters: Tensor
    cosines: Tensor
    slopes: Tensor | None

    def __init__(self, settings: MfccSettings, *, rate_hz: int) -> None:
        super().__init__()
        self._size = (settings.rows, settings.columns)
        self.spectrum = PowerSpectrum(MFCC_FRAME, _HOP, slice(None), centred=True)
        edges_hz = _slaney_edges(rate_hz / 2)
        filters = (
            triangles(edges_hz, frame=MFCC_FRAME, rate_hz=rate_hz)
            * 2
            / (edges_hz[2:] - edges_hz[:-2])[:, None]
        )
        slopes = np.array([_slopes(width, settings.columns) for width in _DELTA_WIDTHS])
        self.register_buffer("filters", torch.from_numpy(filters).float(), persistent=False)
        self.register_buffer("cosines", torch.from_numpy(_cosines(settings.rows)).float(), persistent=False)
        deltas = torch.from_numpy(slopes).float() if settings.kind == "mfcc_delta" else None
        self.register_buffer("slopes", deltas, persistent=False)

    def power(self, pieces: Tensor) -> Tensor:
        return torch.matmul(self.filters, self.spectrum(pieces))

    def levels(self, power: Tensor) -> Tensor:
        levels_db = power.clamp(min=_LEAST_POWER).log() * (10 / math.log(10))
        return torch.maximum(levels_db, levels_db.amax(dim=(1, 2), keepdim=True) - _RANGE_DB)

    def image(self, levels: Tensor) -> Tensor:
        image = _resized((self.cosines @ levels)[:, None], self._size)
        if self.slopes is not None:
            image = torch.cat([image, image @ self.slopes], dim=1)
        return _scaled(image)


def _resized(image: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(image, size, mode="bilinear", align_corners=False)


def _scaled(image: Tensor) -> Tensor:
    """Each channel from 0 to 1. One that is constant but for rounding becomes zeros."""
    image = image - image.amin(dim=(2, 3), keepdim=True)
    span = image.amax(dim=(2, 3), keepdim=True)
    return image * ((span > 1e-2) / span.clamp(min=1e-2))


def _slaney_edges(top_hz: float) -> NDArray[np.float64]:
    """Even on a scale that is linear up to 15 mels at 1 kHz, and logarithmic above."""
    step = math.log(6.4) / 27
    mels = np.linspace(0, 15 + math.log(top_hz / 1000) / step, _BANDS + 2)
    return np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))


def _cosines(count: int) -> NDArray[np.float64]:
    """The first rows of the orthonormal DCT-II."""
    rows = np.cos(np.pi / _BANDS * np.outer(range(count), np.arange(_BANDS) + 0.5))
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def _slopes(width: int, columns: int) -> NDArray[np.float64]:
    """The matrix that takes a row to its delta along time. The first and last frame repeat."""
    steps, frames = np.arange(width) - width // 2, np.arange(columns)[:, None]
    matrix = np.zeros((columns, columns))
    np.add.at(matrix, ((frames + steps).clip(0, columns - 1), frames), steps / np.square(steps).sum())
    return matrix
