"""The arithmetic of one layer, where nearly all of training's time goes."""

import jax
import jax.numpy as jnp
from jax import Array

from utils.training.compilation import apart


@jax.custom_vjp
def dense(x: Array, kernel: Array) -> Array:
    """x @ kernel. Twins may share one x."""
    return x @ kernel


def _dense_backward(inputs: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    x, kernel = inputs
    # XLA's CPU back end multiplies 1.5 times as fast if the transpose is not folded into the product.
    return (gradient @ kernel.mT).sum(tuple(range(kernel.ndim - x.ndim))), apart(x.mT) @ gradient


dense.defvjp(lambda x, kernel: (x @ kernel, (x, kernel)), _dense_backward)


def layer_norm(x: Array, scale: Array, shift: Array) -> Array:
    mean = x.mean(-1, keepdims=True)
    variance = jnp.maximum(jnp.square(x).mean(-1, keepdims=True) - jnp.square(mean), 0)
    return (x - mean) * jax.lax.rsqrt(variance + 1e-6) * scale + shift


@jax.jit  # So that it is traced and differentiated once per shape, and not once per layer.
def gelu_norm(x: Array, bias: Array, scale: Array, shift: Array) -> Array:
    return layer_norm(jax.nn.gelu(x + bias), scale, shift)
