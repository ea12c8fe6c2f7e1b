"""Everything that decides a run's next weights."""

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from utils.errors import UserError

Arrays = dict[str, Any]


class State(NamedTuple):
    step: Any
    seed: Any
    params: Arrays  # The trained parameters. Keys are paths, such as 'value/0/kernel'.
    fixed: Arrays  # The target and frozen parameters.
    constants: Arrays  # Statistics of the dataset, computed before training.
    optimizer: Any


class Stream(enum.IntEnum):
    INIT = 0
    BATCH = 1
    LOSS = 2
    VALIDATION = 3


def stream_key(seed: Any, stream: Stream, step: Any) -> Array:
    """A key depends only on the seed, its purpose and the step, so logging and evaluation never change weights."""
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), int(stream)), step)


def _named(state: State) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator='/'): leaf for path, leaf in leaves}


def to_arrays(state: State) -> dict[str, np.ndarray]:
    return {name: np.asarray(leaf) for name, leaf in _named(state).items()}


def section(arrays: Mapping[str, np.ndarray], name: str) -> Arrays:
    return {key.removeprefix(f'{name}/'): value for key, value in arrays.items() if key.startswith(f'{name}/')}


def from_arrays(arrays: Mapping[str, np.ndarray], like: State, origin: str) -> State:
    """The inverse of `to_arrays`. `like` gives the structure and the shapes that the agent expects."""
    expected = _named(like)
    extra = [name for name in arrays if name not in expected and name.startswith(('params/', 'fixed/'))]
    for name in [*expected, *extra]:
        stored, wanted = (source[name].shape if name in source else 'absent' for source in (arrays, expected))
        if stored != wanted:
            raise UserError(
                f'{origin} is a checkpoint of another agent, or of other sizes: '
                f'{name} is {stored} there, {wanted} here.'
            )
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in expected])
