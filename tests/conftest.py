import gc
import os
import subprocess
import sys
from urllib.parse import urlsplit

import jax
import pytest
import requests
import submitit  # noqa: F401  Imported later, it resets logging, and absl's handler then closes pytest's stderr.
from paths import ROOT

# This level of LLVM's optimisation compiles a third faster than the default, and the tests' programs run as fast.
os.environ['XLA_FLAGS'] = '--xla_backend_optimization_level=1'
gc.set_threshold(100_000)  # As in `main`.
jax.config.update('jax_traceback_in_locations_limit', 0)  # Source locations only slow down compilation here.


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Most tests compile for longer than they compute, so they skip LLVM's optimisations unless marked `optimized`."""
    skip = not item.get_closest_marker('optimized')
    os.environ['JAX_DISABLE_MOST_OPTIMIZATIONS'] = str(skip)
    jax.config.update('jax_disable_most_optimizations', skip)


@pytest.fixture(scope='session', autouse=True)
def _own_caches(tmp_path_factory):
    """Tests share one compilation cache, and leave the user's alone."""
    base = tmp_path_factory.getbasetemp()
    os.environ['XDG_CACHE_HOME'] = str((base.parent if 'PYTEST_XDIST_WORKER' in os.environ else base) / 'cache')


@pytest.fixture(scope='session', autouse=True)
def _loopback_only():
    """A test that forgets --dataset_url fails, and does not reach the real host."""
    send = requests.Session.send

    def guarded(session, request, **options):
        assert urlsplit(request.url).hostname == '127.0.0.1', request.url
        return send(session, request, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(requests.Session, 'send', guarded)
        patch.setenv('no_proxy', '127.0.0.1')
        yield


@pytest.fixture
def cli(capfd):
    """Run a command in this process. Gives `returncode`, `stdout` and `stderr`."""
    from main import main

    def run(*arguments, ok=True):
        capfd.readouterr()
        result = subprocess.CompletedProcess(arguments, main([str(x) for x in arguments]), *capfd.readouterr())
        assert (result.returncode == 0) == ok, result.stderr
        return result

    return run


@pytest.fixture(scope='session')
def spawn():
    """Start a command in a process of its own."""

    def start(*arguments, **options):
        options = {'stdout': subprocess.PIPE, 'stderr': subprocess.PIPE, 'text': True} | options
        return subprocess.Popen([sys.executable, ROOT / 'main.py', *map(str, arguments)], **options)

    return start


@pytest.fixture
def fork(tmp_path):
    """Like `spawn`, but without the seconds that importing JAX takes. Gives a `Forked`."""
    from forked import Forked

    started = []

    def start(*arguments, **options):
        started.append(Forked(arguments, tmp_path / f'output-{len(started)}.txt', **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.join()
