"""Apply a saved run's networks to the states of a dataset."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from cta.policy import Policy
from utils.data.dataset import Dataset
from utils.data.sampler import Index
from utils.errors import UserError
from utils.training.learner import Learner
from utils.training.state import State

BATCH = 256
PairFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Of observations and goals, both (B, ...).
DUAL_VALUE, VALUE = 'φ(s)·ψ(g)', 'V(s, g)'


@functools.partial(jax.jit, static_argnums=0)
def _dual_value(learner: Learner, state: State, *pair: Array) -> Any:
    # The mean of the members' products: a member's φ has no meaning with another member's ψ.
    return learner.apply(state, 'dual_value', *learner.observe_pair(state.constants, *pair)).mean(0)


def value_functions(policy: Policy) -> dict[str, PairFunction]:
    """The run's values, by name. A frozen representation has no trained φ, and some agents have no V."""
    agent, functions = policy.learner.agent, dict[str, PairFunction]()
    if not agent.has_dual:
        raise UserError(f'{type(agent).__name__} has no dual representation.')
    if not agent.spec.frozen_dual:
        functions[DUAL_VALUE] = lambda *pair: np.asarray(
            _dual_value(policy.learner, policy.state, *policy.inputs(*pair)[1])
        )
    with contextlib.suppress(UserError):
        policy.value(*np.zeros((2, BATCH, *policy.learner.input.shape), policy.learner.input.dtype))
        functions[VALUE] = policy.value
    return functions


def apply_at(function: PairFunction, policy: Policy, data: Dataset, *indices: np.ndarray) -> np.ndarray:
    """`function` of the states and the goals at two arrays of indices (N,), with frames stacked as in training."""

    def frames(rows: np.ndarray) -> np.ndarray:
        return policy.view.frame(data.observations[rows]) if data.pixels else data.precise(rows)

    index, outputs = jax.tree.map(jax.numpy.asarray, Index.of(data)), []
    for start in range(0, len(indices[0]), BATCH):
        # The last batch is padded, so that one shape is compiled.
        stacks = (index.stacked(np.resize(x[start : start + BATCH], BATCH), policy.view.frame_stack) for x in indices)  # type: ignore[arg-type]
        outputs.append(function(*(np.concatenate(list(map(frames, np.transpose(x))), axis=-1) for x in stacks)))
    return np.concatenate(outputs)[: len(indices[0])]
