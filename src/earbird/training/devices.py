"""The device that trains."""

import os
from contextlib import AbstractContextManager, nullcontext

import torch

from earbird.errors import UsageError
from earbird.models.devices import parse_device


def choose_device(device: str) -> torch.device:
    """`auto` is the best that works. Any other is that one, or an error."""
    kind, number = parse_device(device)
    if number is None:
        number = int(os.environ.get("LOCAL_RANK", 0))  # under torchrun, each process has its own GPU
    if kind == "auto" and "LOCAL_RANK" in os.environ:
        kind = "cuda" if torch.cuda.is_available() else "cpu"  # all must choose alike
    if kind == "auto":
        choices = (torch.device("cuda", 0), torch.device("mps"), torch.device("cpu"))
        return next(each for each in choices if not _obstacle(each))
    chosen = torch.device(kind, number) if kind == "cuda" else torch.device(kind)
    if obstacle := _obstacle(chosen):
        raise UsageError(f"device {device}: {obstacle}")
    return chosen


def computing_on(device: torch.device) -> AbstractContextManager[object]:
    """CUDA's streams and random numbers are those of the current GPU, which is otherwise the first."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


def _obstacle(device: torch.device) -> str:
    if device.type == "cuda" and not torch.backends.cuda.is_built():
        return "this PyTorch was built without CUDA. pytorch.org tells how to install one with it"
    if device.type == "mps" and not torch.backends.mps.is_available():
        return "PyTorch finds no Apple GPU"
    try:
        if device.type == "cuda" and device.index >= (count := torch.cuda.device_count()) > 0:
            return f"there is no such GPU; the last is cuda:{count - 1}"
        torch.ones(1, device=device).sum().item()
    except RuntimeError as error:
        return str(error).strip().splitlines()[0]
    return ""


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware itself computes in bfloat16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
