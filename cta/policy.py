"""A trained agent, for evaluation and for other programs."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from utils.data.units import channels_last, needs_float64, units_in
from utils.environments.episodes import Spaces, View
from utils.environments.fit import check_policy
from utils.errors import UserError
from utils.training.learner import Learner
from utils.training.state import State

PLATFORMS = ('cpu', 'cuda', 'rocm', 'tpu')


def policy_step(
    learner: Learner, state: State, observations: Array, goals: Array, memory: Array, noise: Array, temperature: Array
) -> tuple[Array, Array]:
    """`noise` holds a seed and a step for each row."""
    return learner.act(state, observations, goals, memory, jax.vmap(step_key)(noise), temperature)


def step_key(noise: Array) -> Array:
    return jax.random.fold_in(jax.random.key(noise[0]), noise[1])


def _first_row_seed(seed: int) -> np.uint32:
    return np.random.SeedSequence(seed).generate_state(1)[0]


_step = jax.jit(policy_step, static_argnums=0)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _of_pair(learner: Learner, method: Any, state: State, *pair: Array) -> Any:
    return learner.apply(state, method, *learner.observe_pair(state.constants, *pair))


def _analogy(agent: Any, observations: Array, goals: Array) -> Any:
    return agent.analogy({'observations': observations, 'goals': goals}, 'observations', 'goals')


class Policy:
    """Takes one observation or a batch, in the environment's own units, and answers in kind."""

    def __init__(self, learner: Learner, state: State, on_cpu: bool = False) -> None:
        self.learner = learner
        self.state = jax.device_put(state._replace(optimizer=None), jax.devices('cpu')[0] if on_cpu else None)
        self.memory_size = learner.agent.memory_size()
        bank, columns = (jax.device_get(state.constants.get(key)) for key in ('goal_bank', 'goal_columns'))
        width, units = learner.agent.spec.observation_shape[-1], units_in(state.constants)
        self.view = View(width, learner.sampler.frame_stack, bank, columns, units)
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Start an episode: forget any plan in progress, and seed the policy's noise."""
        self._seed, self._steps = _first_row_seed(seed), 0
        self._memory: np.ndarray | None = None

    def act(self, observations: ArrayLike, goals: ArrayLike, temperature: float = 0.0) -> np.ndarray:
        """Actions toward the goals. For an agent that holds a plan, each call is the next step of the same episodes."""
        single, (states, goals) = self.inputs(observations, goals)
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
        single, pair = self.inputs(observations, goals)
        values = _of_pair(self.learner, 'state_value', self.state, *pair)
        if values is None:
            raise UserError(f'{type(self.learner.agent).__name__} has no value of a state and a goal.')
        return np.asarray(values)[0 if single else ...]

    def analogy(self, observations: ArrayLike, goals: ArrayLike) -> np.ndarray:
        """α(s, g) = ψ(g) − ψ(s)."""
        if not self.learner.agent.has_dual:
            raise UserError(f'{type(self.learner.agent).__name__} has no dual representation.')
        single, pair = self.inputs(observations, goals)
        return np.asarray(_of_pair(self.learner, _analogy, self.state, *pair))[0 if single else ...]

    def step(
        self, observations: np.ndarray, goals: np.ndarray, memory: np.ndarray, noise: np.ndarray, temperature: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """One step for the evaluator, whose workers have already converted the observations and the goals."""
        actions, memory = _step(self.learner, self.state, observations, goals, memory, noise, np.float32(temperature))
        return np.array(actions), np.asarray(memory)

    def export(self, temperature: float = 0.0) -> jax.export.Exported:
        """(observations, goals, memory) to (actions, memory), for a batch of any size. From a memory of zeros it acts
        as `act` does after `reset()`: the memory's last column counts the steps."""
        state = jax.tree.map(np.asarray, self.state)
        view, one = self.view, self.learner.input
        wide = needs_float64(view.units)

        def policy(observations: Array, goals: Array, memory: Array) -> tuple[Array, Array]:
            observations = view.convert(channels_last(view.units, observations))
            goals = view.goal(channels_last(view.units, goals))
            with jax.enable_x64(False):  # Only the conversion may be in float64, so that the noise is that of `act`.
                seeds = _first_row_seed(0) + jnp.arange(memory.shape[0], dtype=jnp.uint32)
                noise = jnp.stack([seeds, memory[:, -1].astype(jnp.uint32)], axis=1)
                actions, kept = policy_step(
                    self.learner, state, observations, goals, memory[:, :-1], noise, jnp.float32(temperature)
                )
                return actions, jnp.concatenate([kept, memory[:, -1:] + 1], axis=1)

        (batch,), dtype = jax.export.symbolic_shape('batch'), np.float64 if wide else one.dtype
        shape = (one.shape[-1], *one.shape[:-1]) if view.units.get('units_channels_first') else one.shape
        with jax.enable_x64(wide):
            return jax.export.export(jax.jit(policy), platforms=PLATFORMS)(
                jax.ShapeDtypeStruct((batch, *shape), dtype),
                jax.ShapeDtypeStruct(
                    (batch, *(shape if view.goal_columns is None else view.goal_columns.shape)), dtype
                ),
                jax.ShapeDtypeStruct((batch, self.memory_size + 1), jnp.float32),
            )

    def check_fits(self, spaces: Spaces) -> None:
        """Refuse an environment whose observations, actions or goals are not this policy's."""
        agent, constants, bounds = self.learner.agent, self.state.constants, None
        if not agent.config.discrete:
            ones = np.ones(agent.spec.action_dim)
            centre, radius = constants.get('action_centre', 0 * ones), constants.get('action_radius', ones)
            bounds = np.array([centre - radius, centre + radius])
        check_policy(self.view, agent.spec.observation_shape, agent.spec.action_dim, bounds, spaces)

    def inputs(self, observations: Any, goals: Any) -> tuple[bool, list[Any]]:
        """Whether the two are a single pair, and both as batches of one size, as the networks take them."""
        view, expected = self.view, self.learner.input
        observations, goals = view.frame(observations), view.frame(goals)
        goal_shape = expected.shape if view.goal_columns is None else view.goal_columns.shape
        for name, array, shape in (('observations', observations, expected.shape), ('goals', goals, goal_shape)):
            if not {shape, expected.shape} & {array.shape, array.shape[1:]}:
                raise UserError(f'The {name} have shape {array.shape}. The policy takes {shape}, or a batch of those.')
            if not np.can_cast(array.dtype, expected.dtype, 'same_kind') or not np.isfinite(array).all():
                raise UserError(f'The {name} must be finite {expected.dtype} values.')
        batches = [
            array.astype(expected.dtype).reshape(-1, *one.shape)
            for array, one in ((view.convert(observations), expected), (view.goal(goals), self.learner.goal_input))
        ]
        if len({len(batch) for batch in batches} - {1}) > 1:
            raise UserError(f'There are {len(batches[0])} observations but {len(batches[1])} goals.')
        rows = np.broadcast_shapes(*(batch.shape[:1] for batch in batches))
        single = observations.ndim == goals.ndim == expected.ndim
        return single, [np.broadcast_to(batch, rows + batch.shape[1:]) for batch in batches]
