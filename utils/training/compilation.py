"""How programs are compiled, and cached between processes."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from utils.files import cache_folder
from utils.training.devices import start_backends


def cache_compilations() -> None:
    """Start JAX with a persistent compilation cache: the user's own if they have set one up, or else ours."""
    if jax.config.values['jax_compilation_cache_dir'] is None:
        jax.config.update('jax_compilation_cache_dir', str(cache_folder() / 'jax'))
        jax.config.update('jax_persistent_cache_min_compile_time_secs', 0.2)
    _replace_damaged_entries()
    start_backends()


@functools.cache
def _replace_damaged_entries() -> None:
    """Delete a cache entry that cannot be read, so that JAX compiles the program and stores it again.

    JAX writes entries in place and never overwrites one, so an entry that a kill cut off would fail in every later
    run. JAX has no public hook for this. If the private one goes away, such an entry only costs a compilation.
    """
    with contextlib.suppress(ImportError, AttributeError):
        from jax._src import compilation_cache

        read = compilation_cache.get_executable_and_time

        def read_or_delete(cache_key: str, *args: Any, **options: Any) -> Any:
            try:
                return read(cache_key, *args, **options)
            except Exception:
                with contextlib.suppress(OSError):
                    Path(jax.config.values['jax_compilation_cache_dir'], f'{cache_key}-cache').unlink()
                return None, None

        compilation_cache.get_executable_and_time = read_or_delete  # type: ignore[assignment]


def optimization_barrier(x: jax.Array) -> jax.Array:
    """Return x. On a CPU it is computed once and stored, and is not fused into the operations that read it."""
    return jax.lax.optimization_barrier(x) if jax.default_backend() == 'cpu' else x


def jit_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` for a function that runs a few times only: compiling it well would take longer than running it."""
    return jax.jit(function, compiler_options={'xla_backend_optimization_level': 0})
