"""An agent as pure functions: its first state, one update, and its policy. Written once for all agents."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array

from utils.data.dataset import Dataset
from utils.data.sampler import Batch, Index, Sampler, is_goal
from utils.training.precision import gradient_dtype
from utils.training.state import Arrays, State, Stream, stream_key

MOMENTS = ('observation_mean', 'observation_scale')  # The constants that standardise observations.


def online_name(name: str) -> str:
    """The parameter that a target follows; any other name is returned as it is."""
    *networks, leaf = name.split('/')
    return '/'.join([*(network.removeprefix('target_') for network in networks), leaf])


@dataclasses.dataclass(frozen=True, eq=False)
class Learner:
    agent: Any  # An `agents.parts.agent.Agent`.
    steps: int  # The length of a decaying schedule.
    precision: str = 'float32'  # Of the matrix products in the gradient of `loss`.

    @functools.cached_property
    def sampler(self) -> Sampler:
        config = self.agent.config
        return Sampler(self.agent.request, config.batch_size, config.frame_stack or 1, config.p_aug)

    @functools.cached_property
    def optimizer(self) -> optax.GradientTransformation:
        config = self.agent.config
        if config.lr_schedule == 'cosine':
            return self.agent.optimizer(optax.cosine_decay_schedule(config.lr, self.steps))
        return self.agent.optimizer(optax.constant_schedule(config.lr))

    @property
    def input(self) -> jax.ShapeDtypeStruct:
        """One observation as the agent gets it, with its frames stacked."""
        *image, channels = self.agent.spec.observation_shape
        return jax.ShapeDtypeStruct((*image, channels * self.sampler.frame_stack), jnp.uint8 if image else jnp.float32)

    @functools.cached_property
    def goal_input(self) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(self.agent.as_goal(np.empty(self.input.shape)).shape, self.input.dtype)

    def constants(self, dataset: Dataset) -> dict[str, np.ndarray]:
        constants = self.agent.statistics(dataset)
        if self.agent.config.standardize:
            mean, std = (np.tile(moment, self.sampler.frame_stack) for moment in dataset.moments())
            # A column that never moves in the data is only centred.
            constants |= {'observation_mean': mean, 'observation_scale': np.where(std > 1e-6, std, 1)}
        return constants

    def index(self, dataset: Dataset, constants: Mapping[str, Any]) -> Index:
        return Index.of(dataset, self.agent.segments(dataset, jax.tree.map(np.asarray, constants)))

    def init(self, seed: Any, constants: Mapping[str, Any]) -> State:
        spec, key = self.agent.spec, stream_key(seed, Stream.INIT, 0)
        sampler = dataclasses.replace(self.sampler, batch_size=1)
        picked = sampler.pick(Index.smallest(), key)
        observations = jnp.zeros((2, *spec.observation_shape), self.input.dtype)
        actions = jnp.zeros(2, int) if self.agent.config.discrete else jnp.zeros((2, spec.action_dim))
        batch = sampler.assemble(picked, jax.tree.map(lambda rows: observations[rows], picked.frames), actions, None)

        def losses(agent: Any) -> None:
            for name, value in constants.items():
                agent.put_variable('constants', name, value)
            agent.losses(self._prepare(constants, batch), key)

        drawn = flatten_dict(self.agent.init(key, method=losses)['params'], sep='/')
        return self.start({name: drawn[online_name(name)] for name in drawn}, seed, constants)

    def start(self, weights: Arrays, seed: Any, constants: Mapping[str, Any]) -> State:
        """The state at step 0 with these weights. Only what is trained gets optimiser state."""
        fixed = {k: v for k, v in weights.items() if online_name(k) != k or self.agent.is_frozen(k)}
        params = {k: v for k, v in weights.items() if k not in fixed}
        return State(jnp.int32(0), jnp.uint32(seed), params, fixed, dict(constants), self.optimizer.init(params))

    def apply(self, state: State, method: str | Callable[..., Any], *args: Any, **options: Any) -> Any:
        variables = {'params': unflatten_dict(state.params | state.fixed, sep='/'), 'constants': state.constants}
        return self.agent.apply(variables, *args, method=method, **options)

    def loss(self, params: Arrays, state: State, batch: Batch) -> tuple[Array, Arrays]:
        """The sum of the agent's losses, and the metrics."""
        batch, key = self._prepare(state.constants, batch), stream_key(state.seed, Stream.LOSS, state.step)
        with gradient_dtype(self.precision):
            losses, logged = self.apply(state._replace(params=params), 'losses', batch, key, mutable=['metrics'])
        total = sum(losses.values(), jnp.zeros(()))
        return total, {'loss': total, **{f'{k}_loss': v for k, v in losses.items()}, **logged.get('metrics', {})}

    def update(self, state: State, batch: Batch) -> tuple[State, Arrays]:
        """One optimiser step. Targets move toward the parameters as they stood before it."""
        grads, metrics = jax.grad(self.loss, has_aux=True)(state.params, state, batch)
        updates, optimizer = self.optimizer.update(grads, state.optimizer, state.params)
        fixed = state.fixed | {
            name: optax.incremental_update(state.params[online_name(name)], target, self.agent.config.tau)
            for name, target in state.fixed.items()
            if online_name(name) in state.params
        }
        params: Any = optax.apply_updates(state.params, updates)
        return state._replace(step=state.step + 1, params=params, fixed=fixed, optimizer=optimizer), metrics

    def act(
        self, state: State, observations: Array, goals: Array, memory: Array, keys: Array, temperature: Any
    ) -> tuple[Array, Array]:
        """Actions within the environment's bounds. Each episode has its own key, so none depends on the others."""

        def one(observation: Array, goal: Array, memory: Array, key: Array) -> tuple[Array, Array]:
            actions, memory = self.apply(state, 'act', observation[None], goal[None], memory[None], key, temperature)
            return actions[0], memory[0]

        observations, goals = self.observe_pair(state.constants, observations, goals)
        actions, memory = jax.vmap(one)(observations, goals, memory, keys)
        if self.agent.config.discrete:
            return actions, memory
        actions = jnp.clip(actions, -1, 1)
        if 'action_centre' in state.constants:
            actions = state.constants['action_centre'] + state.constants['action_radius'] * actions
        return actions, memory

    def embed(self, state: State, observations: Array) -> Array:
        """ψ of whole states, for an agent with a dual representation."""
        return self.apply(state, 'embed', self.agent.as_goal(self.observe(state.constants, observations)))

    def observe(self, constants: Mapping[str, Any], observations: Array) -> Array:
        if 'observation_mean' not in constants:
            return observations
        return (observations - constants['observation_mean']) / constants['observation_scale']

    def observe_pair(self, constants: Mapping[str, Any], observations: Array, goals: Array) -> tuple[Array, Array]:
        """Observations, and goals of the shape `goal_input`, both standardised."""
        of_goals = {name: self.agent.as_goal(x) for name, x in constants.items() if name in MOMENTS}
        return self.observe(constants, observations), self.observe(of_goals, goals)

    def _prepare(self, constants: Mapping[str, Any], batch: Batch) -> Batch:
        """The batch with its observations standardised, its goals cut, and its actions within [-1, 1] or one-hot."""
        states = {name: self.observe(constants, x) for name, x in batch.items() if name in self._state_names}
        states |= {name: self.agent.as_goal(x) for name, x in states.items() if is_goal(name)}
        actions = batch['actions']
        if self.agent.config.discrete:
            actions = jax.nn.one_hot(actions, self.agent.spec.action_dim)
        elif 'action_centre' in constants:
            radius = constants['action_radius']
            actions = (actions - constants['action_centre']) / jnp.where(radius > 0, radius, 1)
        return batch | states | {'actions': actions}

    @functools.cached_property
    def _state_names(self) -> set[str]:
        return set(jax.eval_shape(lambda: self.sampler.pick(Index.smallest(), jax.random.key(0))).frames)
