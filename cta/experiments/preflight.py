"""Find at the start what would otherwise fail at the first evaluation, hours later."""

import dataclasses
from typing import Any

import jax
import numpy as np

from agents.parts.agent import Spec
from agents.parts.networks import has_mlp
from cta.experiments.experiment import Experiment
from utils.data.dataset import Dataset
from utils.errors import UserError
from utils.training.learner import Learner
from utils.training.state import State


def check_acts(learner: Learner, state: State) -> Any:
    """Trace the agent's `act`, which computes nothing, and give its jaxpr. An error there keeps its traceback."""
    agent, one = learner.agent, learner.input
    name, size = type(agent).__name__, agent.memory_size()
    observations, goals = (np.zeros((1, *x.shape), x.dtype) for x in (one, learner.goal_input))
    inputs = observations, goals, np.zeros((1, size), np.float32), jax.random.key(0), np.float32(0)
    trace = jax.make_jaxpr(lambda state, *inputs: learner.apply(state, 'act', *inputs), return_shape=True)
    traced, (actions, memory) = trace(state, *inputs)
    expected = () if agent.config.discrete else (agent.spec.action_dim,)
    if actions.shape[1:] != expected:
        raise UserError(f'{name}.act gives an action of shape {actions.shape[1:]}, but the data has {expected}.')
    if memory.shape[1:] != (size,):
        raise UserError(f'{name}.act gives a memory of shape {memory.shape[1:]}, but memory_size() is {size}.')
    return traced.jaxpr


def check_precision(learner: Learner, state: State) -> None:
    """Refuse a precision that no layer would use, so that a run never records one that it was not trained in."""
    if learner.precision != 'float32' and not has_mlp(state.params):
        raise UserError(
            f'--precision={learner.precision} has no effect on {type(learner.agent).__name__}: '
            'it applies to networks from `self.mlp` and `self.actor_mlp`.'
        )


def goal_columns_fault(experiment: Experiment, spec: Spec, train: Dataset) -> str | None:
    """What goes wrong in a user's agent with `spec.goal_columns`, but not with whole states as goals."""

    def fault(spec: Spec) -> str | None:
        learner = Learner(experiment.agent.build(experiment.config, spec), experiment.schedule.steps)
        try:
            act = check_acts(learner, jax.eval_shape(learner.init, 0, learner.constants(train)))
        except Exception as error:  # One that whole states raise too comes again in training, with its traceback.
            return f'{type(error).__name__}: {error}'.partition('\n')[0][:200]
        # A slice that was meant for a whole state may be empty, which raises nothing.
        slices = (x for x in act.eqns if x.primitive.name == 'slice' and x.invars[0].aval.size)
        return None if all(x.outvars[0].aval.size for x in slices) else 'a slice in its `act` is empty'

    (width,), columns = spec.observation_shape, spec.goal_columns or ()
    if len(columns) == 1 < width:  # One column would broadcast against a whole state.
        spec = dataclasses.replace(spec, goal_columns=columns * (width + 1))
    found = fault(spec)
    return found if found and not fault(dataclasses.replace(spec, goal_columns=None)) else None
