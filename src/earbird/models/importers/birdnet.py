"""BirdNET 2.4, from its makers' files."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Literal

from earbird.cutters.windows import Windows
from earbird.errors import ModelError
from earbird.labels import Label
from earbird.models.importers.birdnet_graph import (
    CLASSES,
    HIGHEST_HZ,
    RATE_HZ,
    WINDOW,
    audio_graph,
    range_graph,
)
from earbird.models.importers.fetching import Download
from earbird.models.importers.files import Files, Known
from earbird.models.installed import BIRDNET
from earbird.models.metadata import BIRDNET_GATE, NAMES_KEY, RANGE_KEY, Metadata
from earbird.models.pooling import Maximum
from earbird.models.writing import serialise
from earbird.progress import Listener

DOWNLOADS = (Download("https://zenodo.org/records/15050749/files/BirdNET_v2.4_tflite.zip", 76_822_925),)

AUDIO_MODEL = Known(
    "BirdNET 2.4's FP32 model (audio-model.tflite or BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite)",
    {51_726_412: "55f3e4055b1a13bfa9a2452731d0d34f6a02d6b775a334362665892794165e4c"},
)
_RANGE_MODEL = Known(
    "BirdNET 2.4's range model (meta-model.tflite or BirdNET_GLOBAL_6K_V2.4_MData_Model_V2_FP16.tflite)",
    {
        29_526_096: "33aea6d21cc887d2414e9596d2531a480a3e5f4770c22aa257f217fb757d4653",
        14_770_468: "1226f23fc20362617deb09178f366111b70cf085c2c82893f2814e5acedce6c2",
    },
)
_LABELS = re.compile(r"(?:.*labels_?)?([a-z]{2}(?:_[a-z]{2})?)?\.txt", re.IGNORECASE)
_ENGLISH = "en_us"
_THRESHOLD = 0.25
# The graph's bytes depend on the processor that converts it, and surveys must go on elsewhere.
_IDENTITY = "c8ab621e911273763c8e8bc817f173776a4a2fbfdef93ea490c7f536e0b1e758"

_NOISES = {"Dog", "Engine", "Environmental", "Fireworks", "Gun", "Noise", "Power tools", "Siren"}
_FROGS = """Acris Anaxyrus Dryophytes Eleutherodactylus Gastrophryne Hyliola Incilius Lithobates Pseudacris
Scaphiopus Spea"""
_INSECTS = """Allonemobius Amblycorypha Anaxipha Apis Atlanticus Conocephalus Cyrtoxipha Eunemobius Gryllus
Microcentrum Miogryllus Neoconocephalus Neonemobius Oecanthus Orchelimum Orocharis Phyllopalpus Pterophylla
Scudderia"""
_MAMMALS = "Alouatta Canis Odocoileus Sciurus Tamias Tamiasciurus"
_OTHER_GENERA = set(f"{_FROGS} {_INSECTS} {_MAMMALS}".split())


def kind_of(name: str) -> Literal["bird", "animal", "human", "noise"]:
    """Of one of BirdNET's classes."""
    genus = name.partition(" ")[0]
    if name in _NOISES:
        return "noise"
    return "human" if genus == "Human" else "animal" if genus in _OTHER_GENERA else "bird"


def convert(files: Files, listener: Listener) -> bytes:
    weights, (ids, names) = files.need(AUDIO_MODEL), _names(files)
    listener.advance("Converting", 0)
    extras = {NAMES_KEY + language: "\n".join(each) for language, each in names.items()}
    if ranges := files.find(_RANGE_MODEL):
        extras[RANGE_KEY] = base64.b64encode(range_graph(ranges).SerializeToString()).decode()
    else:
        listener.notice(f"{files}: it lacks {_RANGE_MODEL.title}, so the model holds no ranges")
    codes, common = _codes(files), names.get(_ENGLISH) or names.get("en_uk") or next(iter(names.values()))
    labels = (Label(i, name, kind_of(i), codes.get(i, "")) for i, name in zip(ids, common, strict=True))
    metadata = Metadata(
        name=BIRDNET,
        rate_hz=RATE_HZ,
        cutter=Windows(WINDOW, WINDOW, "padded"),
        pooling=Maximum(),
        labels=tuple(labels),
        thresholds=(_THRESHOLD,) * CLASSES,
        gate=BIRDNET_GATE,
        # It hears the faintest trace of a resampler, so only its makers' own way gives their scores.
        resampling="window",
        highest_hz=HIGHEST_HZ,
        description="BirdNET 2.4: birds of the world, and some other animals, people and noises.",
        licence="CC BY-NC-SA 4.0",
        credit="By the BirdNET team, of the Cornell Lab of Ornithology and Chemnitz University of "
        "Technology. Converted to ONNX by earbird.",
    )
    return serialise(audio_graph(weights), metadata, extras, translates=_IDENTITY)


def _names(files: Files) -> tuple[list[str], dict[str, list[str]]]:
    """The classes' scientific names, and their common names in each language. Repeated lines count."""
    lists: dict[str, list[tuple[str, str, str]]] = {}
    for match, text in files.texts(_LABELS):
        lines = [line.partition("_") for line in text.strip().splitlines()]
        if len(lines) == CLASSES and all(joint for _, joint, _ in lines):
            lists.setdefault((match[1] or _ENGLISH).lower(), lines)
    if not lists:
        raise ModelError(
            f"{files}: it lacks BirdNET 2.4's list of {CLASSES} labels (labels/en_us.txt or "
            "BirdNET_GLOBAL_6K_V2.4_Labels.txt)"
        )
    ids = [line[0] for line in lists.get(_ENGLISH) or next(iter(lists.values()))]
    # A translation whose line is about another species must not rename this one.
    return ids, {
        language: [line[2] if line[0] == own else "" for line, own in zip(lines, ids, strict=True)]
        for language, lines in sorted(lists.items())
    }


def _codes(files: Files) -> Mapping[str, str]:
    """BirdNET-Analyzer's folder has eBird's codes, in a dictionary that leads both ways."""
    for match, text in files.texts(re.compile(r"eBird_taxonomy_codes.*\.json")):
        try:
            return {name.partition("_")[0]: code for name, code in json.loads(text).items() if "_" in name}
        except ValueError, AttributeError:
            raise ModelError(f"{files}: its {match[0]} is damaged") from None
    return {}
