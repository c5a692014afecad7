"""A whole network: any features, any body, and one linear layer."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earbird.errors import UsageError
from earbird.training.features.augment import augmented_image
from earbird.training.features.base import Features
from earbird.training.features.martinsson import Mfcc, Spectrogram
from earbird.training.features.mel import MelSpectrogram
from earbird.training.networks.body import Body, KerasNorm, Shape, output_shape, started
from earbird.training.networks.martinsson import cuberun, resnet
from earbird.training.networks.toth_czeba import cnn_bird_1, cnn_bird_2
from earbird.training.recipe import Recipe
from earbird.training.settings import MelSettings, MfccSettings, SpectrogramSettings, TimmSettings

BODIES: dict[str, Callable[[Shape], Body]] = {
    "cuberun": cuberun,
    **{f"resnet{depth}": partial(resnet, depth) for depth in (18, 34, 50, 101, 152)},
    "cnn-bird-1": cnn_bird_1,
    "cnn-bird-2": cnn_bird_2,
}


class Network(nn.Module):
    """Pieces to logits and embeddings. In training mode it augments its features."""

    def __init__(self, recipe: Recipe, outputs: int, *, download: bool = False) -> None:
        super().__init__()
        self._augment = recipe.augment
        self.features = _features(recipe)
        shape = output_shape(self.features, recipe.cutter.build().shape)
        try:
            body = _body(recipe, shape, download)
            [width] = output_shape(body.layers, shape)
        except (AssertionError, RuntimeError) as error:
            size = " x ".join(map(str, shape))
            raise UsageError(
                f"this network cannot take these features, whose size is {size}: {error}"
            ) from None
        self.body, self._dropout = body.layers, body.dropout
        self.head = started(nn.Linear(width, outputs), body.head_weights, body.head_bias)
        self.train()
        self.keras_norms = [each for each in self.modules() if isinstance(each, KerasNorm)]

    def forward(self, pieces: Tensor) -> tuple[Tensor, Tensor]:
        return self.classify(self.image(pieces))

    def begin_step(self, number: int) -> None:
        if not self.training:
            self.train()
        for norm in self.keras_norms:
            norm.set_step(number)

    def image(self, pieces: Tensor) -> Tensor:
        if not self.training:
            return self.features.forward(pieces)
        return augmented_image(self.features, pieces, self._augment)

    def classify(self, image: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.body(image).float()
        with torch.autocast(image.device.type, enabled=False):
            return self.head(F.dropout(embedding, self._dropout, self.training)), embedding


def _features(recipe: Recipe) -> Features:
    settings, rate_hz = recipe.features, recipe.cutter.rate_hz
    if isinstance(settings, MelSettings):
        return MelSpectrogram(settings, rate_hz=rate_hz)
    if isinstance(settings, MfccSettings):
        return Mfcc(settings, rate_hz=rate_hz)
    return Spectrogram(settings) if isinstance(settings, SpectrogramSettings) else Features()


def _body(recipe: Recipe, shape: Shape, download: bool) -> Body:
    if not isinstance(recipe.network, TimmSettings):
        return BODIES[recipe.network.kind](shape)
    from earbird.training.networks.pretrained import timm_body  # timm takes seconds to load

    return timm_body(recipe.network, shape, download=download)
