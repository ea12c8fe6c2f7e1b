"""How JAX is set up for this process."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax


def cache_compilations() -> None:
    """Keep compiled programs between processes, where the user has not set that up already."""
    if jax.config.values['jax_compilation_cache_dir'] is None:
        folder = Path(os.environ.get('XDG_CACHE_HOME', '~/.cache')).expanduser() / 'cta' / 'jax'
        jax.config.update('jax_compilation_cache_dir', str(folder))
        jax.config.update('jax_persistent_cache_min_compile_time_secs', 0.2)


def optimization_barrier(x: jax.Array) -> jax.Array:
    """x, which on a CPU is computed once and stored, and not fused into what reads it."""
    return jax.lax.optimization_barrier(x) if jax.default_backend() == 'cpu' else x


def jit_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` for a function that runs a few times only: compiling it well would take longer than running it."""
    return jax.jit(function, compiler_options={'xla_backend_optimization_level': 0})
