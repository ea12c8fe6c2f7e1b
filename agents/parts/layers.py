"""The arithmetic of one layer, where nearly all of training's time goes."""

import functools
import math

import jax
import jax.numpy as jnp
from jax import Array

from utils.training.compilation import apart

LINEAR = (2 / math.pi) ** 0.5  # GELU's gate is ½ + ½ tanh(LINEAR x + CUBIC x³).
CUBIC = 0.044715 * LINEAR


@jax.custom_vjp
def dense(x: Array, kernel: Array) -> Array:
    """x @ kernel. Twins may share one x."""
    return x @ kernel


def _dense_backward(inputs: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    x, kernel = inputs
    # XLA's CPU back end multiplies 1.5 times as fast if the transpose is not folded into the product.
    return (gradient @ kernel.mT).sum(tuple(range(kernel.ndim - x.ndim))), apart(x.mT) @ gradient


dense.defvjp(lambda x, kernel: (x @ kernel, (x, kernel)), _dense_backward)


def _gelu_norm_forward(x: Array, bias: Array, scale: Array, shift: Array) -> tuple[Array, tuple[Array, ...]]:
    x = x + bias
    gate = 0.5 + 0.5 * jnp.tanh(x * (LINEAR + CUBIC * x * x))
    gated = x * gate
    mean = gated.mean(-1, keepdims=True)
    gain = jax.lax.rsqrt(jnp.maximum((gated * gated).mean(-1, keepdims=True) - mean * mean, 0) + 1e-6)
    normal = (gated - mean) * gain
    return normal * scale + shift, (x, gate, gain, normal, scale)


def _gelu_norm_backward(kept: tuple[Array, ...], gradient: Array) -> tuple[Array, ...]:
    x, gate, gain, normal, scale = kept
    scaled = gradient * scale
    of_gated = gain * (scaled - scaled.mean(-1, keepdims=True) - normal * (scaled * normal).mean(-1, keepdims=True))
    of_x = of_gated * gate * (1 + x * (1 - gate) * (2 * LINEAR + 6 * CUBIC * x * x))
    return of_x, *(part.sum(-2, keepdims=True) for part in (of_x, gradient * normal, gradient))


# With the gradient written out, a pass that needs it and one that does not are the same operations, so XLA runs them
# once where their inputs agree. The jit has each traced once per shape, and not once per layer.
_gelu_norm = jax.custom_vjp(lambda *inputs: _gelu_norm_forward(*inputs)[0])
_gelu_norm.defvjp(_gelu_norm_forward, _gelu_norm_backward)


@jax.jit
def gelu_norm(x: Array, bias: Array, scale: Array, shift: Array) -> Array:
    """LayerNorm(GELU(x + bias)). The three vectors have x's shape, with 1 for the batch."""
    return _gelu_norm(x, bias, scale, shift)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def sum_groups(x: Array, size: int) -> Array:
    """The sum of each `size` consecutive features. A CPU adds slices faster than it reduces so short an axis."""
    return functools.reduce(jnp.add, (x[..., i::size] for i in range(size)))


sum_groups.defvjp(lambda x, size: (sum_groups(x, size), None), lambda size, _, g: (g.repeat(size, -1),))
