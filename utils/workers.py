"""Objects that live in worker processes. A worker never imports JAX, and never outlives its parent."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from utils.errors import UserError

PATIENCE = 600.0  # A worker counts as hung after this many seconds without an answer.


class WorkerLost(UserError):
    """A worker died or hung."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count() or 1


class Worker:
    """`factory(*args)` in a process of its own. Each `send` calls one of its methods, and has one `receive`."""

    def __init__(self, factory: Callable[..., Any], *args: Any) -> None:
        self.connection, theirs = Pipe()
        # A fresh interpreter, because a fork would copy JAX's threads and `spawn` would import the user's script.
        self._process = subprocess.Popen(
            [sys.executable, '-P', '-c', f'import {__name__} as w; w.serve({theirs.fileno()})'],
            stdin=subprocess.PIPE,
            stdout=2,
            pass_fds=[theirs.fileno()],
            env={
                **os.environ,
                **dict.fromkeys(('OMP_NUM_THREADS', 'OPENBLAS_NUM_THREADS', 'LP_NUM_THREADS'), '1'),
                'PYTHONPATH': os.pathsep.join(map(os.path.abspath, sys.path)),
            },
            start_new_session=True,
        )
        theirs.close()
        self.connection.send((factory, args))
        self.asked_at, self.patience = time.monotonic(), PATIENCE

    def send(self, method: str, *args: Any) -> None:
        self.asked_at = time.monotonic()
        with contextlib.suppress(ConnectionError):  # `receive` reports it.
            self.connection.send((method, args))

    def receive(self) -> Any:
        ready([self])
        try:
            failure, answer = self.connection.recv()
        except (EOFError, ConnectionError):
            raise WorkerLost(f'A worker process died (exit status {self._process.wait()}).') from None
        if failure:
            raise UserError(failure)
        return answer

    def call(self, method: str, *args: Any) -> Any:
        self.send(method, *args)
        return self.receive()

    def dismiss(self) -> None:
        """End the process, which also wakes any thread that is waiting for it."""
        assert self._process.stdin
        self._process.stdin.close()
        try:
            self._process.wait(timeout=2)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def close(self) -> None:
        self.dismiss()
        self.connection.close()


def ready(workers: Sequence[Worker]) -> list[Worker]:
    """Wait for the first answers from workers that all owe one."""
    slowest = min(workers, key=lambda worker: worker.asked_at)
    deadline = slowest.asked_at + slowest.patience
    answered = wait([worker.connection for worker in workers], max(deadline - time.monotonic(), 0))
    if slowest.connection not in answered and time.monotonic() >= deadline:
        raise WorkerLost(f'A worker process hung: it gave no answer for {slowest.patience:g} seconds.')
    return [worker for worker in workers if worker.connection in answered]


def distribute(workers: Sequence[Worker], method: str, jobs: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """Call `method(job)` for each job on whichever worker is free. Yields jobs and answers as they finish."""
    waiting = list(reversed(jobs))
    running: dict[Worker, Any] = {}
    while waiting or running:
        for worker in workers:
            if waiting and worker not in running:
                running[worker] = waiting.pop()
                worker.send(method, running[worker])
        for worker in ready(list(running)):
            yield running.pop(worker), worker.receive()


def serve(descriptor: int) -> None:
    """The worker's side."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):  # The parent decides when to stop.
        signal.signal(number, signal.SIG_IGN)
    sys.unraisablehook = lambda _: None  # A renderer that failed to start also fails to close, with a traceback.
    scratch = tempfile.tempdir = tempfile.mkdtemp(prefix='cta-')  # Each maze leaves a temporary file behind.

    def leave_with_parent() -> None:
        os.read(0, 1)  # The parent holds this pipe open for as long as it lives.
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)

    watcher = threading.Thread(target=leave_with_parent, daemon=True)
    watcher.start()
    connection, target = Connection(descriptor), None
    with contextlib.suppress(EOFError, ConnectionError):
        factory, factory_args = connection.recv()
        while True:
            method, args = connection.recv()
            answer: tuple[str | None, Any]
            try:
                if target is None:
                    target = factory(*factory_args)
                answer = None, getattr(target, method)(*args)
            except UserError as error:
                answer = str(error), None
            except Exception:
                answer = f'The environment failed.\n{traceback.format_exc().rstrip()}', None
            connection.send(answer)
    watcher.join()
