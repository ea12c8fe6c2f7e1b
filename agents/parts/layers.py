"""The arithmetic of one layer, where nearly all of training's time goes.

Each derivative is written as a JVP that is linear in the tangents. JAX transposes it for reverse mode and
differentiates it for higher orders, so these functions work under every transformation.
"""

import functools
import math

import jax
import jax.numpy as jnp
from jax import Array

from utils.training.compilation import optimization_barrier

LINEAR = (2 / math.pi) ** 0.5  # GELU's gate is ½ + ½ tanh(LINEAR x + CUBIC x³).
CUBIC = 0.044715 * LINEAR


def _gelu_norm_terms(x: Array) -> tuple[Array, Array, Array]:
    gate = 0.5 + 0.5 * jnp.tanh(x * (LINEAR + CUBIC * x * x))
    gated = x * gate
    mean = gated.mean(-1, keepdims=True)
    gain = jax.lax.rsqrt(jnp.maximum((gated * gated).mean(-1, keepdims=True) - mean * mean, 0) + 1e-6)
    return (gated - mean) * gain, gate, gain


# With the derivative written out, a pass that needs it and one that does not are the same operations, so XLA runs them
# once where their inputs agree.
@jax.custom_jvp
def _gelu_norm(x: Array) -> Array:
    return _gelu_norm_terms(x)[0]


@_gelu_norm.defjvp
def _gelu_norm_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (dx,) = primals, tangents
    normal, gate, gain = _gelu_norm_terms(x)
    dy = gain * (dx * gate * (1 + x * (1 - gate) * (2 * LINEAR + 6 * CUBIC * x * x)))
    return normal, dy - dy.mean(-1, keepdims=True) - normal * (dy * normal).mean(-1, keepdims=True)


@jax.jit  # So that it is traced once per shape, and not once per layer.
def gelu_norm(x: Array, bias: Array, scale: Array, shift: Array) -> Array:
    """LayerNorm(GELU(x + bias)) over the last axis. The three vectors broadcast against x."""
    return _gelu_norm(x + bias) * scale + shift


@functools.partial(jax.custom_jvp, nondiff_argnums=(2,))
def dense(x: Array, kernel: Array, gradient_dtype: str) -> Array:
    """x @ kernel, for x of shape ([ensemble,] batch, in) and a kernel of shape ([ensemble,] in, out)."""
    return x @ kernel


@functools.partial(dense.defjvp, symbolic_zeros=True)
def _dense_jvp(gradient_dtype: str, primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    def cast(x: Array) -> Array:
        return x if gradient_dtype == 'float32' else x.astype(gradient_dtype)

    (x, kernel), (dx, dkernel) = primals, tangents
    terms = [] if isinstance(dx, jax.custom_derivatives.SymbolicZero) else [cast(dx) @ cast(kernel)]
    if not isinstance(dkernel, jax.custom_derivatives.SymbolicZero):
        # XLA's CPU back end takes the kernel's gradient faster if the transpose of x is not folded into the product.
        terms.append(jnp.einsum('...ib,...io->...bo', optimization_barrier(cast(x).mT), cast(dkernel)))
    y = x @ kernel
    return y, functools.reduce(jnp.add, terms).astype(y.dtype)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def sum_groups(x: Array, size: int) -> Array:
    """The sum of each `size` consecutive features. A CPU adds slices faster than it reduces so short an axis."""
    return functools.reduce(jnp.add, (x[..., i::size] for i in range(size)))


@sum_groups.defjvp
def _sum_groups_jvp(size: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (dx,) = primals, tangents
    return sum_groups(x, size), dx.reshape(*dx.shape[:-1], -1, size).sum(-1)


def max_pool(images: Array) -> Array:
    """Flax's 3 x 3 max pooling with stride 2 and 'SAME' padding, of images (B, height, width, channels).

    On a CPU the gradient of these slices is 15 times as fast as Flax's. In both it goes to a window's first maximum.
    """

    def along(x: Array, axis: int) -> Array:
        size = -(-x.shape[axis] // 2)
        padding = [(x.shape[axis] % 2, 2) if i == axis else (0, 0) for i in range(x.ndim)]
        x = jnp.pad(x, padding, constant_values=-jnp.inf)
        even, odd = jnp.unstack(x.reshape(*x.shape[:axis], size + 1, 2, *x.shape[axis + 1 :]), axis=axis + 1)
        window = (jax.lax.slice_in_dim(y, i, i + size, axis=axis) for y, i in ((even, 0), (odd, 0), (even, 1)))
        return functools.reduce(lambda best, y: jnp.where(best >= y, best, y), window)

    return along(along(images, 2), 1)
