"""Hold back Ctrl-C and a scheduler's signals until the run has been saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

from utils.errors import Brief

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)  # The last is submitit's warning of a time limit.


class Interrupted(Brief):
    def __init__(self, number: int) -> None:
        super().__init__(f'Stopped by {signal.Signals(number).name}, and saved. The same command resumes from here.')
        self.number = number


@contextlib.contextmanager
def deferred_signals() -> Iterator[threading.Event]:
    """The first signal sets the event, and raises `Interrupted` after the block. A second Ctrl-C does not wait."""
    stop = threading.Event()
    received: list[int] = []

    def note(number: int, _: Any) -> None:
        if number == signal.SIGINT and received:
            raise KeyboardInterrupt
        received.append(number)
        stop.set()

    in_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, note) for number in SIGNALS if in_main}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        # A preemption can send both SIGTERM and SIGUSR2, and only SIGUSR2 makes submitit requeue the job.
        raise Interrupted(signal.SIGUSR2 if signal.SIGUSR2 in received else received[0])
