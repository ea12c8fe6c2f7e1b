"""What a sweep asks of Slurm, and how it follows its jobs. It uses `squeue`, because `sacct` needs accounting."""

import collections
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from typing import Any

from cta.options import SweepOptions
from utils.console import say
from utils.errors import UserError

REQUEUES = 100
LONGEST_POLL_SECONDS = 30  # By default, Slurm forgets a job 300 seconds after its end.
GONE = 'no longer listed'
INTERRUPTED = ('PREEMPTED', 'NODE_FAIL', 'BOOT_FAIL', 'TIMEOUT')  # Such a job can resume from its checkpoint.
ENDED = (*INTERRUPTED, 'COMPLETED', 'FAILED', 'CANCELLED', 'OUT_OF_MEMORY', 'DEADLINE', GONE)


def check(options: SweepOptions) -> None:
    from utils.training.devices import cpu_chosen  # Each job imports this module, and must not import JAX yet.

    for command in ('sbatch', 'srun', 'squeue', 'scontrol'):
        if not shutil.which(command):
            raise UserError(f'--slurm_partition needs Slurm, and {command} was not found. Leave it out to run here.')
    if options.slurm_gpus and cpu_chosen():
        raise UserError(
            'The jobs would inherit JAX_PLATFORMS=cpu and leave their GPUs idle. Unset it, or pass --slurm_gpus=0.'
        )


def parameters(options: SweepOptions) -> dict[str, Any]:
    """The parameters of submitit's executor."""
    return dict(
        job_name='cta',
        partition=options.slurm_partition,
        account=options.slurm_account,
        time=options.slurm_minutes,
        gpus_per_node=options.slurm_gpus or None,
        cpus_per_task=options.slurm_cpus,
        srun_args=[f'--cpus-per-task={options.slurm_cpus}'],  # From Slurm 22.05 to 23.11, srun does not inherit it.
        mem=f'{options.slurm_memory_gb}G',
        array_parallelism=options.jobs or 256,
        additional_parameters={'requeue': True},
    )


def as_ended(job_ids: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each job of one array with its final state. A job that Slurm interrupted for good is requeued first."""
    waiting, requeues, began = list(job_ids), collections.Counter[str](), time.monotonic()
    while waiting:
        time.sleep(min(max((time.monotonic() - began) / 10, 0.5), LONGEST_POLL_SECONDS))
        if (states := _states(waiting[0].partition('_')[0])) is None:
            continue
        for job_id in list(waiting):
            state = states.get(job_id, GONE)
            if (
                state in INTERRUPTED
                and requeues[job_id] < REQUEUES
                and not _call('scontrol', 'requeue', job_id).returncode
            ):
                requeues[job_id] += 1
                say(f'Requeued Slurm job {job_id}, which had ended as {state}.')
            elif state in ENDED:
                waiting.remove(job_id)
                yield job_id, state


def explain(state: str) -> str:
    """The message for a job that ended in this state and left no result."""
    if state == 'OUT_OF_MEMORY':
        return 'Slurm killed a job that ran out of memory. Raise --slurm_memory_gb, or lower --seeds_per_job.'
    return f'A Slurm job ended early ({state}). See its log.'


def _states(array_id: str) -> dict[str, str] | None:
    """The state of each job that Slurm still lists, or None if Slurm did not answer."""
    answer = _call('squeue', '--noheader', '--array', '--states=all', f'--jobs={array_id}', '--format=%i %T')
    if answer.returncode and 'Invalid job id' not in answer.stderr:
        say(f'squeue failed, and will be tried again: {answer.stderr.strip()}')
        return None
    return {words[0]: words[1] for words in map(str.split, answer.stdout.splitlines()) if len(words) == 2}


def _call(*command: str) -> subprocess.CompletedProcess[str]:
    # A user's default filter, such as SQUEUE_PARTITION, would hide jobs that are still running.
    environ = {name: value for name, value in os.environ.items() if not name.startswith('SQUEUE_')}
    return subprocess.run(command, capture_output=True, text=True, env=environ)
