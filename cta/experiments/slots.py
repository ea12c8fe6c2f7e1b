"""Share this machine's cores and accelerators among the jobs of a local sweep."""

import dataclasses
import os
import signal
import threading
from collections.abc import Sequence
from pathlib import Path

import filelock

from utils import gpus
from utils.errors import UserError


@dataclasses.dataclass(frozen=True)
class Slot:
    """One job's share of this machine."""

    cores: Sequence[int]
    gpu: str | None
    sweep_lock: Path  # The sweep holds this lock for as long as it lives.

    def enter(self) -> None:
        if self.cores:
            os.sched_setaffinity(0, self.cores)
        os.environ['CUDA_VISIBLE_DEVICES'] = self.gpu or ''
        threading.Thread(target=self._stop_with_sweep, daemon=True).start()

    def _stop_with_sweep(self) -> None:
        with filelock.FileLock(self.sweep_lock):
            os.kill(os.getpid(), signal.SIGTERM)


def slots(wanted: int | None, most: int, cores: Sequence[int], lock: Path) -> list[Slot]:
    """Split `cores` and the accelerators into `wanted` slots, or into a default number, but no more than `most`."""
    from utils.training.devices import cpu_chosen, platforms  # A job must enter its slot before it imports JAX.

    if platforms()[:1] == ['tpu']:
        # The first process to start takes all of the host's chips, and the trainer splits its seeds over them.
        if (wanted or 1) > 1:
            raise UserError(f'--jobs={wanted}, but only one process can use the TPU. Raise --seeds_per_job instead.')
        return [Slot(cores, None, lock)]
    devices = [] if cpu_chosen() else gpus.usable()
    if devices and (wanted or 0) > len(devices):
        raise UserError(f'--jobs={wanted}, but each job needs one of the {len(devices)} GPUs. Raise --seeds_per_job.')
    count = min(wanted or len(devices) or min(len(cores), 4) or 1, most)
    return [Slot(cores[i::count] or cores, devices[i] if devices else None, lock) for i in range(count)]
