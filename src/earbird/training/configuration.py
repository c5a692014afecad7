"""The INI file with which Martinsson's thesis configures a run, as the sections of a recipe."""

import configparser
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from earbird.errors import UsageError
from earbird.tables import read_text

_CHANNELS = {"spectrogram": 1, "mfcc": 1, "mfcc_delta": 4}
_NETWORKS = ("cuberun", "resnet_18", "resnet_34", "resnet_50", "resnet_101", "resnet_152")
_OPTIMISERS = ("sgd", "adadelta", "adagrad", "adam", "adamax", "nadam", "rmsprop")
# The thesis's values, for a file that gives only one of the two.
_EPOCHS, _ITERATIONS = 6, 20


def _one_of(*choices: str) -> Callable[[str], str]:
    def choose(text: str) -> str:
        if text.casefold() not in choices:
            raise ValueError(f"write {' or '.join(choices)}")
        return text.casefold()

    return choose


def _switch(text: str) -> bool:
    if (state := configparser.ConfigParser.BOOLEAN_STATES.get(text.casefold())) is None:
        raise ValueError("write True or False")
    return state


def _shape(text: str) -> list[int]:
    if not re.fullmatch(r"\(?\s*\d+\s*,\s*\d+\s*,\s*\d+\s*\)?", text):
        raise ValueError("write (rows, columns, channels)")
    return [int(number) for number in re.findall(r"\d+", text)]


def _path(text: str) -> str:
    return "" if text.casefold() == "none" else text


# For each key: the section and setting that it becomes, and how it is read. Those of the section ""
# are combined below, or are counts that the data decide.
_KEYS: dict[str, tuple[str, str, Callable[[str], Any]]] = {
    "modelname": ("network", "kind", lambda text: _one_of(*_NETWORKS)(text).replace("_", "")),
    "inputdatamode": ("features", "kind", _one_of(*_CHANNELS)),
    "inputshape": ("", "shape", _shape),
    "batchsize": ("schedule", "batch_size", int),
    "numberofepochs": ("", "epochs", int),
    "numberofiterations": ("", "iterations", int),
    "numberofclasses": ("", "count", int),
    "numberoftrainingsamplesperepoch": ("", "count", int),
    "numberofvalidationsamplesperepoch": ("", "count", int),
    "trainingdatadir": ("paths", "training", _path),
    "validationdatadir": ("paths", "validation", _path),
    "noisedatadir": ("paths", "noise", _path),
    "basename": ("paths", "continue_from", _path),
    "optimizer": ("optimiser", "kind", _one_of(*_OPTIMISERS)),
    "lossfunction": ("", "loss", _one_of("categorical_crossentropy")),
    "learningrate": ("optimiser", "learning_rate", float),
    "decay": ("optimiser", "decay", float),
    "momentum": ("optimiser", "momentum", float),
    "nesterov": ("optimiser", "nesterov", _switch),
    "timeshiftaugmentation": ("augment", "time_shift", _switch),
    "pitchshiftaugmentation": ("augment", "pitch_shift", _switch),
    "sameclassaugmentation": ("augment", "same_class", _switch),
    "noiseaugmentation": ("augment", "noise_segments", _switch),
}


def read_configuration(path: Path) -> dict[str, Any]:
    """What the file leaves out is as in the recipe `cuberun`."""
    sections: dict[str, dict[str, Any]] = {section: {} for section, _, _ in _KEYS.values()}
    if not (values := _values(path)):
        raise UsageError(f"{path}: it holds no settings")
    for key, text in values:
        if key.casefold() not in _KEYS:
            raise UsageError(f"{path}: the thesis's configuration has no key {key}")
        section, setting, read = _KEYS[key.casefold()]
        try:
            sections[section][setting] = read(text)
        except ValueError as problem:
            hint = "write a number" if read in (int, float) else problem
            raise UsageError(f"{path}: {key} is {text!r}; {hint}") from None
    rest = sections.pop("")
    if rest.keys() & {"epochs", "iterations"}:
        sections["schedule"]["epochs"] = rest.get("epochs", _EPOCHS) * rest.get("iterations", _ITERATIONS)
    if "shape" in rest:
        features = sections["features"]
        features["rows"], features["columns"], channels = rest["shape"]
        if channels != _CHANNELS[mode := features.get("kind", "spectrogram")]:
            raise UsageError(f"{path}: InputShape has {channels} channels, but {mode} has {_CHANNELS[mode]}")
    if (optimiser := sections["optimiser"].get("kind", "sgd")) != "sgd":
        sections["optimiser"] = {"kind": optimiser}  # the thesis gives the other settings to SGD alone
    return {"base": "cuberun", **sections}


def _values(path: Path) -> list[tuple[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    try:
        # Indented keys would otherwise continue the value above them.
        parser.read_file((line.strip() for line in read_text(path).splitlines()), path.name)
    except configparser.Error as error:
        raise UsageError(f"{path}: not a valid INI file: {' '.join(str(error).split())}") from None
    return [(key, text.strip("\"'")) for section in parser.values() for key, text in section.items()]
