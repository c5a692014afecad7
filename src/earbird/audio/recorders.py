"""When and where a recording was made, as its recorder wrote it in the header or the name."""

from pathlib import Path

from earbird.circumstances import UNKNOWN, Circumstances


def read_circumstances(path: Path) -> Circumstances:
    return UNKNOWN
