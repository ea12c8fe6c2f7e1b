"""QRL: quasimetric reinforcement learning (Wang, Torralba, Isola and Zhang 2023)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient
from ml_collections import ConfigDict

from agents.parts.agent import Losses, base_config
from agents.parts.config import NON_NEGATIVE, Limit, goal_config
from agents.parts.flat import Flat
from agents.parts.networks import MLP, stop_gradient_params
from utils.data.sampler import Batch, is_goal

GROUP = 8


def union_lengths(x: Array, y: Array) -> Array:
    """Per group of columns, the length of the union of the intervals [xⱼ, max(xⱼ, yⱼ)].

    The union's length is the sum of its exposed right ends less the sum of its exposed left ends. Comparing all
    pairs in a group finds those ends without a sort, and leaves a gradient that is just a mask.
    """
    x, y = (jnp.unstack(v.reshape(*v.shape[:-1], -1, GROUP), axis=-1) for v in (x, y))  # type: ignore[assignment]
    lengths = jnp.zeros_like(x[0])
    for i in range(GROUP):
        left = right = x[i] < y[i]
        for j in (j for j in range(GROUP) if j != i):  # Of two equal ends, the first one counts.
            left &= ~(((x[j] <= x[i]) if j < i else (x[j] < x[i])) & (x[i] < y[j]))
            right &= ~(((y[i] <= y[j]) if j < i else (y[i] < y[j])) & (x[j] < y[i]))
        lengths += jnp.where(right, y[i] - x[0], 0) - jnp.where(left, x[i] - x[0], 0)
    return lengths


class Quasimetric(nn.Module):
    """The interval quasimetric (Wang and Isola 2022) between latents that `phi` gives."""

    phi: MLP

    @nn.compact
    def __call__(self, x: Array, y: Array) -> Array:
        mix = jax.nn.sigmoid(self.param('mix_logit', nn.initializers.zeros, ()))
        lengths = union_lengths(x, y)
        return mix * lengths.mean(-1) + (1 - mix) * lengths.max(-1)


class QRL(Flat):
    settings_from = 'qrl'
    limits = dict(eps=NON_NEGATIVE, latent_dim=Limit(lambda x: x > 0 and x % GROUP == 0, f'a multiple of {GROUP}'))

    def setup(self) -> None:
        super().setup()
        self.value = Quasimetric(self.mlp(self.config.value_hidden_dims, self.config.latent_dim))
        self.dynamics = self.mlp(self.config.value_hidden_dims, self.config.latent_dim)
        self.goal_phi = self.mlp(self.config.value_hidden_dims, self.config.latent_dim)
        self.log_lambda = self.param('log_lambda', nn.initializers.zeros, ())

    def latent(self, batch: Batch, name: str) -> Array:
        """φ of these states or goals. Goals that are only some columns of a state have an encoder of their own."""
        return (self.goal_phi if self.spec.goal_columns and is_goal(name) else self.value.phi)(batch[name])

    def violation(self, latents: Batch) -> Array:
        """c = mean relu(D(φ(s), φ(s')) − 1)²: by how much one step costs more than 1.

        With goal columns, the way from s to the goal that it achieves must cost 0, so its squared cost is added.
        """
        s = latents['observations']
        violation = jnp.square(nn.relu(self.value(s, latents['next_observations']) - 1)).mean()
        if self.spec.goal_columns:
            violation += jnp.square(self.value(s, latents['achieved_goals'])).mean()
        return violation

    def value_loss(self, latents: Batch) -> Array:
        """mean 100·softplus(5 − D(φ(s), φ(g)) / 100) + sg(λ)·c, which pushes goals apart under the constraint."""
        distance, multiplier = self.value(latents['observations'], latents['value_goals']), jnp.exp(self.log_lambda)
        self.log(distance=distance, multiplier=multiplier)
        return (100 * nn.softplus(5 - distance / 100)).mean() + stop_gradient(multiplier) * self.violation(latents)

    def lambda_loss(self, latents: Batch) -> Array:
        """λ·(eps − sg c), for the Lagrange multiplier."""
        return jnp.exp(self.log_lambda) * (self.config.eps - stop_gradient(self.violation(latents)))

    def dynamics_loss(self, latents: Batch) -> Array:
        """mean (D(φ(s'), p) + D(p, φ(s'))) / 2, with the prediction p = φ(s) + f(φ(s), a). Only DDPG+BC needs it."""
        s, next_s = latents['observations'], latents['next_observations']
        predicted = s + self.dynamics(s, latents['actions'])
        return (self.value(next_s, predicted) + self.value(predicted, next_s)).mean() / 2

    def actor_loss(self, batch: Batch, latents: Batch) -> Array:
        """DDPG+BC on Q = −D(p, φ(g)), or AWR with the advantage D(φ(s), φ(g)) − D(φ(s'), φ(g))."""
        s, next_s, g = (stop_gradient(latents[key]) for key in ('observations', 'next_observations', 'actor_goals'))
        if self.config.actor_loss == 'awr':
            return self.awr(batch, self.value(s, g) - self.value(next_s, g))
        distance, dynamics = stop_gradient_params(self.value), stop_gradient_params(self.dynamics)
        return self.ddpg_bc(batch, lambda actions: -distance(s + dynamics(s, actions), g))

    def losses(self, batch: Batch, key: Array) -> Losses:
        states = 'observations', 'next_observations', 'value_goals', 'actor_goals'
        latents = batch | {name: self.latent(batch, name) for name in states}  # The batch with φ for each state.
        if self.spec.goal_columns:
            latents['achieved_goals'] = self.goal_phi(self.as_goal(batch['observations']))
        losses = {'value': self.value_loss(latents), 'lambda': self.lambda_loss(latents)}
        if self.config.actor_loss == 'ddpgbc':
            losses['dynamics'] = self.dynamics_loss(latents)
        return losses | {'actor': self.actor_loss(batch, latents)}

    def state_value(self, observations: Array, goals: Array) -> Array | None:
        pair = {'observations': observations, 'goals': goals}
        return -self.value(self.latent(pair, 'observations'), self.latent(pair, 'goals'))


def get_config() -> ConfigDict:
    return base_config(
        actor_hidden_dims=(512, 512, 512),
        actor_loss='ddpgbc',  # Or 'awr'.
        alpha=0.3,  # Weight of behavioural cloning in DDPG+BC, or AWR's inverse temperature.
        **goal_config('actor', current=0.0, future=1.0, random=0.0, geometric=False),
        value_hidden_dims=(512, 512, 512),  # φ and the dynamics.
        latent_dim=512,  # Size of φ.
        layer_norm=True,
        eps=0.05,  # Slack of the one-step constraint.
        **goal_config('value', current=0.0, future=0.0, random=1.0, geometric=True),
    )
