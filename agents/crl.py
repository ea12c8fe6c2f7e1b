"""CRL: contrastive reinforcement learning (Eysenbach, Zhang, Levine and Salakhutdinov 2022)."""

import flax.linen as nn
from jax import Array
from ml_collections import ConfigDict

from agents.parts.agent import Losses, base_config
from agents.parts.config import COUNT, goal_config
from agents.parts.flat import Flat
from agents.parts.losses import contrastive_loss
from agents.parts.networks import MLP, inner_product, stop_gradient_params
from utils.data.sampler import Batch


class Towers(nn.Module):
    """φ of a state, or of a state and an action, and ψ of a goal."""

    phi: MLP
    psi: MLP

    def __call__(self, goals: Array, *state: Array) -> tuple[Array, Array]:
        return self.phi(*state), self.psi(goals)


class CRL(Flat):
    settings_from = 'crl'
    limits = dict(latent_dim=COUNT)

    def setup(self) -> None:
        super().setup()
        sizes = self.config.value_hidden_dims, self.config.latent_dim
        self.critic = Towers(*(self.mlp(*sizes, num_ensembles=self.num_ensembles) for _ in range(2)))
        self.value = Towers(self.mlp(*sizes), self.mlp(*sizes))  # AWR's baseline.

    def critic_loss(self, batch: Batch) -> Array:
        """The contrastive loss on φ(sᵢ, aᵢ)·ψ(gⱼ), over all pairs of the batch."""
        return contrastive_loss(*self.critic(batch['value_goals'], batch['observations'], batch['actions']))

    def value_loss(self, batch: Batch) -> Array:
        """The contrastive loss on φ(sᵢ)·ψ(gⱼ). Only AWR needs it."""
        return contrastive_loss(*self.value(batch['value_goals'], batch['observations']))

    def actor_loss(self, batch: Batch) -> Array:
        """DDPG+BC on Q = minᵢ φᵢ(s, a)·ψᵢ(g), or AWR with the advantage Q − φ(s)·ψ(g)."""
        s, g = batch['observations'], batch['actor_goals']
        if self.config.actor_loss == 'awr':
            q = inner_product(*self.critic(g, s, batch['actions'])).min(0)
            return self.awr(batch, q - inner_product(*self.value(g, s)))
        return self.ddpg_bc(batch, lambda a: inner_product(*stop_gradient_params(self.critic)(g, s, a)).min(0))

    def losses(self, batch: Batch, key: Array) -> Losses:
        baseline = {'value': self.value_loss(batch)} if self.config.actor_loss == 'awr' else {}
        return {'critic': self.critic_loss(batch), **baseline, 'actor': self.actor_loss(batch)}


def get_config() -> ConfigDict:
    return base_config(
        value_hidden_dims=(512, 512, 512),  # φ and ψ.
        latent_dim=512,  # Their size.
        layer_norm=True,
        **goal_config('value', current=0.0, future=1.0, random=0.0, geometric=True),
        actor_loss='ddpgbc',  # Or 'awr'.
        alpha=3.0,  # Weight of behavioural cloning in DDPG+BC, or AWR's inverse temperature.
        actor_hidden_dims=(512, 512, 512),
        **goal_config('actor', current=0.0, future=1.0, random=0.0, geometric=False),
    )
