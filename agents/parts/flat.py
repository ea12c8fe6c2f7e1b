"""Agents with one policy, π(a | s, g), and the two ways to extract it from a value."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from agents.parts.agent import Agent, Config
from agents.parts.config import FRACTION, NON_NEGATIVE, SIZES, one_of
from agents.parts.losses import awr_loss, ddpg_bc_loss
from utils.data.sampler import Batch
from utils.errors import UserError


class Flat(Agent):
    limits = dict(value_hidden_dims=SIZES, expectile=FRACTION, alpha=NON_NEGATIVE, actor_loss=one_of(('ddpgbc', 'awr')))

    def setup(self) -> None:
        self.actor = self.actor_mlp(self.spec.action_dim)

    def act(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array
    ) -> tuple[Array, Array]:
        return self.action_policy(self.actor(observations, goals)).sample(key, temperature), memory

    def log_prob(self, batch: Batch) -> Array:
        """log π(a | s, g) of the batch's actions, with g the actor goal. Its shape is (B,)."""
        log_prob = self.action_policy(self.actor(batch['observations'], batch['actor_goals'])).log_prob(
            batch['actions']
        )
        self.log(log_prob=log_prob)
        return log_prob

    def awr(self, batch: Batch, advantage: Array) -> Array:
        self.log(advantage=advantage)
        return awr_loss(advantage, self.config.alpha, self.log_prob(batch))

    def ddpg_bc(self, batch: Batch, critic: Callable[[Array], Array]) -> Array:
        """`critic` maps actions (B, action_dim) to values (B,), and must stop the gradient to its own parameters."""
        q = critic(jnp.clip(self.actor(batch['observations'], batch['actor_goals']), -1, 1))
        self.log(actor_q=q)
        return ddpg_bc_loss(q, self.config.alpha, self.log_prob(batch))

    @classmethod
    def check_config(cls, config: Config) -> None:
        super().check_config(config)
        if config['discrete'] and config.get('actor_loss') == 'ddpgbc':
            raise UserError('DDPG+BC needs continuous actions. Pass --agent.actor_loss=awr.')

    @classmethod
    def unused_settings(cls, config: Config, trains_dual: bool) -> dict[str, str]:
        unused = super().unused_settings(config, trains_dual)
        geometric = any(config[f'{role}_p_trajgoal'] and config[f'{role}_geom_sample'] for role in cls._roles(config))
        if not geometric and 'tau' not in config:
            unused['discount'] = 'this agent has no TD target, and samples no geometric goal'
        return unused
