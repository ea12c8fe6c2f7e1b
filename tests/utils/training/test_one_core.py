"""A job that a sweep or Slurm has given one core."""

import os
import subprocess
import sys

import pytest

LOOP = """
import os, resource
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import jax
from utils.training.devices import start_backends

start_backends()
x, kernel = jax.numpy.ones((2, 512, 256)), jax.numpy.ones((2, 256, 256)) / 256
loop = jax.jit(lambda x, kernel, count: jax.lax.fori_loop(0, count, lambda _, x: jax.numpy.tanh(x @ kernel), x))
for count in 10, 600:
    loop(x, kernel, count).block_until_ready()
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.skipif(not hasattr(os, 'sched_setaffinity'), reason='Only Linux pins a process to a core.')
def test_a_long_loop_of_products_takes_no_more_memory_than_a_short_one():
    printed = subprocess.run([sys.executable, '-c', LOOP], capture_output=True, check=True, text=True).stdout
    short, long = map(int, printed.split())
    assert long - short < 50_000  # In KiB.
