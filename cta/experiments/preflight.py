"""Find at the start what would otherwise fail at the first evaluation, hours later."""

import jax
import numpy as np

from utils.errors import UserError
from utils.training.learner import Learner
from utils.training.state import State


def check_acts(learner: Learner, state: State) -> None:
    """Trace the agent's `act`, which computes nothing. An error in the agent's own code keeps its traceback."""
    agent, one = learner.agent, learner.input
    name, size = type(agent).__name__, agent.memory_size()
    observations, goals = (np.zeros((1, *x.shape), x.dtype) for x in (one, learner.goal_input))
    inputs = observations, goals, np.zeros((1, size), np.float32), jax.random.key(0), np.float32(0)
    actions, memory = jax.eval_shape(lambda state, *inputs: learner.apply(state, 'act', *inputs), state, *inputs)
    expected = () if agent.config.discrete else (agent.spec.action_dim,)
    if actions.shape[1:] != expected:
        raise UserError(f'{name}.act gives an action of shape {actions.shape[1:]}, but the data has {expected}.')
    if memory.shape[1:] != (size,):
        raise UserError(f'{name}.act gives a memory of shape {memory.shape[1:]}, but memory_size() is {size}.')
