"""A checkpoint of weights alone: in float16, without the optimiser's state or the target networks."""

from collections.abc import Mapping

import numpy as np

from utils.training.learner import online_name

WEIGHTS = ('params/', 'fixed/')
MARK = 'weights_only'


def _online(name: str, arrays: Mapping[str, np.ndarray]) -> str:
    """The stored name of the parameter that a target follows. That parameter is under 'fixed/' if it is frozen."""
    path = online_name(name.partition('/')[2])
    return next(part + path for part in WEIGHTS if part + path in arrays)


def pack(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A target keeps only its name. The dataset's statistics stay exact, and so does a weight too large for float16."""
    packed = {name: x for name, x in arrays.items() if not name.startswith('optimizer/')} | {MARK: np.array(True)}
    for name, x in arrays.items():
        if name.startswith(WEIGHTS) and _online(name, arrays) != name:
            packed[name] = np.zeros(0, np.float16)
        elif name.startswith(WEIGHTS) and x.dtype == np.float32 and (np.abs(x) <= np.finfo(np.float16).max).all():
            packed[name] = x.astype(np.float16)
    return packed


def unpack(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Weights in float32, with each target a copy of the network that it follows. A whole checkpoint is unchanged."""
    if MARK not in arrays:
        return arrays
    weights = {name: arrays[_online(name, arrays)] for name in arrays if name.startswith(WEIGHTS)}
    return arrays | {name: x.astype(np.float32) if x.dtype == np.float16 else x for name, x in weights.items()}
