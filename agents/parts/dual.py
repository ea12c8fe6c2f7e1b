"""The dual representation (Park, Mann and Levine, arXiv 2510.06714): a temporal distance of the form φ(s)·ψ(g)."""

import functools
from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from agents.parts.agent import Agent, Config, Losses
from agents.parts.config import COUNT, FRACTION, SIZES
from agents.parts.flat import Flat
from agents.parts.losses import iql_critic_loss, iql_value_loss, td_target
from agents.parts.networks import MLP, inner_product
from utils.data.sampler import Batch


def dual_config(hidden_dims: tuple[int, ...], dim: int, expectile: float) -> dict[str, Any]:
    """The layers of φ, ψ and their critic; the size of φ and ψ; and κ of their value loss."""
    return {'dual_hidden_dims': hidden_dims, 'dual_dim': dim, 'dual_expectile': expectile}


class DualNetworks(nn.Module):
    """Ensembles of φ(s), ψ(g), and their critic Q(s, g, a) with its target."""

    config: Any
    num_ensembles: int

    def setup(self) -> None:
        config = self.config
        self.phi, self.psi, self.critic, self.target_critic = (
            MLP(config.dual_hidden_dims, out_dim, self.num_ensembles, config.layer_norm, encoder=config.encoder)
            for out_dim in (config.dual_dim, config.dual_dim, None, None)
        )


class DualRepresentation(Agent):
    """Put before an agent among the bases, it adds a dual representation and the two losses that train it.

    No other loss reaches these networks, and they read nothing downstream. So they can be trained first, and frozen.
    """

    has_dual = True
    limits = dict(dual_hidden_dims=SIZES, dual_dim=COUNT, dual_expectile=FRACTION)
    dual_goals: ClassVar[str] = 'value_goals'  # The goals of the batch that it trains on.
    dual_settings: ClassVar[tuple[str, ...]] = ('dual_expectile',)  # Those that only its training reads.

    def setup(self) -> None:
        super().setup()
        self.dual = DualNetworks(self.config, self.num_ensembles)

    def dual_value(self, observations: Array, goals: Array) -> Array:
        """Vᵢ(s, g) = φᵢ(s)·ψᵢ(g) / √dim, of shape (num_ensembles, B)."""
        return inner_product(self.dual.phi(observations), self.dual.psi(goals))

    def dual_value_loss(self, batch: Batch) -> Array:
        """mean L_κ(minⱼ Q̄ⱼ(s, g, a) − Vᵢ(s, g)), over the batch and over i."""
        s, g, a = batch['observations'], batch[self.dual_goals], batch['actions']
        return iql_value_loss(self.dual_value(s, g), self.dual.target_critic(s, g, a), self.config.dual_expectile)

    def dual_critic_loss(self, batch: Batch) -> Array:
        """Σⱼ mean (Qⱼ(s, g, a) − sg(r + γ·m·Vᵢ(s', g)))², with the mean over the batch and over i."""
        s, g, a = batch['observations'], batch[self.dual_goals], batch['actions']
        targets = td_target(batch, self.dual_value(batch['next_observations'], g), self.config.discount)
        return iql_critic_loss(self.dual.critic(s, g, a), targets)

    def dual_losses(self, batch: Batch) -> Losses:
        if self.spec.frozen_dual and not self.is_initializing():
            return {}
        return {'dual_value': self.dual_value_loss(batch), 'dual_critic': self.dual_critic_loss(batch)}

    def embed(self, goals: Array) -> Array:
        """ψ(g) = sg(meanᵢ ψᵢ(g)), of shape (B, dual_dim). Everything downstream reads this."""
        # On a CPU, `mean` would be fused into the last matrix product, and slow it down.
        return functools.reduce(jnp.add, stop_gradient(self.dual.psi(goals))) / self.num_ensembles

    @nn.nowrap
    def with_embeddings(self, batch: Batch, *names: str) -> Batch:
        """The batch with ψ of these states under `embeddings`. The trainer looks up a frozen ψ in a table."""
        if 'embeddings' in batch:
            return batch
        return batch | {'embeddings': {name: self.embed(self.goal(batch, name)) for name in names}}

    @nn.nowrap
    def analogy(self, batch: Batch, state: str, goal: str) -> Array:
        """α(s, g) = ψ(g) − ψ(s), of shape (B, dual_dim). It is exactly 0 where g is s, however each was rounded.

        Where a goal is only some columns of a state, ψ reads those columns of s too.
        """
        psi = self.with_embeddings(batch, state, goal)['embeddings']
        same = self.goal(batch, state) == self.goal(batch, goal)
        same = same.reshape(*psi[state].shape[:-1], -1).all(-1, keepdims=True)
        return jnp.where(same, 0, psi[goal] - psi[state])

    @nn.nowrap
    def is_frozen(self, name: str) -> bool:
        return self.spec.frozen_dual and name.startswith('dual/')

    @classmethod
    def unused_settings(cls, config: Config, trains_dual: bool) -> dict[str, str]:
        borrowed = dict.fromkeys(cls.dual_settings, 'the representation is already trained, and is frozen')
        return super().unused_settings(config, trains_dual) | ({} if trains_dual else borrowed)


class DualGoals(DualRepresentation, Flat):
    """Put before a flat agent among the bases, it gives that agent ψ(g) in place of every goal."""

    def losses(self, batch: Batch, key: Array) -> Losses:
        psi = self.with_embeddings(batch, 'value_goals', 'actor_goals')['embeddings']
        embedded = batch | {'value_goals': psi['value_goals'], 'actor_goals': psi['actor_goals']}
        return self.dual_losses(batch) | super().losses(embedded, key)

    def act(
        self, observations: Array, goals: Array, memory: Array, key: Array, temperature: Array
    ) -> tuple[Array, Array]:
        return super().act(observations, self.embed(goals), memory, key, temperature)

    def state_value(self, observations: Array, goals: Array) -> Array | None:
        return super().state_value(observations, self.embed(goals))
