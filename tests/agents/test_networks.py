"""Our networks behave as Flax's own do: under every JAX transformation, with any leading axes and ensemble size."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from agents.cta import Bilinear
from agents.parts.networks import MLP

KEY = jax.random.key(0)


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def plain_mlp(variables, x):
    hidden, out = variables['params']['0'], variables['params']['1']
    norm = {'params': {'scale': hidden['norm_scale'], 'bias': hidden['norm_bias']}}
    return nn.LayerNorm().apply(norm, nn.gelu(x @ hidden['kernel'] + hidden['bias'])) @ out['kernel'] + out['bias']


TRANSFORMATIONS = {
    'jvp': lambda f: lambda v, x: jax.jvp(f, (v, x), (v, x + 1)),
    'jacfwd': lambda f: jax.jacfwd(f, (0, 1)),
    'hessian': lambda f: jax.hessian(lambda v, x: f(v, x).sum(), 1),
    'gradient penalty': lambda f: jax.grad(lambda v, x: jnp.square(jax.grad(lambda x: f(v, x).sum())(x)).sum()),
    'per-sample gradients': lambda f: jax.vmap(jax.grad(lambda v, x: f(v, x).sum()), (None, 0)),
    'checkpoint': lambda f: jax.grad(jax.checkpoint(lambda v, x: f(v, x).sum())),
}


@pytest.mark.parametrize('transform', TRANSFORMATIONS.values(), ids=TRANSFORMATIONS)
def test_an_mlp_transforms_as_one_built_from_flax_layers(transform):
    mlp, x = MLP((6,), 2), normal(4, 3)
    variables = jax.tree.map(lambda x: normal(*x.shape), jax.eval_shape(mlp.init, KEY, x))
    ours, expected = (jax.jit(transform(f))(variables, x) for f in (mlp.apply, plain_mlp))
    for got, wanted in zip(jax.tree.leaves(ours), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=2e-3, atol=1e-4 * np.abs(wanted).max() + 1e-6)


def bilinear(size):
    factors = (MLP((4,), 6, size, activate_final=True) for _ in range(2))
    return Bilinear(*factors, MLP((4,), 2, size, ensemble_inputs=bool(size)), rank=2)


@pytest.mark.parametrize('size', [None, 3])
@pytest.mark.parametrize('make', [lambda size: MLP((4,), 2, size), bilinear], ids=['mlp', 'bilinear'])
def test_leading_axes_broadcast_and_each_sample_is_on_its_own(make, size):
    network, s, z = make(size), normal(5, 4), normal(3, 5, 2)
    variables, apply = jax.jit(network.init)(KEY, s, z), jax.jit(network.apply)
    outputs = apply(variables, s, z)
    assert outputs.shape == (*[size] * bool(size), 3, 5, 2)
    np.testing.assert_allclose(outputs[..., 2, 4, :], apply(variables, s[4], z[2, 4]), atol=1e-5)
    gradients = jax.jit(jax.grad(lambda v: network.apply(v, s, z).sum()))(variables)
    assert jax.tree.map(np.shape, gradients) == jax.tree.map(np.shape, variables)


def test_images_take_leading_axes_too():
    mlp, images = MLP((4,), None, 2, encoder='impala_debug'), (normal(2, 3, 8, 8, 3) * 50 + 128).astype(np.uint8)
    variables, apply = jax.jit(mlp.init)(KEY, images), jax.jit(mlp.apply)
    np.testing.assert_allclose(apply(variables, images)[:, 1, 2], apply(variables, images[1, 2]), atol=1e-5)
