"""The names of the devices that train and run models."""

import re

from earbird.errors import UsageError


def parse_device(device: str) -> tuple[str, int | None]:
    """Its kind, and the number of a GPU if it names one."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,2})?", device):
        raise UsageError(f"{device!r} is no device. Give auto, cpu, cuda, cuda:N or, to train, mps")
    kind, _, number = device.partition(":")
    return kind, int(number) if number else None
