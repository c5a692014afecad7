"""Martinsson's (2017) networks: the baseline CubeRun, and pre-activated ResNets."""

from functools import partial

from torch import Tensor, nn

from earbird.training.networks.body import Body, KerasNorm, Shape, output_shape, started

_norm = partial(KerasNorm, eps=1e-3)
_he_normal = nn.init.kaiming_normal_
_DROPOUT = 0.4
_REPEATS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}


def _convolution(inputs: int, outputs: int, side: int, stride: int | tuple[int, int] = 1) -> nn.Conv2d:
    return started(nn.Conv2d(inputs, outputs, side, stride, padding=side // 2), _he_normal)


def cuberun(shape: Shape) -> Body:
    layers, inputs = nn.Sequential(), shape[0]
    for outputs, side, stride in ((64, 5, (1, 2)), (64, 5, 1), (128, 5, 1), (256, 5, 1), (256, 3, 1)):
        # ReLU and a maximum commute, and after pooling there is a quarter to do.
        block = _norm(inputs), _convolution(inputs, outputs, side, stride), nn.MaxPool2d(2), nn.ReLU()
        layers.append(nn.Sequential(*block))
        inputs = outputs
    layers.extend([_norm(inputs), nn.Flatten(), nn.Dropout(_DROPOUT)])
    layers.extend([started(nn.Linear(output_shape(layers, shape)[0], 1024), _he_normal), nn.ReLU()])
    return Body(layers, _DROPOUT, _he_normal)


class Residual(nn.Module):
    """Unlike stock ResNets, the shortcut takes the raw input, and a bottleneck strides in its first layer."""

    def __init__(self, inputs: int, width: int, stride: int, *, bottleneck: bool) -> None:
        super().__init__()
        plan = ((width, 1), (width, 3), (4 * width, 1)) if bottleneck else ((width, 3), (width, 3))
        self.outputs = plan[-1][0]
        reshapes = stride > 1 or inputs != self.outputs
        self.shortcut = _convolution(inputs, self.outputs, 1, stride) if reshapes else nn.Identity()
        self.branch = nn.Sequential()
        for outputs, side in plan:
            self.branch.extend(
                [_norm(inputs), nn.ReLU(inplace=True), _convolution(inputs, outputs, side, stride)]
            )
            inputs, stride = outputs, 1

    def forward(self, image: Tensor) -> Tensor:
        total: Tensor = self.branch(image) + self.shortcut(image)
        return total


def resnet(depth: int, shape: Shape) -> Body:
    stem = nn.Sequential(_convolution(shape[0], 64, 7, 2), _norm(64), nn.MaxPool2d(3, 2, 1), nn.ReLU())
    layers, inputs = nn.Sequential(stem), 64
    for width, repeats in zip((64, 128, 256, 512), _REPEATS[depth], strict=True):
        layers.append(stage := nn.Sequential())
        for number in range(repeats):
            block = Residual(inputs, width, 2 if number == 0 and width > 64 else 1, bottleneck=depth >= 50)
            stage.append(block)
            inputs = block.outputs
    return Body(layers.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten()]), 0.0, _he_normal)
