"""A trained agent, for evaluation and for other programs."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from utils.environments.episodes import View
from utils.errors import UserError
from utils.training.learner import Learner
from utils.training.state import State

PLATFORMS = ('cpu', 'cuda', 'rocm', 'tpu')


def policy_step(
    learner: Learner, state: State, observations: Array, goals: Array, memory: Array, noise: Array, temperature: Array
) -> tuple[Array, Array]:
    """`noise` holds a seed and a step for each row."""
    keys = jax.vmap(lambda pair: jax.random.fold_in(jax.random.key(pair[0]), pair[1]))(noise)
    return learner.act(state, observations, goals, memory, keys, temperature)


def _first_row_seed(seed: int) -> np.uint32:
    return np.random.SeedSequence(seed).generate_state(1)[0]


_step = jax.jit(policy_step, static_argnums=0)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _of_pair(learner: Learner, method: Any, state: State, *pair: Array) -> Any:
    return learner.apply(state, method, *(learner.observe(state.constants, x) for x in pair))


def _analogy(agent: Any, observations: Array, goals: Array) -> Any:
    return agent.analogy({'s': observations, 'g': goals}, 's', 'g')


class Policy:
    """Takes one observation or a batch, in the environment's own units, and answers in kind."""

    def __init__(self, learner: Learner, state: State, on_cpu: bool = False) -> None:
        self.learner = learner
        self.state = jax.device_put(state._replace(optimizer=None), jax.devices('cpu')[0] if on_cpu else None)
        self.memory_size = learner.agent.memory_size()
        goals = (state.constants.get(key) for key in ('goal_bank', 'goal_columns'))
        self.view = View(learner.agent.spec.observation_shape[-1], learner.sampler.frame_stack, *goals)
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Start an episode: forget any plan in progress, and seed the policy's noise."""
        self._seed, self._steps = _first_row_seed(seed), 0
        self._memory: np.ndarray | None = None

    def act(self, observations: ArrayLike, goals: ArrayLike, temperature: float = 0.0) -> np.ndarray:
        """Actions toward the goals. For an agent that holds a plan, each call is the next step of the same episodes."""
        single, (states, goals) = self._batched(observations, goals)
        if self._memory is None or not self.memory_size:
            self._memory = np.zeros((len(states), self.memory_size), np.float32)
        if len(self._memory) != len(states):
            raise UserError(f'{len(self._memory)} episodes are in progress, not {len(states)}. Call reset() first.')
        seeds = self._seed + np.arange(len(states), dtype=np.uint32)
        noise = np.stack([seeds, np.full_like(seeds, self._steps)], axis=1)
        actions, self._memory = self.step(states, goals, self._memory, noise, temperature)
        self._steps += 1
        return actions[0] if single else actions

    def value(self, observations: ArrayLike, goals: ArrayLike) -> np.ndarray:
        """V(s, g): higher is nearer."""
        single, pair = self._batched(observations, goals)
        values = _of_pair(self.learner, 'state_value', self.state, *pair)
        if values is None:
            raise UserError(f'{type(self.learner.agent).__name__} has no value of a state and a goal.')
        return np.asarray(values)[0 if single else ...]

    def analogy(self, observations: ArrayLike, goals: ArrayLike) -> np.ndarray:
        """α(s, g) = ψ(g) − ψ(s)."""
        if not self.learner.agent.has_dual:
            raise UserError(f'{type(self.learner.agent).__name__} has no dual representation.')
        single, pair = self._batched(observations, goals)
        return np.asarray(_of_pair(self.learner, _analogy, self.state, *pair))[0 if single else ...]

    def step(
        self, observations: np.ndarray, goals: np.ndarray, memory: np.ndarray, noise: np.ndarray, temperature: float
    ) -> tuple[np.ndarray, np.ndarray]:
        actions, memory = _step(self.learner, self.state, observations, goals, memory, noise, np.float32(temperature))
        return np.array(actions), np.asarray(memory)

    def export(self, temperature: float = 0.0) -> jax.export.Exported:
        """(observations, goals, memory) to (actions, memory), for a batch of any size. From a memory of zeros it acts
        as `act` does after `reset()`: the memory's last column counts the steps."""
        state = jax.tree.map(np.asarray, self.state)
        desired = self.view.goal_columns

        def policy(observations: Array, goals: Array, memory: Array) -> tuple[Array, Array]:
            goals = goals if desired is None else self.view.whole_goal(goals)
            seeds = _first_row_seed(0) + jnp.arange(memory.shape[0], dtype=jnp.uint32)
            noise = jnp.stack([seeds, memory[:, -1].astype(jnp.uint32)], axis=1)
            actions, kept = policy_step(
                self.learner, state, observations, goals, memory[:, :-1], noise, jnp.float32(temperature)
            )
            return actions, jnp.concatenate([kept, memory[:, -1:] + 1], axis=1)

        (batch,), one = jax.export.symbolic_shape('batch'), self.learner.input
        return jax.export.export(jax.jit(policy), platforms=PLATFORMS)(
            jax.ShapeDtypeStruct((batch, *one.shape), one.dtype),
            jax.ShapeDtypeStruct((batch, *(one if desired is None else desired).shape), one.dtype),
            jax.ShapeDtypeStruct((batch, self.memory_size + 1), jnp.float32),
        )

    def _batched(self, observations: Any, goals: Any) -> tuple[bool, list[Any]]:
        expected, arrays = self.learner.input, [self.view.frame(x) for x in (observations, goals)]
        if self.view.goal_columns is not None and arrays[1].shape[-1:] == self.view.goal_columns.shape:
            arrays[1] = self.view.whole_goal(arrays[1].astype(np.float32))
        for name, array in zip(('observations', 'goals'), arrays, strict=True):
            if expected.shape not in (array.shape, array.shape[1:]):
                raise UserError(
                    f'The {name} have shape {array.shape}. The policy takes {expected.shape}, or a batch of those.'
                )
            if not np.can_cast(array.dtype, expected.dtype, 'same_kind') or not np.isfinite(array).all():
                raise UserError(f'The {name} must be finite {expected.dtype} values.')
        batches = [array.astype(expected.dtype).reshape(-1, *expected.shape) for array in arrays]
        if len({len(batch) for batch in batches} - {1}) > 1:
            raise UserError(f'There are {len(batches[0])} observations but {len(batches[1])} goals.')
        return all(array.shape == expected.shape for array in arrays), list(np.broadcast_arrays(*batches))
