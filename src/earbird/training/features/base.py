"""What all features share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Beyond this, the waves of a convolution would outweigh most networks.
_LONGEST_CONVOLVED = 1024


class Features(nn.Module):
    """Pieces to images in three stages, between which training augments.

    This base passes on pieces that are images already.
    """

    def power(self, pieces: Tensor) -> Tensor:
        """(batch, bands, frames)."""
        return pieces

    def levels(self, power: Tensor) -> Tensor:
        """The logarithms, in the same shape."""
        return power

    def image(self, levels: Tensor) -> Tensor:
        """(batch, channels, rows, columns)."""
        return levels[:, None]

    def forward(self, pieces: Tensor) -> Tensor:
        return self.image(self.levels(self.power(pieces)))


class PowerSpectrum(nn.Module):
    """Samples (batch, length) to squared magnitudes (batch, bins, frames) under a periodic Hann window."""

    window: Tensor
    waves: Tensor | None

    def __init__(self, frame: int, hop: int, bins: slice, *, centred: bool) -> None:
        super().__init__()
        self._hop, self._bins, self._padding = hop, bins, frame // 2 if centred else 0
        self.register_buffer("window", torch.hann_window(frame), persistent=False)
        self.register_buffer("waves", None, persistent=False)

    def make_portable(self) -> None:
        """Compute the transform as a convolution, which every ONNX engine runs fast."""
        if len(self.window) <= _LONGEST_CONVOLVED:
            waves = torch.fft.rfft(torch.diag(self.window.double())).T[self._bins]
            self.waves = torch.cat([waves.real, waves.imag])[:, None].float()

    def forward(self, samples: Tensor) -> Tensor:
        if self._padding:
            samples = F.pad(samples[:, None], (self._padding, self._padding), "reflect")[:, 0]
        if self.waves is not None:
            parts = F.conv1d(samples[:, None], self.waves, stride=self._hop)
            real, imaginary = (parts * parts).split(len(self.waves) // 2, dim=1)
            return torch.add(real, imaginary)
        spectra = torch.fft.rfft(samples.unfold(1, len(self.window), self._hop) * self.window)
        power: Tensor = spectra.real[..., self._bins].square() + spectra.imag[..., self._bins].square()
        return power.transpose(1, 2)
