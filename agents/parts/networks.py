"""Networks. Each takes any leading axes. An ensemble puts one more in front of its parameters and of its output."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from agents.parts.encoders import Impala
from agents.parts.layers import dense, gelu_norm
from utils.training.precision import gradient_dtype

SMALL_INIT = 0.01  # The share of Glorot's variance that an actor's output layer starts with.


class Layer(nn.Module):
    """Dense, then GELU, then LayerNorm, on x of shape ([ensemble,] batch, in)."""

    features: int
    num_ensembles: int | None
    activate: bool
    layer_norm: bool
    init_scale: float = 1.0

    @nn.compact
    def __call__(self, x: Array) -> Array:
        ensemble = (self.num_ensembles,) if self.num_ensembles else ()
        glorot = nn.initializers.variance_scaling(
            self.init_scale, 'fan_avg', 'uniform', batch_axis=(0,) * len(ensemble)
        )

        def param(name: str, init: Any, *shape: int) -> Array:
            # `self.param` would trace `init` again on every call to check the shape: a sixth of a run's start-up time.
            known: Array | None = self.get_variable('params', name)
            return self.param(name, init, (*ensemble, *shape)) if known is None else known

        def vector(name: str, init: Any = nn.initializers.zeros) -> Array:
            return param(name, init, self.features)[..., None, :]

        x, bias = dense(x, param('kernel', glorot, x.shape[-1], self.features), gradient_dtype.value), vector('bias')
        if self.activate and self.layer_norm:
            return gelu_norm(x, bias, vector('norm_scale', nn.initializers.ones), vector('norm_bias'))
        return nn.gelu(x + bias) if self.activate else x + bias


class MLP(nn.Module):
    """An MLP on the concatenation of its inputs. Images first go through its encoder, which an ensemble shares.

    Inputs are vectors (..., size) or uint8 images (..., height, width, channels), whose leading axes broadcast.
    The output is ([num_ensembles,] ..., out_dim), without the last axis where `out_dim` is None.
    """

    hidden_dims: Sequence[int]
    out_dim: int | None
    num_ensembles: int | None = None
    layer_norm: bool = True
    activate_final: bool = False  # Whether the output layer is like a hidden one.
    final_init_scale: float = 1.0
    encoder: str | None = None
    ensemble_inputs: bool = False  # Whether inputs lead with the ensemble's axis, so that each member has its own.

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        vectors = [x for x in inputs if x.dtype != jnp.uint8]
        if images := [x for x in inputs if x.dtype == jnp.uint8]:
            assert self.encoder, 'A network that reads images needs an encoder.'
            vectors.insert(0, Impala(self.encoder, name='encoder')(concatenate(images)))
        x = concatenate(vectors)
        own = int(self.ensemble_inputs)
        leading, x = x.shape[own:-1], x.reshape(*x.shape[:own], -1, x.shape[-1])
        for i, features in enumerate(self.hidden_dims):
            x = Layer(features, self.num_ensembles, True, self.layer_norm, name=str(i))(x)
        final = self.num_ensembles, self.activate_final, self.layer_norm, self.final_init_scale
        x = Layer(self.out_dim or 1, *final, name=str(len(self.hidden_dims)))(x)
        x = x.reshape(*x.shape[:-2], *leading, x.shape[-1])
        return x if self.out_dim else x[..., 0]


def has_mlp(parameters: Iterable[str]) -> bool:
    """Whether any of these names is of an `MLP`, whose layers are named by their number alone."""
    return any(re.search(r'/\d+/kernel$', name) for name in parameters)


def concatenate(arrays: Sequence[Array]) -> Array:
    """Join arrays along the last axis, and broadcast the other axes."""
    leading = jnp.broadcast_shapes(*(x.shape[:-1] for x in arrays))
    return jnp.concatenate([jnp.broadcast_to(x, (*leading, x.shape[-1])) for x in arrays], axis=-1)


def inner_product(phi: Array, psi: Array) -> Array:
    """φ·ψ / √dim, from two arrays of shape (..., dim)."""
    return (phi * psi).sum(-1) / phi.shape[-1] ** 0.5


def length_normalize(x: Array) -> Array:
    """Scale x, of shape (..., dim), to length √dim. At x = 0 the gradient is 0, where dividing by ε makes it huge."""
    squared = jnp.square(x).sum(-1, keepdims=True)
    return x * jnp.where(squared > 0, jax.lax.rsqrt(squared + 1e-6) * x.shape[-1] ** 0.5, 0)


def stop_gradient_params(network: nn.Module) -> Callable[..., Any]:
    """The network as a function whose gradient reaches its inputs, and not its parameters."""
    if network.is_initializing():
        return network
    module, variables = network.unbind()
    return lambda *inputs: module.apply(jax.lax.stop_gradient(variables), *inputs)
