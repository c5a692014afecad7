"""Installing a model under a name."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from earbird.audio.blocks import layout_problem
from earbird.cutters.windows import Windows
from earbird.errors import ModelError, UsageError
from earbird.labels import Label
from earbird.models.importers import birdnet, perch
from earbird.models.importers.classifier import Ends, log_odds, probe, wrap
from earbird.models.importers.fetching import fetch
from earbird.models.importers.files import Files
from earbird.models.installed import BIRDNET, PERCH, check_new_name, find_model, install_model
from earbird.models.metadata import KEY, Metadata
from earbird.models.pooling import Maximum
from earbird.models.runtime import Runtime
from earbird.models.writing import serialise
from earbird.progress import Listener
from earbird.tables import read_names

PUBLISHED = {BIRDNET: birdnet, PERCH: perch}
_LONGEST_WINDOW_S = 120
_THRESHOLD = 0.5


@dataclass(frozen=True)
class Facts:
    """What an ONNX classifier does not say about itself. `output` is sigmoid, softmax or probabilities."""

    labels: Path | None = None
    rate_hz: int | None = None
    window_s: float | None = None
    output: str | None = None
    scores: str | None = None
    embedding: str | None = None
    licence: str | None = None


def add_model(name: str, source: Path | None, facts: Facts, listener: Listener) -> Metadata:
    """A published model, from its makers or from `source`; or the model file or classifier at `source`."""
    if name not in PUBLISHED:
        check_new_name(name)
        if source is None:
            raise UsageError(f"earbird can download {' and '.join(PUBLISHED)}. For {name}, give --from FILE")
        content = _own(name, find_model(source), facts, listener)
    elif facts != Facts():
        raise UsageError(f"earbird knows {name}'s labels, rate and window. Give another model another name")
    elif source:
        content = PUBLISHED[name].convert(Files(source), listener)
    else:
        with tempfile.TemporaryDirectory(prefix="earbird-") as folder:
            for download in PUBLISHED[name].DOWNLOADS:
                fetch(download, Path(folder), listener)
            content = PUBLISHED[name].convert(Files(Path(folder), title="the download"), listener)
    metadata = Runtime(content, source=name).metadata
    install_model(name, content)
    return metadata


def _own(name: str, path: Path, facts: Facts, listener: Listener) -> bytes:
    try:
        model = onnx.load(path, format="protobuf")
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise ModelError(f"{path}: not an ONNX file, or a damaged one ({error})") from None
    declared = {each.key: each.value for each in model.metadata_props}
    if KEY not in declared:
        return _classifier(name, model, path, facts, listener)
    if facts != Facts():
        raise UsageError(f"{path}: an earbird model describes itself, and takes no further options")
    return serialise(model, replace(Metadata.from_json(declared[KEY], source=str(path)), name=name), declared)


def _classifier(name: str, model: onnx.ModelProto, path: Path, facts: Facts, listener: Listener) -> bytes:
    if facts.labels is None or facts.rate_hz is None or facts.window_s is None:
        raise UsageError(f"{path}: a classifier needs --labels FILE, --rate HZ and --window S")
    if problem := layout_problem(facts.rate_hz, 1):
        raise UsageError(problem)
    if not 1 / facts.rate_hz <= facts.window_s <= _LONGEST_WINDOW_S:
        raise UsageError(f"the window is {facts.window_s} s, not a time up to {_LONGEST_WINDOW_S} s")
    window, labels = (
        round(facts.window_s * facts.rate_hz),
        [_label(*each) for each in read_names(facts.labels)],
    )
    ends = probe(model, window=window, source=str(path))
    scores = _scores(ends, facts, len(labels))
    sample, output = ends.outputs[scores], facts.output
    if output is None:
        output = "probabilities" if sample.min() >= 0 and sample.max() <= 1 else "sigmoid"
        listener.notice(f"Judging by its scores for noise, its --output is {output}")
    embeddings = (each for each in ends.outputs if each.casefold() in ("embedding", "embeddings", "features"))
    embedding = ends.output(facts.embedding) if facts.embedding else next(embeddings, scores)
    after = log_odds if output == "probabilities" else None
    wrap(model, ends, scores=scores, embedding=embedding, before=None, after=after)
    metadata = Metadata(
        name=name,
        rate_hz=facts.rate_hz,
        cutter=Windows(window, window, "padded"),
        pooling=Maximum(),
        labels=tuple(labels),
        thresholds=(_THRESHOLD,) * len(labels),
        output="softmax" if output == "softmax" else "sigmoid",
        licence=facts.licence or "",
    )
    return serialise(model, metadata)


def _scores(ends: Ends, facts: Facts, labels: int) -> str:
    """The name of the output that has one value for each label."""
    names = [ends.output(facts.scores)] if facts.scores else list(ends.outputs)
    fitting = [name for name in names if ends.outputs[name].size == labels]
    if len(fitting) > 1:
        raise UsageError(f"the outputs {' and '.join(fitting)} both fit the labels. Choose one with --scores")
    if not fitting:
        sizes = ", ".join(f"{name} has {ends.outputs[name].size}" for name in names)
        raise UsageError(f"{facts.labels}: it has {labels} labels, but of the network's outputs {sizes}")
    return fitting[0]


def _label(scientific: str, common: str) -> Label:
    if not (name := " ".join(scientific.split())):
        raise UsageError(f"the label {common!r} has no scientific name, and every class needs one")
    return Label(name, common, birdnet.kind_of(name))
