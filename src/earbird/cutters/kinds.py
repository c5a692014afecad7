"""The cutters that a model file can name."""

from earbird.cutters.cell_filter import FilteredCells
from earbird.cutters.median_clipping import SignalSegments
from earbird.cutters.windows import Windows

type Cutter = Windows | SignalSegments | FilteredCells

CUTTERS: dict[str, type[Cutter]] = {"windows": Windows, "signal": SignalSegments, "cells": FilteredCells}
