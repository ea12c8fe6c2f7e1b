"""The type of the matrix products that an MLP's gradients take.

The forward pass always stays in float32. An advantage is a small difference of two large values, so bfloat16 there
would change AWR's weights severalfold.
"""

import jax

# `with gradient_dtype('bfloat16'):` sets it, and `gradient_dtype.value` reads it. `jax.jit` traces each value apart.
gradient_dtype = jax.make_user_context('float32')
