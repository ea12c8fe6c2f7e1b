"""Flow-matching policies (Lipman et al. 2023), which are improved by picking the best of several samples."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from agents.parts.agent import Agent, Config
from agents.parts.config import COUNT, SIZES, one_of
from agents.parts.networks import stop_gradient_params
from utils.errors import UserError

AGGREGATES: dict[str, Callable[..., Array]] = {'min': jnp.min, 'mean': jnp.mean}


class FlowAgent(Agent):
    """A flow is an MLP v(context, x, t). Values and critics put out the logit of γᵈ, with d the steps to the goal."""

    reads_pixels = False
    limits = dict(value_hidden_dims=SIZES, flow_steps=COUNT, q_agg=one_of(AGGREGATES))

    def flow_loss(self, flow: nn.Module, context: tuple[Array, ...], samples: Array, key: Array) -> Array:
        """mean (v(context, (1 − t)·ε + t·x, t) − (x − ε))² over the features of x (B, size). Its shape is (B,)."""
        noise_key, time_key = jax.random.split(key)
        noise, t = jax.random.normal(noise_key, samples.shape), jax.random.uniform(time_key, (len(samples), 1))
        return jnp.square(flow(*context, (1 - t) * noise + t * samples, t) - (samples - noise)).mean(-1)

    def sample(self, flow: nn.Module, context: tuple[Array, ...], noise: Array, needed: Array | bool = True) -> Array:
        """Carry noise (..., size) from t = 0 to 1 in Euler steps. No step is taken unless some episode has `needed`."""
        velocity, steps = stop_gradient_params(flow), self.config.flow_steps

        def euler_step(step: Array, x: Array) -> Array:
            return x + velocity(*context, x, jnp.full(1, step / steps, x.dtype)) / steps

        return jax.lax.fori_loop(0, steps * needed, euler_step, noise)

    @nn.nowrap
    def aggregate(self, q: Array) -> Array:
        """The minimum or the mean over an ensemble's axis, as `q_agg` says."""
        return AGGREGATES[self.config.q_agg](q, axis=0)

    @nn.nowrap
    def as_return(self, logits: Array) -> Array:
        """−(1 − γᵈ) / (1 − γ), the value in the units of the agents whose reward is −1 per step."""
        return -nn.sigmoid(-logits) / (1 - self.config.discount)

    @classmethod
    def check_config(cls, config: Config) -> None:
        super().check_config(config)
        if config['discrete']:
            raise UserError(f'{cls.__name__} has a flow policy, which needs continuous actions. Choose another agent.')


def best_of(candidates: Array, scores: Array) -> Array:
    """Of candidates (N, B, size) with scores (N, B), those with the highest score, of shape (B, size)."""
    return jnp.take_along_axis(candidates, scores.argmax(0)[None, :, None], axis=0)[0]
