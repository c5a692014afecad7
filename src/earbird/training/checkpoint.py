"""Checkpoints: weights, the optimiser's state and the run's position, in one safetensors file."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from earbird.errors import ModelError, UsageError
from earbird.storage import write_atomically
from earbird.training.trainer import Trainer

CHECKPOINT = "checkpoint.safetensors"
FORMAT_VERSION = 1
_KEY = "earbird"


@dataclass
class RunState:
    """Where a run stands.

    Every random draw of a step comes from generators seeded with the recipe's seed and `step`, so
    those two are the whole random state, on any device. A run that continues another begins at
    `first_step`. `sums` are those of the steps since the last row of the history.
    """

    settings: dict[str, Any]
    data: str
    outputs: list[str] = field(default_factory=list)
    step: int = 0
    first_step: int = 0
    done: float = 0.0
    trained_s: float = 0.0
    budget_s: float | None = None
    sums: list[float] = field(default_factory=lambda: [0.0] * 4)
    history: list[dict[str, Any]] = field(default_factory=list)
    best_step: int | None = None


def save_checkpoint(path: Path, state: RunState, trainer: Trainer) -> None:
    tensors = {f"network.{name}": value for name, value in trainer.network.state_dict().items()}
    tensors |= {f"best.{name}": value for name, value in trainer.best.items()}
    for index, moments in trainer.optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in moments.items()}
    metadata = {_KEY: json.dumps({"format_version": FORMAT_VERSION, **asdict(state)})}
    with write_atomically(path) as file:
        file.write(
            safetensors.torch.save(
                {name: each.cpu().contiguous() for name, each in tensors.items()}, metadata
            )
        )


def read_state(path: Path) -> RunState:
    try:
        with safetensors.safe_open(path, "pt") as file:
            fields = json.loads(file.metadata()[_KEY])
        if fields.pop("format_version") > FORMAT_VERSION:
            raise ModelError(f"{path}: written by a newer earbird. Upgrade earbird")
        return RunState(**fields)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path}: not an earbird checkpoint, or a damaged one ({error})") from None


def differences(old: RunState, new: RunState, sections: tuple[str, ...] = ("",)) -> list[str]:
    """How the settings of these sections differ. Where a kind does, that says it all."""
    names = [name for name in old.settings if name.startswith(sections)]
    changed = [name for name in names if new.settings.get(name) != old.settings[name]]
    return [
        f"{name} was {old.settings[name]}, now {new.settings.get(name)}"
        for name in changed
        if name.endswith(".kind") or f"{name.partition('.')[0]}.kind" not in changed
    ]


def check_same_run(run: Path, old: RunState, new: RunState) -> None:
    changes = differences(old, new) or ["the recordings or their labels differ"] * (old.data != new.data)
    if changes:
        raise UsageError(
            f"{run} holds another training ({'; '.join(changes)}). "
            "Repeat its command to go on with it, or choose another folder"
        )


def restore(path: Path, trainer: Trainer, *, optimiser: bool = True) -> None:
    parameters = list(trainer.network.parameters())
    weights: dict[str, dict[str, torch.Tensor]] = {"network": {}, "best": {}}
    moments: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, value in safetensors.torch.load(path.read_bytes()).items():
        part, name = key.split(".", 1)
        if part in weights:
            weights[part][name] = value
        else:
            index, name = name.split(".")
            # A fused optimiser walks raw memory, so a moment must be laid out as its parameter is.
            like = parameters[int(index)]
            moments[int(index)][name] = (
                torch.empty_like(like).copy_(value) if value.shape == like.shape else value
            )
    trainer.network.load_state_dict(weights["network"])
    trainer.best = weights["best"]
    if optimiser:
        trainer.optimiser.load_state_dict({**trainer.optimiser.state_dict(), "state": moments})
