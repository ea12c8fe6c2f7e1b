"""Run training commands through submitit: on this machine's GPUs or cores, or as a Slurm array."""

import dataclasses
import functools
import logging
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import submitit

from cta.options import SweepOptions, TrainOptions
from utils.console import Progress, say
from utils.errors import UserError
from utils.training.signals import Interrupted

POLL_SECONDS = 0.2
REQUEUES = 100
YEAR_MINUTES = 525_600  # submitit wants a time limit for local jobs too.


class End(NamedTuple):
    log: Path
    failure: str | None


@dataclasses.dataclass(frozen=True)
class Slot:
    """One job's share of this machine."""

    cores: Sequence[int]
    gpu: str | None
    sweep_lock: Path  # Held for as long as the sweep lives.

    def enter(self) -> None:
        if self.cores:
            os.sched_setaffinity(0, self.cores)
        os.environ['CUDA_VISIBLE_DEVICES'] = self.gpu or ''
        threading.Thread(target=self._stop_with_sweep, daemon=True).start()

    def _stop_with_sweep(self) -> None:
        with filelock.FileLock(self.sweep_lock):
            os.kill(os.getpid(), signal.SIGTERM)


@dataclasses.dataclass(frozen=True)
class Job:
    options: TrainOptions
    title: str  # The first line of its log.
    slot: Slot | None = None

    def __call__(self) -> str | None:
        """The cause of a failure, or None."""
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # submitit would ignore it.
        logging.getLogger('submitit').propagate = False  # Orbax adds a root handler, which would repeat each line.
        if self.slot:
            self.slot.enter()
        from cta.experiments.resolve import resolve  # JAX is imported only now that the cores and the GPU are set.
        from cta.experiments.train import train

        say(self.title)
        try:
            train(resolve(self.options), wait=True)
        except (UserError, OSError) as error:
            say(f'error: {error}')
            return str(error)
        except Interrupted as stop:
            say(str(stop))
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm sends one as it requeues.
            signal.raise_signal(stop.number)  # The run is saved: now submitit may requeue the job.
            sys.exit(128 + stop.number)
        return None

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """What submitit requeues: the same command, which resumes."""
        return submitit.helpers.DelayedSubmission(self)


def launcher(options: SweepOptions) -> Callable[[Sequence[Job]], list[End]]:
    """A function that runs commands to their end."""
    if options.slurm_partition and not shutil.which('sbatch'):
        raise UserError('--slurm_partition needs Slurm, and sbatch was not found. Leave it out to run here.')
    return functools.partial(_on_slurm if options.slurm_partition else _locally, options)


def _executor(kind: Any, options: SweepOptions) -> Any:
    parent = options.save_dir.expanduser().resolve() / options.run_group / 'logs'
    parent.mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix=time.strftime('%Y%m%d-%H%M%S-'), dir=parent)
    say(f'Logs: {folder}')
    # A job imports what this process does, from whichever folder it starts in.
    python = ['env', f'PYTHONPATH={os.pathsep.join(map(os.path.abspath, sys.path))}', sys.executable, '-P']
    executor = kind(folder, max_num_timeout=REQUEUES, python=shlex.join(python))
    executor.update_parameters(stderr_to_stdout=True)
    return executor


def _end(job: Any) -> End:
    failure = job.result() if job.paths.result_pickle.exists() and not job.exception() else None
    return End(job.paths.stdout, failure)


def _on_slurm(options: SweepOptions, commands: Sequence[Job]) -> list[End]:
    executor = _executor(submitit.SlurmExecutor, options)
    executor.update_parameters(
        job_name='cta',
        partition=options.slurm_partition,
        account=options.slurm_account,
        time=options.slurm_minutes,
        gpus_per_node=options.slurm_gpus or None,
        cpus_per_task=options.slurm_cpus,
        mem=f'{options.slurm_memory_gb}G',
        array_parallelism=options.jobs or 256,
        additional_parameters={'requeue': True},
    )
    try:
        jobs = executor.submit_array(commands)
    except submitit.core.utils.FailedJobError as error:
        raise UserError(f'Slurm refused the jobs: {str(error).strip()}') from None
    say(f'Slurm job {jobs[0].job_id.partition("_")[0]}. It goes on if this command is stopped; scancel stops it.')
    with Progress('sweep', len(jobs), 'job') as progress:
        for _ in submitit.helpers.as_completed(jobs, poll_frequency=2):
            progress.advance()
    return [_end(job) for job in jobs]


def gpus() -> list[str]:
    """Asks the driver, because JAX would take memory from each."""
    if 'CUDA_VISIBLE_DEVICES' in os.environ:
        return [name for name in os.environ['CUDA_VISIBLE_DEVICES'].split(',') if name not in ('', '-1')]
    if not shutil.which('nvidia-smi'):
        return []
    query = subprocess.run(['nvidia-smi', '--query-gpu=uuid', '--format=csv,noheader'], capture_output=True, text=True)
    return [] if query.returncode else query.stdout.split()


def slots(wanted: int | None, most: int, cores: Sequence[int], devices: Sequence[str], lock: Path) -> list[Slot]:
    if devices and (wanted or 0) > len(devices):
        raise UserError(f'--jobs={wanted}, but each job needs one of the {len(devices)} GPUs. Raise --seeds_per_job.')
    count = min(wanted or len(devices) or min(len(cores), 4) or 1, most)
    return [Slot(cores[i::count] or cores, devices[i] if devices else None, lock) for i in range(count)]


def _locally(options: SweepOptions, commands: Sequence[Job]) -> list[End]:
    executor = _executor(submitit.LocalExecutor, options)
    executor.update_parameters(timeout_min=YEAR_MINUTES)
    lock, cores = executor.folder / '.sweep.lock', sorted(getattr(os, 'sched_getaffinity', lambda _: [])(0))
    free = slots(options.jobs, len(commands), cores, gpus(), lock)
    jobs: list[Any] = []
    running: dict[Any, Slot] = {}
    with filelock.FileLock(lock), Progress('sweep', len(commands), 'job') as progress:
        while running or len(jobs) < len(commands):
            if free and len(jobs) < len(commands):
                # submitit's controller inherits this. On Ctrl-C it would otherwise kill a job that is still saving.
                handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
                try:
                    job = executor.submit(dataclasses.replace(commands[len(jobs)], slot=free[-1]))
                finally:
                    signal.signal(signal.SIGINT, handler)
                jobs.append(job)
                running[job] = free.pop()
            for job in [job for job in running if job.done()]:
                free.append(running.pop(job))
                progress.advance()
            time.sleep(POLL_SECONDS)
    return [_end(job) for job in jobs]
