"""What all features share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Beyond this, the waves would outweigh most networks.
_LONGEST_MULTIPLIED = 1024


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
        """Compute the transform as matrix products, which every ONNX engine runs fast."""
        if len(self.window) <= _LONGEST_MULTIPLIED:
            waves = torch.fft.rfft(torch.diag(self.window.double()))[
                1 : len(self.window) // 2 + 1, self._bins
            ]
            if len(self.window) % 2 == 0:
                waves[-1] /= 2  # the middle sample is its own mirror image
            self.waves = torch.stack([waves.real, waves.imag]).float()

    def forward(self, samples: Tensor) -> Tensor:
        if self._padding:
            samples = F.pad(samples[:, None], (self._padding, self._padding), "reflect")[:, 0]
        if self.waves is not None:
            # Cosines are even about a frame's middle and sines odd, so folding it halves the work.
            frames, half = self._frames(samples), self.waves.shape[1]
            first, second = (
                frames[..., 1 : half + 1],
                frames[..., len(self.window) - half : len(self.window)].flip(2),
            )
            real, imaginary = (first + second) @ self.waves[0], (first - second) @ self.waves[1]
            return (real * real + imaginary * imaginary).transpose(1, 2)
        spectra = torch.fft.rfft(samples.unfold(1, len(self.window), self._hop) * self.window)
        power: Tensor = spectra.real[..., self._bins].square() + spectra.imag[..., self._bins].square()
        return power.transpose(1, 2)

    def _frames(self, samples: Tensor) -> Tensor:
        """Frames, lengthened to whole hops. `unfold` would be exported as a slow gather of single samples."""
        count, hops = (
            (samples.shape[1] - len(self.window)) // self._hop + 1,
            -(-len(self.window) // self._hop),
        )
        length = (count + hops - 1) * self._hop
        rows = F.pad(samples, (0, max(length - samples.shape[1], 0)))[:, :length].unflatten(
            1, (-1, self._hop)
        )
        return torch.cat([rows[:, at : at + count] for at in range(hops)], dim=2)
