"""What every network is made of, but for its features and its last layer."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

# Channels, rows and columns.
type Shape = tuple[int, ...]
type Initialiser = Callable[[Tensor], object]

_KERAS_MOMENTUM = 0.01


@dataclass(frozen=True)
class Body:
    """`layers` turn images into embeddings. The rest says how the last layer starts, and is fed."""

    layers: nn.Module
    dropout: float
    head_weights: Initialiser
    head_bias: float = 0.0


class KerasNorm(nn.BatchNorm2d):
    """Batch normalisation whose running statistics keep 0.99 of their past."""

    def __init__(self, channels: int, eps: float) -> None:
        super().__init__(channels, eps, _KERAS_MOMENTUM)

    settles_at = round(1 / _KERAS_MOMENTUM)

    def set_step(self, number: int) -> None:
        # A plain mean at first: the initial values would otherwise spoil hundreds of steps' validation.
        self.momentum = max(_KERAS_MOMENTUM, 1 / (number + 1))


def started[Layer: (nn.Conv2d, nn.Linear)](layer: Layer, weights: Initialiser, bias: float = 0.0) -> Layer:
    weights(layer.weight)
    assert layer.bias is not None
    nn.init.constant_(layer.bias, bias)
    return layer


def output_shape(layers: nn.Module, shape: Shape) -> Shape:
    with torch.no_grad():
        return tuple(layers.eval()(torch.zeros(1, *shape)).shape[1:])
