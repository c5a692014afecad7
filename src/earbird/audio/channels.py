"""From a recording's channels to one."""

from typing import Literal, TypeAlias

Channel: TypeAlias = Literal["auto", "mean"] | int
