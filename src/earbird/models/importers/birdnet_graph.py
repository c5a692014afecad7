"""BirdNET 2.4's networks as ONNX graphs. Tensor numbers are those of the file whose hash was checked."""

import math
from dataclasses import dataclass

import numpy as np
import onnx

from earbird.models.importers.graphs import Graph
from earbird.models.importers.tflite import Flatbuffer, Image, translate_dense, translate_network
from earbird.models.metadata import EMBEDDING, IMAGE, INPUT, LOGITS
from earbird.models.pooling import Doubles
from earbird.models.writing import halve_weights

RATE_HZ, WINDOW, CLASSES, HIGHEST_HZ = 48_000, 144_000, 6522, 15_000
_BANDS, _FRAMES = 96, 511
_SCALE, _SHIFT = 163, 162
# What lies under this share of the strongest singular value is the filters' own rounding.
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class _Spectrogram:
    """Its hop in samples, and the tensors of its window, mel filters and exponent."""

    hop: int
    window: int
    filters: int
    exponent: int


_SPECTROGRAMS = (_Spectrogram(278, 129, 166, 165), _Spectrogram(280, 126, 168, 167))


def audio_graph(content: bytes) -> onnx.ModelProto:
    source, graph = Flatbuffer(content), Graph()
    above = graph.add("Sub", INPUT, graph.over_samples("ReduceMin", INPUT))
    unit = graph.add("Div", above, graph.add("Add", graph.over_samples("ReduceMax", above), 1e-6))
    samples = graph.add("Mul", graph.add("Sub", unit, 0.5), 2.0)
    channels = [_channel(source, graph, samples, at) for at in range(len(_SPECTROGRAMS))]
    image = Image(graph.add("Concat", *channels, axis=1, name=IMAGE), np.ones(len(channels), bool))

    first = next(at for at, each in enumerate(source.operators) if each.name == "CONV_2D")
    *body, head = source.operators[first:]
    graph.add("Flatten", translate_network(source, body, graph, image), name=EMBEDDING)
    weights, bias = map(source.constant, head.inputs[1:])
    graph.add("Gemm", EMBEDDING, weights, bias, transB=1, name=LOGITS)
    graph.declare({INPUT: [WINDOW]}, {LOGITS: [CLASSES], EMBEDDING: [weights.shape[1]]})
    shape = ("batch", len(channels), _BANDS, _FRAMES)
    graph.proto.value_info.append(onnx.helper.make_tensor_value_info(IMAGE, onnx.TensorProto.FLOAT, shape))
    return graph.model()


def _channel(source: Flatbuffer, graph: Graph, samples: str, at: int) -> str:
    """Only the real part is kept, so window, transform and mel filters are one convolution."""
    spectrogram = _SPECTROGRAMS[at]
    window, filters = source.constant(spectrogram.window), source.constant(spectrogram.filters)
    kernels = np.fft.fft(filters[::-1].astype(np.float64), len(window)).real * window
    bands = graph.add("Reshape", _convolve(graph, samples, kernels, spectrogram.hop), [0, 1, _BANDS, _FRAMES])
    # A power, in a third of the time that the runtime's Pow takes.
    logarithms = graph.add("Log", graph.add("Mul", bands, bands))
    levels = graph.add("Exp", graph.add("Mul", logarithms, source.constant(spectrogram.exponent)))
    return graph.add(
        "Add", graph.add("Mul", levels, source.constant(_SCALE)[at]), source.constant(_SHIFT)[at]
    )


def _convolve(graph: Graph, samples: str, kernels: Doubles, hop: int) -> str:
    """Kernels of a narrow band see only a few directions of each hop of samples, and need only those."""
    taps = math.ceil(kernels.shape[1] / hop)
    parts = np.pad(kernels, ((0, 0), (0, taps * hop - kernels.shape[1]))).reshape(-1, hop)
    _, strengths, directions = np.linalg.svd(parts, full_matrices=False)
    rank = 16 * math.ceil(np.count_nonzero(strengths > _NEGLIGIBLE * strengths[0]) / 16)
    if rank > hop / 2:
        return graph.add(
            "Conv", graph.add("Unsqueeze", samples, [1, 2]), kernels[:, None, None], strides=[1, hop]
        )
    hops = _FRAMES + taps - 1
    rows = graph.add("Reshape", graph.add("Pad", samples, [0, 0, 0, hops * hop - WINDOW]), [0, 1, hops, hop])
    seen = graph.add("Transpose", graph.add("MatMul", rows, directions[:rank].T), perm=[0, 3, 1, 2])
    weights = (parts @ directions[:rank].T).reshape(len(kernels), 1, taps, rank)
    return graph.add("Conv", seen, weights.transpose(0, 3, 1, 2))


def range_graph(content: bytes) -> onnx.ModelProto:
    """From `places` (latitude, longitude, week) to each class's `occurrence`, from 0 to 1."""
    graph = Graph()
    graph.add("Identity", translate_dense(Flatbuffer(content), graph, "places"), name="occurrence")
    graph.declare({"places": [3]}, {"occurrence": [CLASSES]})
    halve_weights(graph.proto)
    return graph.model()
