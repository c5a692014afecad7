import math

import numpy as np
import pytest
import torch
from torch import nn
from torch._subclasses import FakeTensorMode

from earbird.training.networks.body import KerasNorm
from earbird.training.networks.martinsson import Residual
from earbird.training.networks.network import BODIES, Network
from earbird.training.optimisers import learning_rate, make_optimiser
from earbird.training.recipe_files import load_recipe
from earbird.training.settings import OptimiserSettings
from earbird.training.trainer import Trainer

SPECTROGRAM, CELLS = (1, 256, 512), (1, 200, 310)


def network(name, classes=999):
    """Without memory or arithmetic: only the shapes are asked for."""
    with FakeTensorMode(allow_non_fake_inputs=True):
        return Network(load_recipe(name), classes)


def trainable(module):
    return sum(each.numel() for each in module.parameters())


def total(module):
    """As Keras counts, with the running means and variances."""
    return trainable(module) + sum(each.numel() for name, each in module.named_buffers() if "running" in name)


def shapes(name, shape, kinds):
    found = []
    with torch.device("meta"):
        layers = BODIES[name](shape).layers
        for module in set(layers.modules()):
            if isinstance(module, kinds):
                module.register_forward_hook(lambda _, __, output: found.append(tuple(output.shape[1:])))
        layers(torch.zeros(2, *shape))
    return found


@pytest.mark.parametrize(
    ("name", "classes", "expected_total", "expected_trainable"),
    [
        ("cuberun", 999, 19_523_883, 19_522_345),
        ("cuberun", 20, 18_520_408, 18_518_870),
        ("cuberun-mfcc", 20, 2_267_480, 2_265_942),
        ("cuberun-mwfd", 20, 2_272_292, 2_270_748),
        ("resnet18", 999, 11_691_751, 11_684_839),
        ("resnet34", 999, 21_811_047, 21_796_711),
        ("resnet50", 999, 25_605_095, 25_563_623),
        ("resnet101", 999, 44_675_559, 44_581_863),
        ("resnet152", 999, 60_388_327, 60_248_551),
        ("cnn-bird-1", 999, 49_390_279, 49_389_063),
        ("cnn-bird-2", 999, 18_144_199, 18_142_727),
    ],
)
def test_parameter_counts(name, classes, expected_total, expected_trainable):
    built = network(name, classes)
    assert (total(built), trainable(built)) == (expected_total, expected_trainable)


