"""Read a value as a number of steps."""

import numpy as np

from agents.parts.agent import Config

LEAST_DISCOUNT = 1e-3  # A value at or below the least possible return reads as the d with γᵈ equal to this.


def steps_to_goal(values: np.ndarray, config: Config) -> np.ndarray:
    """The d that solves V = −(1 − γᵈ) / (1 − γ), or V = γᵈ without `gc_negative`, for values of any shape.

    A value above that of the goal itself gives a negative d.
    """
    discount = config['discount']
    discounted = 1 + (1 - discount) * values if config.get('gc_negative', True) else values
    return np.log(np.maximum(discounted, LEAST_DISCOUNT)) / np.log(discount)
