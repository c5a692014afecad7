"""Minimising a smooth function. SciPy would add a third to the base install."""

from collections import deque
from collections.abc import Callable

import numpy as np

from earbird.audio.blocks import Floats

_MEMORY, _LEAST_STEPS, _MOST_STEPS, _MOST_CUTS = 8, 5, 100, 12


def minimise(
    function: Callable[[Floats], tuple[float, Floats]], start: Floats, *, tolerance: float
) -> Floats:
    """L-BFGS (Nocedal 1980), until a step gains less than that share of the value.

    `function` gives a value above 0 and its gradient.
    """
    point, (value, gradient) = start, function(start)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    for number in range(_MOST_STEPS):
        step = -_divided(gradient, history)
        for _ in range(_MOST_CUTS):
            next_value, next_gradient = function(point + step)
            if next_value <= value + 1e-4 * np.vdot(gradient, step):
                break
            step *= 0.3
        else:
            break
        change = next_gradient - gradient
        if (curvature := float(np.vdot(step, change))) > 1e-10:
            history.append((step, change, curvature))
        gain, point, value, gradient = value - next_value, point + step, next_value, next_gradient
        if gain <= tolerance * value and number >= _LEAST_STEPS:
            break
    return point


def _divided(gradient: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    """The gradient divided by the curvature that the last steps showed."""
    direction, shares = gradient.copy(), []
    for step, change, curvature in reversed(history):
        shares.append(np.vdot(step, direction) / curvature)
        direction -= shares[-1] * change
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / np.vdot(change, change)
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += step * (share - np.vdot(change, direction) / curvature)
    return direction
