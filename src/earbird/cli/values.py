"""Options' values as people type them: what a table's cell may hold, an option may."""

import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable

from earbird.catalogue.places import latitude_in, longitude_in, metres_in
from earbird.tables import number_in


def _explained(read: Callable[[str], float]) -> Callable[[str], float]:
    """argparse shows the message of no other error."""

    def value(text: str) -> float:
        try:
            return read(text)
        except ValueError as problem:
            raise ArgumentTypeError(str(problem)) from None

    return value


latitude, longitude, metres = map(_explained, (latitude_in, longitude_in, metres_in))


def box(text: str) -> tuple[float, ...]:
    if len(parts := text.split(";" if ";" in text else ",")) != 4:
        raise ArgumentTypeError(f"{text!r} is not south,west,north,east")
    return tuple(read(part) for read, part in zip((latitude, longitude) * 2, parts, strict=True))


def number(text: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ArgumentTypeError(f"{text!r} is ambiguous: it may or may not mean thousands")
    if math.isnan(value := number_in(text)):
        raise ArgumentTypeError(f"{text!r} is not a number")
    return value


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def positive_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)
