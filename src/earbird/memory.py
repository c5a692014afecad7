"""Keeping freed memory for its next use. glibc hands large arrays back, and getting them again is slow."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# The options of glibc's mallopt, and the usual number of mapped blocks.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _USUAL_MAPPED = -1, -3, -4, 65_536


def keep_some_memory() -> None:
    """For the rest of the process. Arrays of over 32 MB are still handed back."""
    _set({_TRIM_THRESHOLD: 256 << 20, _MMAP_THRESHOLD: 32 << 20, _MMAP_MAX: _USUAL_MAPPED})


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep all of it meanwhile, which can save half of a training step."""
    _set({_MMAP_MAX: 0, _TRIM_THRESHOLD: 2**31 - 1})
    try:
        yield
    finally:
        keep_some_memory()
        if libc := _glibc():
            libc.malloc_trim(0)


def _set(options: dict[int, int]) -> None:
    if libc := _glibc():
        for option, value in options.items():
            libc.mallopt(option, value)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None
