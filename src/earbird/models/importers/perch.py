"""Perch 2.0, from the ONNX export that its makers' own library downloads."""

import re
from collections.abc import Sequence

import onnx

from earbird.cutters.windows import Windows
from earbird.errors import ModelError
from earbird.labels import Label
from earbird.models.importers.classifier import probe, wrap
from earbird.models.importers.fetching import Download
from earbird.models.importers.files import Files, Known
from earbird.models.importers.graphs import Graph
from earbird.models.installed import PERCH
from earbird.models.metadata import Metadata
from earbird.models.pooling import Maximum
from earbird.models.writing import serialise
from earbird.progress import Listener

_HUB = "https://huggingface.co"
DOWNLOADS = (
    Download(f"{_HUB}/sammlapp/Perch_v2_headless/resolve/main/labels.csv", 312_716),
    Download(
        f"{_HUB}/cgeorgiaw/Perch/resolve/main/assets/perch_v2_ebird_classes.csv", 1_000_000, exact=False
    ),
    Download(
        f"{_HUB}/justinchuby/Perch-onnx/resolve/da88bf8c37c0b3068fc706fe509f633b9fbd28c1/perch_v2.onnx",
        409_148_616,
    ),
)
MODEL = Known(
    "Perch 2.0 (perch_v2.onnx)",
    {409_148_616: "bf0c8467a924cb074663970ca4a0ab1e143602121930209657d0dff5d5cefa1f"},
)
LABELS = Known(
    "Perch 2.0's labels (labels.csv)",
    {312_716: "e4d5c0397d8fb08bf90c6b13a34810af53504faad927e472fcc567793c9de057"},
)
_CODES = re.compile(r"perch_v2_ebird_classes\.csv")
_RATE_HZ, _WINDOW, _PEAK = 32_000, 160_000, 0.25
_THRESHOLD = 0.25
_HUMAN = re.compile(
    "speech|singing|voice|conversation|chatter|crowd|laugh|chuckle|giggle|shout|yell|scream|whisper|crying|"
    "sigh|gasp|cheer|cough|sneeze|breath|human",
    re.IGNORECASE,
)


def convert(files: Files, listener: Listener) -> bytes:
    model = onnx.load_from_string(files.need(MODEL))
    labels = _labels(files, files.need(LABELS).decode().splitlines()[1:], listener)
    listener.advance("Converting", 0)
    ends = probe(model, window=_WINDOW, source=str(files))
    if ends.outputs[ends.output("label")].size != len(labels):
        raise ModelError(f"{files}: its labels are not those of its model")
    wrap(model, ends, scores="label", embedding=ends.output("embedding"), before=_normalise, after=_calibrate)
    metadata = Metadata(
        name=PERCH,
        rate_hz=_RATE_HZ,
        cutter=Windows(_WINDOW, _WINDOW, "padded"),
        pooling=Maximum(),
        labels=labels,
        thresholds=(_THRESHOLD,) * len(labels),
        description="Perch 2.0: birds of the world, other animals and everyday sounds.",
        licence="Apache-2.0",
        credit="By Google Research. Exported to ONNX by justinchuby, and wrapped by earbird.",
    )
    return serialise(model, metadata)


def _normalise(graph: Graph, pieces: str) -> str:
    centred = graph.add("Sub", pieces, graph.over_samples("ReduceMean", pieces))
    peak = graph.add("Add", graph.over_samples("ReduceMax", graph.add("Abs", centred)), 1e-20)
    return graph.add("Mul", graph.add("Div", centred, peak), _PEAK)


def _calibrate(graph: Graph, logits: str) -> str:
    """As its makers' perch-hoplite does. A softmax would make species that sing together compete."""
    return graph.add("Sub", graph.add("Mul", logits, 0.97), 10.0)


def _labels(files: Files, names: Sequence[str], listener: Listener) -> tuple[Label, ...]:
    """Perch does not say what is a bird, but eBird has codes for birds alone. Sounds have no spaces."""
    codes = next((text.split()[1:] for _, text in files.texts(_CODES)), [])
    if len(codes) != len(names):
        listener.notice(f"{files}: it lacks perch_v2_ebird_classes.csv, so every species counts as a bird")
        codes = [""] * len(names)
    genera = {name.split()[0] for name, code in zip(names, codes, strict=True) if code != "no_ebird_code"}

    def label(name: str, code: str) -> Label:
        if " " not in name:
            return Label(name, name.replace("_", " "), "human" if _HUMAN.search(name) else "noise")
        code = "" if code == "no_ebird_code" else code
        return Label(name, "", "bird" if name.split()[0] in genera else "animal", code)

    return tuple(map(label, names, codes, strict=False))
