"""Coordinates and elevations as people type them. Each function raises ValueError with what is wrong."""

import math
import re
import unicodedata

from earbird.circumstances import HIGHEST_M, LOWEST_M
from earbird.tables import number_in

_NUMBER = r"\d+(?:\.\d*)?|\.\d+"
_ANGLE = re.compile(
    rf"(?P<before>[nsew])? ?(?P<sign>[-+])? ?(?P<degrees>(?:{_NUMBER})(?:e[-+]\d+)?)"
    rf"(?: (?P<minutes>{_NUMBER})(?: (?P<seconds>{_NUMBER}))?)? ?(?P<after>[nsew])?"
)
_MARKS = str.maketrans(
    dict.fromkeys("°º˚:'\"\N{PRIME}″\N{RIGHT SINGLE QUOTATION MARK}”\N{ACUTE ACCENT}", " ")
    | {",": ".", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"}
)
_METRES_PER_FOOT = 0.3048


def latitude_in(text: str) -> float:
    """Degrees north, from `-42.5`, `42,5 S` or `42° 30' S`."""
    return _degrees_in(text, "ns", 90)


def longitude_in(text: str) -> float:
    """Degrees east, from `-76.45`, `76,45 W` or `76° 27' W`."""
    return _degrees_in(text, "ew", 180)


def metres_in(text: str, *, in_feet: bool = False) -> float:
    """An elevation such as `1200`, `1200,5`, `1 200 m` or `4000 ft`."""
    plain = " ".join(text.casefold().split())
    number, *unit = re.split(r" ?(m|ft|feet)\.?(?: ?a\.?s\.?l\.?)?$", plain)
    if re.fullmatch(r"[1-9][.,]\d{3}", number):
        raise ValueError(f"{text!r} is ambiguous: it may or may not mean thousands")
    if math.isnan(value := number_in(number)):
        raise ValueError(f"{text!r} is not a number of metres")
    in_feet = unit[0] != "m" if unit else in_feet
    metres = value * (_METRES_PER_FOOT if in_feet else 1)
    if not LOWEST_M <= metres <= HIGHEST_M:
        raise ValueError(f"{text!r} is not from {LOWEST_M} to {HIGHEST_M} m")
    return metres


def _degrees_in(text: str, sides: str, limit: int) -> float:
    plain = re.sub(r"(?<=[nsew])(orth|outh|ast|est)\b|deg(rees)?", "", text.casefold())
    problem = ValueError(f"{text!r} is not a number of degrees {' or '.join(sides.upper())}")
    if not (
        parts := _ANGLE.fullmatch(" ".join(unicodedata.normalize("NFKC", plain.translate(_MARKS)).split()))
    ):
        raise problem
    side = (parts["before"] or "") + (parts["after"] or "")
    *whole, last = (each for each in parts.group("degrees", "minutes", "seconds") if each)
    numbers = [float(each) for each in (*whole, last)]
    if side not in ("", *sides) or not all(map(str.isdigit, whole)) or max(numbers[1:], default=0) >= 60:
        raise problem
    if (parts["sign"], side) in (("-", sides[0]), ("+", sides[1])):
        raise ValueError(f"{text!r} is ambiguous: its sign and its letter disagree")
    if (degrees := sum(number / 60**at for at, number in enumerate(numbers))) > limit:
        raise ValueError(f"{text!r} is not from -{limit} to {limit}")
    return -degrees if parts["sign"] == "-" or side == sides[1] else degrees
