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

FORMAT_VERSION = 1
_KEY = "earbird"


@dataclass
class RunState:
    """Where a run stands.

    Every random draw of a step comes from generators seeded with the recipe's seed and `step`, so
    those two are the whole random state, on any device.
    """

    settings: dict[str, Any]
    data: str
    step: int = 0
    done: float = 0.0
    trained_s: float = 0.0
    budget_s: float | None = None
    losses: list[float] = field(default_factory=list)
    history: list[dict[str, float | None]] = field(default_factory=list)


def save_checkpoint(
    path: Path, state: RunState, network: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> None:
    tensors = {f"network.{name}": value for name, value in network.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in moments.items()}
    metadata = {_KEY: json.dumps({"format_version": FORMAT_VERSION, **asdict(state)})}
    with write_atomically(path) as file:
        file.write(
            safetensors.torch.save(
                {name: each.cpu().contiguous() for name, each in tensors.items()}, metadata
            )
        )


def read_state(path: Path, *, settings: dict[str, Any], data: str) -> RunState:
    """The state in a checkpoint, if it belongs to a run with these settings and data."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            fields = json.loads(file.metadata()[_KEY])
        if fields.pop("format_version") > FORMAT_VERSION:
            raise ModelError(f"{path}: written by a newer earbird. Upgrade earbird")
        state = RunState(**fields)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path}: not an earbird checkpoint, or a damaged one ({error})") from None
    changes = [
        f"{name} was {old}, now {settings.get(name)}"
        for name, old in state.settings.items()
        if settings.get(name) != old
    ]
    if state.data != data:
        changes.append("the recordings or their labels differ")
    if changes:
        raise UsageError(
            f"{path.parent} holds another training ({'; '.join(changes)}). "
            "Repeat its command to go on with it, or choose another folder"
        )
    return state


def restore(path: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> None:
    weights, parameters = {}, list(network.parameters())
    moments: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, value in safetensors.torch.load(path.read_bytes()).items():
        part, name = key.split(".", 1)
        if part == "network":
            weights[name] = value
        else:
            index, name = name.split(".")
            # The fused optimiser walks raw memory, so a moment must be laid out as its parameter is.
            like = parameters[int(index)]
            moments[int(index)][name] = (
                torch.empty_like(like).copy_(value) if value.shape == like.shape else value
            )
    network.load_state_dict(weights)
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
