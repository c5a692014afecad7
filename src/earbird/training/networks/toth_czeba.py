"""Tóth and Czeba's (2016) networks, with the shapes of their Figure 4."""

from functools import partial

from torch import nn

from earbird.training.networks.body import Body, KerasNorm, Shape, output_shape, started

_lecun_uniform = partial(nn.init.kaiming_uniform_, nonlinearity="linear")
_glorot_uniform = nn.init.xavier_uniform_
_DROPOUT = 0.5


def cnn_bird_1(shape: Shape) -> Body:
    first = started(nn.Conv2d(shape[0], 96, 16, stride=6, padding=(1, 0)), nn.init.xavier_normal_)
    layers = _convolutions(first, (384, 384, 256), nn.MaxPool2d(3, 2, ceil_mode=True))
    return _with_dense(layers.append(nn.Dropout(_DROPOUT)), shape, 4096)


def cnn_bird_2(shape: Shape) -> Body:
    first = started(nn.Conv2d(shape[0], 96, 16, stride=8, padding=(0, 1)), _lecun_uniform)
    return _with_dense(_convolutions(first, (384, 384), nn.MaxPool2d(2)), shape, 2048)


def _convolutions(first: nn.Conv2d, last_widths: tuple[int, ...], pool: nn.Module) -> nn.Sequential:
    layers, inputs = nn.Sequential(first, nn.ReLU(inplace=True)), first.out_channels
    for widths in ((), (256,), last_widths):
        for outputs in widths:
            layers.extend(
                [started(nn.Conv2d(inputs, outputs, 3, padding=1), _lecun_uniform), nn.ReLU(inplace=True)]
            )
            inputs = outputs
        layers.extend([KerasNorm(inputs, eps=1e-5), pool])
    return layers.append(nn.Flatten())


def _with_dense(layers: nn.Sequential, shape: Shape, width: int) -> Body:
    layers.extend([started(nn.Linear(output_shape(layers, shape)[0], width), _glorot_uniform), nn.ReLU()])
    layers.extend([nn.Dropout(_DROPOUT), started(nn.Linear(width, width), _glorot_uniform), nn.ReLU()])
    return Body(layers, _DROPOUT, _glorot_uniform)
