"""Networks. Each reads batches, and a twin puts a leading axis of 2 on its parameters and its output."""

from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from agents.parts.encoders import Impala
from agents.parts.layers import dense, gelu_norm, sum_groups
from utils.training.compilation import apart

SMALL = 0.01  # Share of Glorot's variance that an actor's output layer starts with.


class Layer(nn.Module):
    """Dense, then GELU, then LayerNorm."""

    features: int
    twin: bool
    activate: bool
    layer_norm: bool
    variance: float = 1.0

    @nn.compact
    def __call__(self, x: Array) -> Array:
        copies = (2,) * self.twin
        glorot = nn.initializers.variance_scaling(self.variance, 'fan_avg', 'uniform', batch_axis=(0,) * self.twin)

        def weights(name: str, start: Any, *shape: int) -> Array:
            # `param` would trace `start` again on every call to check the shape: a sixth of the time of a run's start.
            known: Array | None = self.get_variable('params', name)
            return self.param(name, start, (*copies, *shape)) if known is None else known

        def vector(name: str, start: Any = nn.initializers.zeros) -> Array:
            return weights(name, start, self.features)[..., None, :]

        x, bias = dense(x, weights('kernel', glorot, x.shape[-1], self.features)), vector('bias')
        if self.activate and self.layer_norm:
            return gelu_norm(x, bias, vector('norm_scale', nn.initializers.ones), vector('norm_bias'))
        return nn.gelu(x + bias) if self.activate else x + bias


class MLP(nn.Module):
    """An MLP on its inputs, concatenated. Images go through its own encoder first, which twins share."""

    hidden: Sequence[int]
    out: int | None  # None: one number per sample.
    twin: bool = False
    layer_norm: bool = True
    activated: bool = False  # Whether the output layer is like a hidden one.
    out_variance: float = 1.0
    encoder: str | None = None

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        vectors = [x for x in inputs if x.dtype != jnp.uint8]
        if images := [x for x in inputs if x.dtype == jnp.uint8]:
            assert self.encoder, 'A network that reads images needs an encoder.'
            vectors.insert(0, Impala(self.encoder, name='encoder')(jnp.concatenate(images, axis=-1)))
        x = jnp.concatenate(vectors, axis=-1)
        for i, features in enumerate(self.hidden):
            x = Layer(features, self.twin, True, self.layer_norm, name=str(i))(x)
        last = str(len(self.hidden))
        x = Layer(self.out or 1, self.twin, self.activated, self.layer_norm, self.out_variance, name=last)(x)
        return x if self.out else x[..., 0]


class Bilinear(nn.Module):
    """A head on the low-rank product of a function of the anchor and a function of the displacement."""

    anchor_hidden: Sequence[int]
    displacement_hidden: Sequence[int]
    head_hidden: Sequence[int]
    feature_dim: int
    rank: int
    out: int | None
    twin: bool = False
    layer_norm: bool = True
    encoder: str | None = None

    def setup(self) -> None:
        size, twin, norm = self.feature_dim * self.rank, self.twin, self.layer_norm
        self.anchor = MLP(self.anchor_hidden, size, twin, norm, activated=True, encoder=self.encoder)
        self.displacement = MLP(self.displacement_hidden, size, twin, norm, activated=True)
        self.head = MLP(self.head_hidden, self.out, twin, norm, out_variance=SMALL)

    def __call__(self, anchor: Array, displacement: Array) -> Array:
        product = self.anchor(anchor) * self.displacement(displacement)
        return self.head(apart(sum_groups(product, self.rank)))


def inner(phi: Array, psi: Array) -> Array:
    """φ·ψ / √dim."""
    return (phi * psi).sum(-1) / phi.shape[-1] ** 0.5


def unit(x: Array) -> Array:
    """x at length √dim. At x = 0 it has no direction, so it passes no gradient rather than an enormous one."""
    squared = jnp.square(x).sum(-1, keepdims=True)
    return x * jnp.where(squared > 0, jax.lax.rsqrt(squared + 1e-6) * x.shape[-1] ** 0.5, 0)


def held(network: nn.Module) -> Callable[..., Any]:
    """The network with its parameters held still: a gradient passes through its inputs only."""
    if network.is_initializing():
        return network
    module, variables = network.unbind()
    return lambda *inputs: module.apply(jax.lax.stop_gradient(variables), *inputs)
