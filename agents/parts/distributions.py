"""The distributions that actors put out."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class Gaussian(NamedTuple):
    """The standard deviation is 1 in training, and the temperature in acting."""

    mean: Array

    def log_prob(self, x: Array) -> Array:
        return -0.5 * (jnp.square(x - self.mean) + jnp.log(2 * jnp.pi)).sum(-1)

    def sample(self, key: Array, temperature: Array) -> Array:
        return self.mean + temperature * jax.random.normal(key, self.mean.shape)


class Categorical(NamedTuple):
    logits: Array

    def log_prob(self, one_hot: Array) -> Array:
        return (one_hot * jax.nn.log_softmax(self.logits)).sum(-1)

    def sample(self, key: Array, temperature: Array) -> Array:
        return jnp.argmax(self.logits + temperature * jax.random.gumbel(key, self.logits.shape), axis=-1)
