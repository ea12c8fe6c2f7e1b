import cluster
import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from utils.training.compilation import cache_compilations


@pytest.fixture
def cache(tmp_path):
    with cluster.jax_config(jax_compilation_cache_dir=str(tmp_path), jax_persistent_cache_min_compile_time_secs=0):
        reset_cache()
        yield tmp_path
    reset_cache()


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('kept', [0, 0.5])
def test_a_cut_off_cache_entry_is_compiled_and_stored_again(cache, kept):
    def run():
        cache_compilations()
        assert jax.jit(lambda x: 3 * x)(np.float32(2)) == np.array(6)

    run()
    [entry] = cache.glob('jit__lambda*')
    cut = entry.read_bytes()[: int(kept * entry.stat().st_size)]
    entry.write_bytes(cut)
    run()
    assert entry.stat().st_size > len(cut)
    written = entry.stat().st_mtime_ns
    run()
    assert entry.stat().st_mtime_ns == written
