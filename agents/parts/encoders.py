"""The IMPALA image encoder (Espeholt et al. 2018), in OGBench's four sizes."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from agents.parts.layers import max_pool

ENCODERS = {  # Channels per stage, residual blocks per stage, output size.
    'impala_small': ((16, 32, 32), 1, 512),
    'impala': ((16, 32, 32), 2, 512),
    'impala_large': ((64, 128, 128), 2, 1024),
    'impala_debug': ((4, 4), 1, 512),
}


class Impala(nn.Module):
    size: str

    @nn.compact
    def __call__(self, images: Array) -> Array:
        stages, blocks, features = ENCODERS[self.size]
        glorot = nn.initializers.glorot_uniform()

        def convolve(x: Array, channels: int) -> Array:
            return nn.Conv(channels, (3, 3), kernel_init=glorot)(x)

        x = images.reshape(-1, *images.shape[-3:]).astype(jnp.float32) / 255
        for channels in stages:
            x = max_pool(convolve(x, channels))
            for _ in range(blocks):
                x += convolve(nn.relu(convolve(nn.relu(x), channels)), channels)
        return nn.gelu(nn.Dense(features, kernel_init=glorot)(nn.relu(x).reshape(*images.shape[:-3], -1)))
