"""Random changes to spectrograms that stand for other places, microphones and singers."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from earbird.training.features.base import Features
from earbird.training.settings import AugmentSettings


def colour(power: Tensor, settings: AugmentSettings) -> Tensor:
    """Equalise, low-pass and add echo to power of shape (batch, bands, frames)."""
    batch, bands, frames = power.shape
    device = power.device
    knots_db = torch.randn(batch, 1, 6, device=device) * settings.equalise_db
    gain_db = F.interpolate(knots_db, bands, mode="linear", align_corners=True).transpose(1, 2)
    # Files of a low rate or bit rate have nothing above some frequency.
    cutoff, chosen = torch.rand(2, batch, 1, 1, device=device)
    above = torch.arange(bands, device=device)[:, None] - bands * (0.7 + 0.3 * cutoff)
    gain_db = gain_db - (15 * above).clamp(0, 80) * (chosen < settings.low_pass)
    power = power * torch.exp(gain_db * (math.log(10) / 10))

    # A batch is in random order, so its first examples are as good as any.
    echoing = math.ceil(batch * settings.echo)
    delay = torch.arange(frames, device=device) - torch.arange(frames, device=device)[:, None]
    decay, strength = torch.rand(2, echoing, 1, 1, device=device)
    decay_frames = 1 + 8 * decay
    # The floor keeps the tail from becoming denormal numbers, which are very slow.
    tail = torch.exp((-delay.abs() / decay_frames).clamp(min=-25)) * (delay > 0) * strength / decay_frames
    power[:echoing] += power[:echoing] @ tail
    return power


def warp(levels: Tensor, settings: AugmentSettings) -> Tensor:
    """Stretch time and shift pitch in log power of shape (batch, bands, frames)."""
    batch, bands, frames = levels.shape
    stretch, lift = 2 * torch.rand(2, batch, 1, 1, device=levels.device) - 1
    columns = torch.linspace(-1, 1, frames, device=levels.device) * (1 + stretch * settings.stretch)
    rows = torch.linspace(-1, 1, bands, device=levels.device)[:, None] + 2 * lift * settings.pitch
    grid = torch.stack(torch.broadcast_tensors(columns, rows), dim=3)
    return F.grid_sample(levels[:, None], grid, padding_mode="reflection", align_corners=True)[:, 0]


def mask(image: Tensor, settings: AugmentSettings) -> Tensor:
    """Blank one run of bands and one of frames in (batch, channels, bands, frames)."""

    def kept(size: int) -> Tensor:
        start, width = torch.rand(2, len(image), 1, device=image.device)
        place = torch.arange(size, device=image.device) / size
        return torch.logical_or(place < start, place >= start + width * settings.mask)

    return image * (kept(image.shape[2])[:, None, :, None] & kept(image.shape[3])[:, None, None, :])


def shift(image: Tensor, settings: AugmentSettings) -> Tensor:
    """Martinsson's time and pitch shifts: each image of a batch rolls round by its own steps."""
    (batch, _, rows, columns), device = image.shape, image.device
    most = rows // 20 * settings.pitch_shift
    down = torch.randint(-most, most + 1, (batch, 1, 1, 1), device=device)
    across = torch.randint(columns if settings.time_shift else 1, (batch, 1, 1, 1), device=device)
    image = image.gather(2, ((torch.arange(rows, device=device)[:, None] - down) % rows).expand_as(image))
    return image.gather(3, ((torch.arange(columns, device=device) - across) % columns).expand_as(image))


def augmented_image(features: Features, pieces: Tensor, settings: AugmentSettings) -> Tensor:
    power = features.power(pieces)
    if settings.equalise_db or settings.low_pass or settings.echo:
        power = colour(power, settings)
    levels = features.levels(power)
    image = features.image(warp(levels, settings) if settings.stretch or settings.pitch else levels)
    if settings.time_shift or settings.pitch_shift:
        image = shift(image, settings)
    return mask(image, settings) if settings.mask else image
