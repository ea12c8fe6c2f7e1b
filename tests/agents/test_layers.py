"""The layers with hand-written gradients, against what JAX derives from Flax's own."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from agents.parts.layers import gelu_norm, max_pool, sum_groups


def assert_same_with_gradients(ours, plain, *inputs):
    (got, ours_back), (expected, plain_back) = (jax.vjp(function, *inputs) for function in (ours, plain))
    gradient = np.random.default_rng(1).standard_normal(expected.shape, np.float32)
    for a, b in zip((got, *ours_back(gradient)), (expected, *plain_back(gradient)), strict=True):
        assert a.shape == b.shape
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5 * np.abs(b).max())


@pytest.mark.parametrize('twins', [(), (2,)])
@pytest.mark.parametrize('size', [0, 1, 1000])
def test_gelu_norm_is_gelu_then_layer_norm(twins, size):
    random = np.random.default_rng(0)
    x, bias, scale, shift = (random.standard_normal((*twins, rows, 16), np.float32) for rows in (5, 1, 1, 1))

    def plain(x, bias, scale, shift):
        return nn.LayerNorm(use_scale=False, use_bias=False).apply({}, nn.gelu(x + bias)) * scale + shift

    assert_same_with_gradients(gelu_norm, plain, size * x, size * bias, scale, shift)


@pytest.mark.parametrize('size', [1, 3])
def test_sum_groups_sums_neighbours(size):
    x = np.random.default_rng(0).standard_normal((2, 5, 12), np.float32)
    assert_same_with_gradients(lambda x: sum_groups(x, size), lambda x: x.reshape(2, 5, -1, size).sum(-1), x)


@pytest.mark.parametrize('shape', [(2, 8, 7, 3), (1, 1, 2, 2)])
def test_max_pool_and_its_gradient_are_flaxs_where_values_tie_too(shape):
    images = np.random.default_rng(0).integers(-3, 0, shape).astype(np.float32)

    def pooled_and_gradient(pool):
        pooled, backward = jax.vjp(pool, images)
        return pooled, backward(1 + jnp.arange(pooled.size, dtype=float).reshape(pooled.shape))

    def both():
        return [pooled_and_gradient(pool) for pool in (max_pool, lambda x: nn.max_pool(x, (3, 3), (2, 2), 'SAME'))]

    jax.tree.map(np.testing.assert_array_equal, *jax.jit(both)())
