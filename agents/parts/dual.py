"""The dual representation (Park, Mann and Levine 2025): a temporal distance of the form φ(s)·ψ(g)."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from agents.parts.agent import WIDE, Losses
from agents.parts.flat import Flat
from agents.parts.losses import backup, iql_critic_loss, iql_value_loss
from agents.parts.networks import MLP, inner
from utils.data.sampler import Batch


def dual_config() -> dict[str, Any]:
    return dict(
        dual_hidden_dims=WIDE,  # φ, ψ and their critic.
        dual_dim=256,  # Size of φ and ψ.
        dual_expectile=0.7,  # κ of their IQL loss.
    )


class Point(NamedTuple):
    """A batch of states, with ψ of each where the agent has a dual representation."""

    observations: Array
    psi: Any = None


def analogy(state: Point, goal: Point) -> Array:
    """α(s, g) = ψ(g) − ψ(s). It is exactly 0 where g is s, however each side was rounded."""
    same = (state.observations == goal.observations).reshape(len(state.psi), -1).all(-1, keepdims=True)
    return jnp.where(same, 0, goal.psi - state.psi)


class Dual(nn.Module):
    """Only its own two losses reach these networks, and they depend on nothing downstream."""

    config: Any
    frozen: bool

    def setup(self) -> None:
        config = self.config
        self.phi, self.psi, self.critic, self.target_critic = (
            MLP(config.dual_hidden_dims, out, twin=True, layer_norm=config.layer_norm, encoder=config.encoder)
            for out in (config.dual_dim, config.dual_dim, None, None)
        )

    def embed(self, observations: Array) -> Array:
        """ψ as everything downstream reads it."""
        first, second = stop_gradient(self.psi(observations))
        return (first + second) / 2  # On a CPU, `mean` would be fused into the last product, and slow it down.

    def point(self, batch: Batch, name: str) -> Point:
        return Point(batch[name], batch['embeddings'][name] if 'embeddings' in batch else self.embed(batch[name]))

    def losses(self, batch: Batch, goal_name: str = 'value_goals') -> Losses:
        if self.frozen and not self.is_initializing():
            return {}
        s, g, a = batch['observations'], batch[goal_name], batch['actions']
        psi = self.psi(g)
        value, next_value = inner(self.phi(s), psi), inner(self.phi(batch['next_observations']), psi)
        return {
            'dual_value': iql_value_loss(value, self.target_critic(s, g, a), self.config.dual_expectile),
            'dual_critic': iql_critic_loss(self.critic(s, g, a), backup(batch, next_value, self.config.discount)),
        }


class DualGoals(Flat):
    """Put before a flat agent among the bases: that agent then sees ψ(g) in place of every goal."""

    def setup(self) -> None:
        super().setup()
        self.dual = Dual(self.config, self.spec.frozen_dual)

    def losses(self, batch: Batch, key: Array) -> Losses:
        embedded = {name: self.dual.point(batch, name).psi for name in ('value_goals', 'actor_goals')}
        extraction = self.dual.losses(batch, 'dual_goals' if 'dual_goals' in batch else 'value_goals')
        return extraction | super().losses(batch | embedded, key)

    def act(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array
    ) -> tuple[Array, Array]:
        return super().act(observations, self.dual.embed(goals), memory, key, temperature)

    def state_value(self, observations: Array, goals: Array) -> Array | None:
        return super().state_value(observations, self.dual.embed(goals))
