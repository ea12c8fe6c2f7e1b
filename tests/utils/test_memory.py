import itertools
import os
import subprocess
import sys

import pytest

CALLS = """
import resource
from main import main

main(['--env_name=scene-play-v0', '--dry_run'])
import jax

x = jax.numpy.ones((5000, 8))
call = jax.jit(lambda x: jax.lax.optimization_barrier(x @ x.T).sum())  # It holds 100 MB, which are 24,000 pages.
for _ in range(8):
    call(x).block_until_ready()
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
"""


@pytest.mark.skipif(sys.platform != 'linux', reason='The settings are those of glibc.')
def test_a_training_process_reuses_the_working_memory_of_a_call():
    env = os.environ | {'CUDA_VISIBLE_DEVICES': ''}
    printed = subprocess.run([sys.executable, '-c', CALLS], capture_output=True, check=True, text=True, env=env).stdout
    faults = list(map(int, printed.split()[-8:]))
    assert min(after - before for before, after in itertools.pairwise(faults)) < 20
