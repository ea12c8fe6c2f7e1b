"""What an agent is: a `get_config()`, and one Flax module with its networks, its losses and how it acts."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from ml_collections import ConfigDict, config_dict

from agents.parts.networks import MLP, SMALL
from agents.parts.policies import Categorical, Gaussian
from utils.data.dataset import Dataset
from utils.data.sampler import Batch, Draw, Goals, Request, Segments
from utils.errors import UserError

Losses = dict[str, Array]
WIDE = (512, 512, 512)


@dataclasses.dataclass(frozen=True)
class Spec:
    """The sizes of a problem."""

    observation_shape: tuple[int, ...]  # Of one frame.
    action_dim: int  # How many actions there are, where they are discrete.
    frozen_dual: bool = False  # Whether the dual representation was trained beforehand.


def base_config(**settings: Any) -> ConfigDict:
    """The settings that every agent has, with the agent's own."""
    shared = dict(
        lr=3e-4,  # Adam's learning rate.
        lr_schedule='constant',  # Or 'cosine', which decays to 0 at the last update.
        batch_size=1024,  # Transitions per update.
        discount=0.99,  # γ.
        standardize=False,  # Whether observations get mean 0 and deviation 1.
        discrete=False,  # Whether actions are discrete.
        encoder=config_dict.placeholder(str),  # For images: 'impala_small', 'impala', ...
        frame_stack=config_dict.placeholder(int),  # Consecutive frames in one observation.
        p_aug=0.0,  # Chance that a batch of images is randomly shifted.
    )
    return ConfigDict(shared | settings)


def goal_config(role: str, current: float, future: float, random: float, geometric: bool) -> dict[str, Any]:
    """How the value's or the actor's goals are drawn."""
    return {
        f'{role}_p_curgoal': current,  # Chance of the current state.
        f'{role}_p_trajgoal': future,  # Chance of a later state of the episode.
        f'{role}_p_randomgoal': random,  # Chance of any state of the dataset.
        f'{role}_geom_sample': geometric,  # Whether later states are geometric, or else uniform.
    }


def temporal_difference_config() -> dict[str, Any]:
    """The settings of a value that is learned from a target network."""
    return dict(
        tau=0.005,  # Step of a target toward its network.
        layer_norm=True,  # Whether networks other than plain actors use LayerNorm.
        gc_negative=True,  # Reward -1 until the goal and 0 there; or else 0 and 1.
        **goal_config('value', 0.2, 0.5, 0.3, geometric=True),
    )


class Agent(nn.Module):
    """A network named `target_X` is not trained, but starts as its sibling `X` and follows it by `tau`."""

    config: Any
    spec: Spec

    settings_from: ClassVar[str | None] = None  # The published agent whose per-dataset settings apply.
    reads_pixels: ClassVar[bool] = True

    def request(self, draw: Draw) -> Request:
        """The goals that a batch needs. By default, those that the config has chances for."""
        states, extras = {}, {}
        for role in ('value', 'actor'):
            if f'{role}_p_curgoal' in self.config:
                states[f'{role}_goals'], _ = draw.goals(self.goal_rule(role))
        if 'gc_negative' in self.config:
            extras = self.rewards(draw, states['value_goals'])
        return Request(states, extras)

    def losses(self, batch: Batch, key: Array) -> Losses:
        """Named losses. Training minimises their sum."""
        raise NotImplementedError

    def act(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array
    ) -> tuple[Array, Array]:
        """Actions, and the memory for the next step. An episode starts with a memory of zeros."""
        raise NotImplementedError

    def state_value(self, observations: Array, goals: Array) -> Array | None:
        """V(s, g), where the agent has one."""
        return None

    @nn.nowrap
    def memory_size(self) -> int:
        return 0

    @nn.nowrap
    def statistics(self, dataset: Dataset) -> dict[str, np.ndarray]:
        """What the agent measures in the data once, before training, to read back with `constant`."""
        return {}

    @nn.nowrap
    def segments(self, dataset: Dataset, constants: Mapping[str, Any]) -> Segments | None:
        """Labelled stretches of the episodes, for `request` to read back with `draw.segment()`."""
        return None

    @nn.nowrap
    def optimizer(self, lr: optax.Schedule) -> optax.GradientTransformation:
        """It is given a flat dictionary of parameters, with keys such as 'value/0/kernel'."""
        return optax.adam(lr)

    def constant(self, name: str) -> Array:
        if not self.has_variable('constants', name):
            raise UserError(
                f"This run has no constant '{name}'. If {type(self).__name__}'s code has changed since, train it again."
            )
        return jnp.asarray(self.get_variable('constants', name))

    def log(self, **values: Array) -> None:
        """Put the means of these in `train.csv`."""
        for name, value in values.items():
            self.sow('metrics', f'{name}_mean', value.mean(), reduce_fn=lambda _, newest: newest)

    @nn.nowrap
    def goal_rule(self, role: str) -> Goals:
        discount = self.config.discount if self.config[f'{role}_geom_sample'] else None
        return Goals(self.config[f'{role}_p_curgoal'], self.config[f'{role}_p_trajgoal'], discount)

    @nn.nowrap
    def rewards(self, draw: Draw, goal_rows: Array) -> dict[str, Array]:
        masks = (goal_rows != draw.rows).astype(jnp.float32)
        return {'masks': masks, 'rewards': -masks if self.config.get('gc_negative', True) else 1 - masks}

    @nn.nowrap
    def mlp(self, hidden: Sequence[int], out: int | None = None, twin: bool = False) -> MLP:
        return MLP(hidden, out, twin, self.config.get('layer_norm', True), encoder=self.config.encoder)

    @nn.nowrap
    def actor_mlp(self, out: int) -> MLP:
        hidden, encoder = self.config.actor_hidden_dims, self.config.encoder
        return MLP(hidden, out, layer_norm=False, out_variance=SMALL, encoder=encoder)

    @nn.nowrap
    def action_policy(self, output: Array) -> Gaussian | Categorical:
        return Categorical(output) if self.config.discrete else Gaussian(output)
