"""The precision of the matrix products between a network's hidden layers, while its losses are computed."""

import jax

# `with hidden_dtype('bfloat16'):` sets it, and `hidden_dtype.value` reads it. `jax.jit` traces each value apart.
hidden_dtype = jax.make_user_context('float32')
