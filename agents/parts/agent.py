"""The interface. An agent is a `get_config()`, and one Flax module with its networks, its losses and how it acts."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import chex
import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from ml_collections import ConfigDict, config_dict

from agents.parts.config import COUNT, FRACTION, POSITIVE, PROBABILITY, RATE, SIZES, Limit, goal_probabilities, one_of
from agents.parts.distributions import Categorical, Gaussian
from agents.parts.encoders import ENCODERS
from agents.parts.networks import MLP, SMALL_INIT
from utils.data.dataset import Dataset
from utils.data.sampler import Batch, Draw, Goals, Request, Segments, is_goal
from utils.errors import UserError, unknown

Losses = dict[str, Array]
Config = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Spec:
    """The sizes of a problem."""

    observation_shape: tuple[int, ...]  # Of one frame.
    action_dim: int  # The number of actions, where they are discrete.
    frozen_dual: bool = False  # Whether the dual representation was trained beforehand.
    goal_columns: tuple[int, ...] | None = None  # The columns of a state that make a goal, where that is not all of it.

    def __post_init__(self) -> None:
        if self.goal_columns is not None:  # `flags.json` holds a list.
            object.__setattr__(self, 'goal_columns', tuple(self.goal_columns))


def base_config(**settings: Any) -> ConfigDict:
    """The settings that every agent has, with the agent's own added or put in their place."""
    shared = dict(
        lr=3e-4,  # Adam's learning rate.
        lr_schedule='constant',  # Or 'cosine', which decays to 0 at the last update.
        batch_size=1024,  # Transitions per update.
        discount=0.99,  # γ.
        standardize=False,  # Whether observations are scaled to mean 0 and standard deviation 1.
        discrete=False,  # Whether actions are discrete.
        encoder=config_dict.placeholder(str),  # For images: 'impala_small', 'impala', ...
        frame_stack=config_dict.placeholder(int),  # Consecutive frames in one observation.
        p_aug=0.0,  # Probability that a batch of images is randomly shifted.
    )
    return ConfigDict(shared | settings)