@pytest.mark.parametrize(
    ("depth", "stages", "dense"),
    [
        (18, [148_736, 526_720, 2_102_016, 8_398_336], 512_487),
        (34, [223_104, 1_119_104, 6_830_848, 13_122_048], 512_487),
        (50, [218_240, 1_227_264, 7_122_944, 14_986_240], 2_046_951),
        (101, [218_240, 1_227_264, 26_193_408, 14_986_240], 2_046_951),
        (152, [218_240, 2_356_736, 40_776_704, 14_986_240], 2_046_951),
    ],
)
def test_resnet_stages(depth, stages, dense):
    built = network(f"resnet{depth}")
    assert [*map(total, built.body[:5]), total(built.head)] == [3456, *stages, dense]
    stem, *blocks = shapes(f"resnet{depth}", SPECTROGRAM, (nn.MaxPool2d, Residual))
    wide = 4 if depth >= 50 else 1
    assert [stem, *dict.fromkeys(blocks)] == [
        (64, 64, 128),
        *((wide * 64 * 2**n, 64 // 2**n, 128 // 2**n) for n in range(4)),
    ]


def test_the_blocks_of_resnet18():
    blocks = [total(each) for each in network("resnet18").modules() if isinstance(each, Residual)]
    assert blocks == [74_368, 74_368, 230_528, 296_192, 919_808, 1_182_208, 3_674_624, 4_723_712]


def test_a_shortcut_takes_the_raw_input_and_a_bottleneck_strides_first():
    block, image = Residual(8, 8, 1, bottleneck=False), -torch.rand(2, 8, 4, 4)
    nn.init.zeros_(block.branch[-1].weight)
    assert torch.equal(block(image), image)
    branch = Residual(8, 8, 2, bottleneck=True).branch
    assert [(each.kernel_size[0], each.stride[0]) for each in branch[2::3]] == [(1, 2), (3, 1), (1, 1)]


@pytest.mark.parametrize(
    ("name", "weights", "norms"),
    [
        (
            "cuberun",
            [1664, 102_464, 204_928, 819_456, 590_080, 16_778_240, 1_023_975],
            [4, 256, 256, 512, 1024, 1024],
        ),
        (
            "cnn-bird-1",
            [24_672, 221_440, 885_120, 1_327_488, 884_992, 25_169_920, 16_781_312, 4_092_903],
            [384, 1024, 1024],
        ),
        (
            "cnn-bird-2",
            [24_672, 221_440, 885_120, 1_327_488, 9_439_232, 4_196_352, 2_046_951],
            [384, 1024, 1536],
        ),
    ],
)
def test_layer_counts(name, weights, norms):
    modules = list(network(name).modules())
    assert [total(each) for each in modules if isinstance(each, nn.Conv2d | nn.Linear)] == weights
    assert [total(each) for each in modules if isinstance(each, KerasNorm)] == norms


def test_the_shapes_of_cuberun():
    assert shapes("cuberun", SPECTROGRAM, (nn.MaxPool2d, nn.Flatten, nn.Linear)) == [
        *((64, 128, 128), (64, 64, 64), (128, 32, 32), (256, 16, 16), (256, 8, 8)),
        *((16_384,), (1024,)),
    ]
    assert shapes("cuberun", (4, 32, 128), nn.MaxPool2d)[-1] == (256, 1, 2)


def test_the_shapes_of_figure_4():
    kinds = (nn.Conv2d, nn.MaxPool2d, nn.Linear)
    assert shapes("cnn-bird-1", CELLS, kinds) == [
        *((96, 32, 50), (96, 16, 25), (256, 16, 25), (256, 8, 12)),
        *((384, 8, 12), (384, 8, 12), (256, 8, 12), (256, 4, 6), (4096,), (4096,)),
    ]
    assert shapes("cnn-bird-2", CELLS, kinds) == [
        *((96, 24, 38), (96, 12, 19), (256, 12, 19), (256, 6, 9)),
        *((384, 6, 9), (384, 6, 9), (384, 3, 4), (2048,), (2048,)),
    ]


@pytest.mark.parametrize(
    ("name", "dropouts"),
    [("cuberun", [0.4, 0.4]), ("resnet18", [0]), ("cnn-bird-1", [0.5] * 3), ("cnn-bird-2", [0.5] * 2)],
)
def test_dropout_and_initial_weights(name, dropouts):
    torch.manual_seed(0)
    body = BODIES[name]((1, 96, 128))
    assert [
        *(each.p for each in body.layers.modules() if isinstance(each, nn.Dropout)),
        body.dropout,
    ] == dropouts
    layers = [each for each in body.layers.modules() if isinstance(each, nn.Conv2d | nn.Linear)]
    for layer in layers:
        fan_in, fan_out = layer.weight[0].numel(), layer.weight[:, 0].numel()
        glorot = isinstance(layer, nn.Linear) or (name == "cnn-bird-1" and layer is layers[0])
        variance = 2 / fan_in if "bird" not in name else 2 / (fan_in + fan_out) if glorot else 1 / fan_in
        assert layer.weight.std().item() == pytest.approx(math.sqrt(variance), rel=0.06)
        assert not layer.bias.any()


def test_running_statistics_begin_as_a_mean_and_end_as_kerass():
    norm = KerasNorm(1, eps=1e-3)
    for step, value in ((0, 2.0), (1, 4.0), (500, 103.0)):
        norm.set_step(step)
        norm(torch.full((2, 1, 2, 2), value))
    assert norm.running_mean.item() == pytest.approx(4)


def published_steps(kind, gradients):
    """Each update as its paper defines it, with the settings of Keras 1.2.1."""
    first = second = third = 0
    product = 1
    for t, g in enumerate(gradients, start=1):
        if kind == "sgd":
            first = 0.9 * first + g
            yield 0.001 / (1 + 1e-6 * (t - 1)) * (g + 0.9 * first)
        elif kind == "adagrad":
            second += g**2
            yield 0.01 * g / (second**0.5 + 1e-8)
        elif kind == "rmsprop":
            second = 0.9 * second + 0.1 * g**2
            yield 0.001 * g / (second**0.5 + 1e-8)
        elif kind == "adadelta":
            second = 0.95 * second + 0.05 * g**2
            yield (step := g * ((third + 1e-8) / (second + 1e-8)) ** 0.5)
            third = 0.95 * third + 0.05 * step**2
        else:
            first, second, third = (
                0.9 * first + 0.1 * g,
                0.999 * second + 0.001 * g**2,
                max(0.999 * third, abs(g)),
            )
            scale = (second / (1 - 0.999**t)) ** 0.5 + 1e-8
            now, then = (0.9 * (1 - 0.5 * 0.96 ** (0.004 * each)) for each in (t, t + 1))
            product *= now
            yield {
                "adam": 0.001 * first / (1 - 0.9**t) / scale,
                "adamax": 0.002 * first / (1 - 0.9**t) / (third + 1e-8),
                "nadam": 0.002
                * ((1 - now) * g / (1 - product) + then * first / (1 - product * then))
                / scale,
            }[kind]


@pytest.mark.parametrize("kind", ["sgd", "adadelta", "adagrad", "adam", "adamax", "nadam", "rmsprop"])
def test_the_seven_optimisers(kind):
    gradients, settings = np.random.default_rng(0).normal(0.3, 1, 30), OptimiserSettings(kind=kind)
    weight = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    optimiser = make_optimiser([weight], settings)
    for number, gradient in enumerate(gradients):
        optimiser.param_groups[0]["lr"] = learning_rate(settings, updates=number, done=number / 30)
        weight.grad = torch.tensor([gradient])
        optimiser.step()
    assert weight.item() == pytest.approx(-sum(published_steps(kind, gradients)), rel=2e-6)


def test_settled_statistics_are_the_mean_under_the_last_weights():
    recipe = load_recipe("cuberun-mfcc")
    trainer, seen = Trainer(Network(recipe, 3), recipe, torch.device("cpu")), []
    norm = trainer.network.keras_norms[-1]
    norm.running_mean.fill_(99)
    norm.register_forward_pre_hook(lambda _, given: seen.append(given[0].float().mean(dim=(0, 2, 3))))
    trainer.settle_norms((torch.randn(2, 66_150), torch.zeros(2, 3), torch.ones(2, 3)) for _ in range(3))
    torch.testing.assert_close(norm.running_mean, torch.stack(seen).mean(dim=0), atol=1e-3, rtol=0)
