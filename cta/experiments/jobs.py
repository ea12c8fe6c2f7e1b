"""Run training commands through submitit: on this machine's GPUs or cores, or as a Slurm array."""

import dataclasses
import functools
import logging
import os
import pickle
import re
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import submitit

from cta.experiments import slurm
from cta.experiments.slots import Slot, slots
from cta.options import SweepOptions, TrainOptions
from utils.console import Progress, say
from utils.errors import UserError
from utils.failures import user_errors
from utils.files import cache_folder
from utils.training.signals import Interrupted

POLL_SECONDS = 0.2
YEAR_MINUTES = 525_600  # submitit wants a time limit for local jobs too.


class End(NamedTuple):
    log: Path
    failure: str | None


@dataclasses.dataclass(frozen=True)
class Job:
    options: TrainOptions
    title: str  # The first line of its log.
    slot: Slot | None = None

    def __call__(self) -> str | None:
        """Train, and return the cause of a failure, or None."""
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # submitit would ignore it.
        logging.getLogger('submitit').propagate = False  # Orbax adds a root handler, which would repeat each line.
        if self.slot:
            self.slot.enter()
        from cta.experiments.resolve import resolve  # JAX is imported only now that the cores and the GPU are set.
        from cta.experiments.train import train

        say(self.title)
        try:
            with user_errors():
                train(resolve(self.options), wait=True)
        except UserError as error:
            say(f'error: {error}')
            return str(error)
        except Interrupted as stop:
            say(str(stop))
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Slurm sends one as it requeues.
            signal.raise_signal(stop.number)  # The run is saved, so submitit may now requeue the job.
            sys.exit(128 + stop.number)
        return None

    def checkpoint(self) -> submitit.helpers.DelayedSubmission:
        """submitit requeues the same job, which resumes."""
        return submitit.helpers.DelayedSubmission(self)


def launcher(options: SweepOptions) -> Callable[[Sequence[Job]], list[End]]:
    """Return a function that runs jobs to their end."""
    if options.slurm_partition:
        slurm.check(options)
    return functools.partial(_on_slurm if options.slurm_partition else _locally, options)


def _executor(kind: Any, options: SweepOptions) -> Any:
    parent = options.save_dir.expanduser().resolve() / options.run_group / 'logs'
    if re.search(r'[\\%]', str(parent)):  # Slurm and submitit read both characters as parts of a filename pattern.
        parent = cache_folder() / 'logs'
    parent.mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix=time.strftime('%Y%m%d-%H%M%S-'), dir=parent)
    say(f'Logs: {folder}')
    # A job imports what this process does, from whichever folder it starts in.
    python = ['env', f'PYTHONPATH={os.pathsep.join(map(os.path.abspath, sys.path))}', sys.executable, '-P']
    executor = kind(folder, max_num_timeout=slurm.REQUEUES, python=shlex.join(python))
    executor.update_parameters(stderr_to_stdout=True)
    return executor


def _end(job: Any, without_result: str | None = None) -> End:
    """Read the job's result from its file, because submitit's own methods call `sacct`."""
    if not job.paths.result_pickle.exists():
        return End(job.paths.stdout, without_result)
    outcome, text = pickle.loads(job.paths.result_pickle.read_bytes())
    return End(job.paths.stdout, text if outcome == 'success' else f'A job failed: {text.strip().splitlines()[-1]}')


def _on_slurm(options: SweepOptions, commands: Sequence[Job]) -> list[End]:
    executor = _executor(submitit.SlurmExecutor, options)
    executor.update_parameters(**slurm.parameters(options))
    try:
        jobs = executor.submit_array(commands)
    except submitit.core.utils.FailedJobError as error:
        raise UserError(f'Slurm refused the jobs: {str(error).strip()}') from None
    say(f'Slurm job {jobs[0].job_id.partition("_")[0]}. It goes on if this command is stopped; scancel stops it.')
    states = {}
    with Progress('sweep', len(jobs), 'job') as progress:
        for job_id, state in slurm.as_ended([job.job_id for job in jobs]):
            states[job_id] = state
            progress.advance()
    return [_end(job, slurm.explain(states[job.job_id])) for job in jobs]


def _locally(options: SweepOptions, commands: Sequence[Job]) -> list[End]:
    executor = _executor(submitit.LocalExecutor, options)
    executor.update_parameters(timeout_min=YEAR_MINUTES)
    lock, cores = executor.folder / '.sweep.lock', sorted(getattr(os, 'sched_getaffinity', lambda _: [])(0))
    free = slots(options.jobs, len(commands), cores, lock)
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