class Agent(nn.Module):
    """A network named `target_X` is not trained. It starts as a copy of its sibling `X`, and follows it by `tau`."""

    config: Any
    spec: Spec

    settings_from: ClassVar[str | None] = None  # The built-in agent whose published settings apply, to forks too.
    reads_pixels: ClassVar[bool] = True
    has_dual: ClassVar[bool] = False  # Whether it has a dual representation, which a first stage can train.
    num_ensembles: ClassVar[int] = 2  # Of each value and critic that the built-in agents keep as an ensemble.
    goal_roles: ClassVar[tuple[str, ...]] = ('value', 'actor')  # Whose goals the config may have probabilities for.
    # A subclass lists the limits of its own settings. They add to those of its bases.
    limits: ClassVar[dict[str, Limit]] = {
        **{'lr': POSITIVE, 'lr_schedule': one_of(('constant', 'cosine')), 'batch_size': COUNT, 'discount': FRACTION},
        **{'encoder': one_of(ENCODERS), 'frame_stack': COUNT, 'p_aug': PROBABILITY},
        **{'tau': RATE, 'actor_hidden_dims': SIZES},
    }

    def request(self, draw: Draw) -> Request:
        """The goals that a batch needs. By default, those that the config has probabilities for."""
        states = {f'{role}_goals': draw.goals(self.goal_rule(role))[0] for role in self._roles(self.config)}
        rewarded = 'gc_negative' in self.config and 'value_goals' in states
        return Request(states, self.rewards(draw, states['value_goals']) if rewarded else {})

    def losses(self, batch: Batch, key: Array) -> Losses:
        """Named scalar losses. Training minimises their sum. `utils.data.sampler.Batch` lists the batch's keys."""
        raise UserError(f'{type(self).__name__} has no `losses` method, so it cannot be trained. Add one.')

    def act(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array
    ) -> tuple[Array, Array]:
        """Actions (B, action_dim), and the next step's memory (B, memory_size). An episode starts with zeros."""
        raise UserError(f'{type(self).__name__} has no `act` method, so it cannot be evaluated. Add one.')

    def state_value(self, observations: Array, goals: Array) -> Array | None:
        """V(s, g), of shape (B,), where the agent has one."""
        return None

    def subgoal_distances(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array, states: Array
    ) -> Array | None:
        """How far each of `states` (N, ...) is from the subgoal that `act` pursues with these arguments, for B = 1."""
        return None

    def planned_states(self, memory: Array) -> Array | None:
        """The states (any, size) that the plan in one memory (memory_size,) leads through, padded with NaN."""
        return None

    @nn.nowrap
    def memory_size(self) -> int:
        return 0

    @nn.nowrap
    def statistics(self, dataset: Dataset) -> dict[str, np.ndarray]:
        """What the agent measures in the data once, before training, to read back with `constant`."""
        return {}

    @nn.nowrap
    def migrate(self, constants: Mapping[str, Any]) -> dict[str, Any]:
        """A checkpoint's constants, with any that `statistics` has gained since it was written."""
        return dict(constants)

    @nn.nowrap
    def segments(self, dataset: Dataset, constants: Mapping[str, Any]) -> Segments | None:
        """Labelled segments of the episodes, for `request` to read back with `draw.segment()`."""
        return None

    @nn.nowrap
    def optimizer(self, lr: optax.Schedule) -> optax.GradientTransformation:
        """It is given a flat dictionary of parameters, with keys such as 'value/0/kernel'."""
        return optax.adam(lr)

    @nn.nowrap
    def is_frozen(self, name: str) -> bool:
        """Whether the parameter of that name is left out of training."""
        return False

    @classmethod
    def check_config(cls, config: Config) -> None:
        """Raise `UserError` for settings that cannot work. It is called before any data is read."""
        for key in vars(cls).get('limits', {}).keys() - config.keys():
            raise unknown(f'setting in {cls.__name__}.limits', key, config)
        limits = {key: x for base in reversed(cls.__mro__) for key, x in vars(base).get('limits', {}).items()}
        for role in cls._roles(config):
            shares = {key: config[key] for key in goal_probabilities(role)}
            limits |= dict.fromkeys(shares, PROBABILITY)
            if not math.isclose(sum(shares.values()), 1, abs_tol=1e-6):
                listed = ', '.join(f'--agent.{key}={value}' for key, value in shares.items())
                raise UserError(f'Goal probabilities must sum to 1: {listed}.')
        for key, limit in limits.items():
            if config.get(key) is not None and not limit.holds(config[key]):
                raise UserError(f'--agent.{key} must be {limit.wording}, not {config[key]}.')

    @classmethod
    def unused_settings(cls, config: Config, trains_dual: bool) -> dict[str, str]:
        """The settings that have no effect beside the others, each with the reason. Changing one is refused."""
        unused = {'standardize': 'the encoder scales images'} if config['encoder'] else {'p_aug': 'it shifts images'}
        never_future = (role for role in cls._roles(config) if not config[f'{role}_p_trajgoal'])
        return unused | {f'{role}_geom_sample': f'{role}_p_trajgoal is 0' for role in never_future}

    @classmethod
    def _roles(cls, config: Config) -> list[str]:
        return [role for role in cls.goal_roles if f'{role}_p_curgoal' in config]

    def constant(self, name: str) -> Array:
        if not self.has_variable('constants', name):
            raise UserError(
                f"This run has no constant '{name}'. If {type(self).__name__}'s code has changed since, train it again."
            )
        return jnp.asarray(self.get_variable('constants', name))

    @nn.nowrap
    def as_goal(self, states: Array) -> Array:
        """Whole states (..., size) as goals (..., goal_dim): the goal columns of the newest frame, or else all."""
        if self.spec.goal_columns is None:
            return states
        (size,) = self.spec.observation_shape
        chex.assert_axis_dimension(states, -1, size * (self.config.frame_stack or 1))  # JAX would clamp the indices.
        return states[..., np.array(self.spec.goal_columns) - size]

    @nn.nowrap
    def goal(self, batch: Batch, name: str) -> Array:
        """`batch[name]` as a goal, whether the name is that of goals or of whole states."""
        return batch[name] if is_goal(name) else self.as_goal(batch[name])

    @functools.cached_property  # Unlike a property, it leaves a subclass free to use the name.
    def goal_dim(self) -> int:
        """The size of a goal's last axis."""
        whole = self.spec.observation_shape[-1] * (self.config.frame_stack or 1)
        return len(self.spec.goal_columns) if self.spec.goal_columns else whole

    def log(self, **values: Array) -> None:
        """Put the means of these in `train.csv`."""
        for name, value in values.items():
            self.sow('metrics', f'{name}_mean', value.mean(), reduce_fn=lambda _, newest: newest)

    @nn.nowrap
    def goal_rule(self, role: str) -> Goals:
        discount = self.config.discount if self.config[f'{role}_geom_sample'] else None
        return Goals(self.config[f'{role}_p_curgoal'], self.config[f'{role}_p_trajgoal'], discount)

    @nn.nowrap
    def rewards(self, draw: Draw, goals: Array) -> dict[str, Array]:
        """`rewards` and `masks` of one step toward the goals at these indices."""
        masks = (goals != draw.rows).astype(jnp.float32)
        return {'masks': masks, 'rewards': -masks if self.config.get('gc_negative', True) else 1 - masks}

    @nn.nowrap
    def mlp(self, hidden_dims: Sequence[int], out: int | None = None, *, num_ensembles: int | None = None) -> MLP:
        return MLP(hidden_dims, out, num_ensembles, self.config.get('layer_norm', True), encoder=self.config.encoder)

    @nn.nowrap
    def actor_mlp(self, out: int) -> MLP:
        hidden_dims, encoder = self.config.actor_hidden_dims, self.config.encoder
        return MLP(hidden_dims, out, layer_norm=False, final_init_scale=SMALL_INIT, encoder=encoder)

    @nn.nowrap
    def action_policy(self, output: Array) -> Gaussian | Categorical:
        return Categorical(output) if self.config.discrete else Gaussian(output)
