"""The cutters that a model file can name."""

from typing import TypeAlias

from earbird.cutters.cell_filter import FilteredCells
from earbird.cutters.median_clipping import SignalSegments
from earbird.cutters.windows import Windows

Cutter: TypeAlias = Windows | SignalSegments | FilteredCells

CUTTERS: dict[str, type[Cutter]] = {"windows": Windows, "signal": SignalSegments, "cells": FilteredCells}
