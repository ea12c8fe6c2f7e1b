"""What a saved run's networks say about rows of a dataset."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from cta.policy import Policy
from utils.data.dataset import Dataset
from utils.data.sampler import Index, join_frames
from utils.training.learner import Learner
from utils.training.state import State

BATCH = 256


@functools.partial(jax.jit, static_argnums=0)
def _dual_value(learner: Learner, state: State, *pair: Array) -> Any:
    # Each φ belongs with its own ψ. The product of the two means would be half noise.
    return learner.apply(state, 'dual_value', *(learner.observe(state.constants, x) for x in pair)).mean(0)


def dual_value(policy: Policy, observations: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """φ(s)·ψ(g) / √dim, as the mean over the ensemble. A run with a frozen representation holds no trained φ."""
    return np.asarray(_dual_value(policy.learner, policy.state, observations, goals))


def over_rows(function: Callable[..., np.ndarray], policy: Policy, data: Dataset, *rows: np.ndarray) -> np.ndarray:
    """`function` of the observations at each array of rows, a batch at a time, with frames stacked as in training."""
    index, answers = jax.tree.map(jax.numpy.asarray, Index.of(data)), []
    for start in range(0, len(rows[0]), BATCH):
        # The last batch is filled up, so that one shape is compiled.
        stacks = (index.stacked(np.resize(x[start : start + BATCH], BATCH), policy.view.frame_stack) for x in rows)  # type: ignore[arg-type]
        answers.append(function(*(np.asarray(join_frames(data.observations[np.asarray(x)])) for x in stacks)))  # type: ignore[arg-type]
    return np.concatenate(answers)[: len(rows[0])]
