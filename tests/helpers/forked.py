"""Commands in processes that are forked from one that has already imported the libraries."""

import multiprocessing
import os
import resource
import signal
import sys
import time
from pathlib import Path

CONTEXT = multiprocessing.get_context('forkserver')
CONTEXT.set_forkserver_preload(['cta.experiments.train', 'flax.linen', 'optax', 'orbax.checkpoint', 'pytest'])
PATIENCE = 300  # Seconds. Only a failing test waits this long.


class Forked(CONTEXT.Process):
    def __init__(self, arguments, log, environ=None, file_size=None, memory=None, setup=None):
        """`file_size` caps each file that it writes, and `memory` what it may allocate beyond its libraries.

        `setup` is called in the new process, before the command.
        """
        super().__init__()
        self.arguments, self.log, self.setup = [str(x) for x in arguments], log, setup
        self.environ, self.file_size, self.memory = os.environ | (environ or {}), file_size, memory
        self.start()

    def run(self):
        import jax

        from main import main

        jax.config.update('jax_traceback_in_locations_limit', 0)  # Source locations only slow down compilation here.
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` leaves it ignored.
        os.environ.update(self.environ)
        jax.config.update('jax_disable_most_optimizations', os.environ['JAX_DISABLE_MOST_OPTIMIZATIONS'] == 'True')
        descriptor = os.open(self.log, os.O_WRONLY | os.O_CREAT)
        os.dup2(descriptor, 1)
        os.dup2(descriptor, 2)
        if self.file_size:
            resource.setrlimit(resource.RLIMIT_FSIZE, (self.file_size,) * 2)
        if self.memory:
            used = int(Path('/proc/self/statm').read_text().split()[5]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_DATA, (used + self.memory,) * 2)
        if self.setup:
            self.setup()
        sys.exit(main(self.arguments))

    @property
    def output(self):
        return self.log.read_text() if self.log.exists() else ''

    def ends(self, status=0):
        """Wait for that exit status, and give what was printed."""
        self.join(PATIENCE)
        assert self.exitcode == status, self.output
        assert 'Traceback' not in self.output, self.output
        return self.output

    def until(self, condition):
        """Wait for something that must happen while this process runs."""
        wait_until(lambda: condition() or not self.is_alive())
        assert self.is_alive(), self.output

    def workers(self):
        lists = Path(f'/proc/{self.pid}/task').glob('*/children')
        return [int(pid) for children in lists for pid in children.read_text().split()]


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def running(pid):
    try:
        return Path(f'/proc/{pid}/stat').read_text().rpartition(') ')[2][0] != 'Z'
    except OSError:
        return False
