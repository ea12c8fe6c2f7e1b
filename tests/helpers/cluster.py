"""A pretend cluster: Slurm's commands, two GPUs that JAX cannot use, and a CPU that passes for an accelerator."""

import contextlib
import os
import time

import jax
import submitit  # noqa: F401  Its import closes the log handlers' streams, so it must precede pytest's capture.
from paths import ROOT

from utils.runs.run import Run


def install_commands(folder, monkeypatch):
    """Put the commands of `tests/slurm/fake.sh` on the PATH, and return the folder that holds their state."""
    folder.mkdir()
    for name in ('sbatch', 'srun', 'squeue', 'scontrol', 'sacct', 'nvidia-smi'):
        (folder / name).symlink_to(ROOT / 'tests' / 'slurm' / 'fake.sh')
    monkeypatch.setenv('PATH', f'{folder}{os.pathsep}{os.environ["PATH"]}')
    monkeypatch.delenv('CUDA_VISIBLE_DEVICES', raising=False)
    return folder


@contextlib.contextmanager
def jax_config(**values):
    """Change JAX's configuration as its environment variables would. The backends that it has started stay."""
    jax.devices()
    before = {name: jax.config.values[name] for name in values}
    try:
        for name, value in values.items():
            jax.config.update(name, value)
        yield
    finally:
        for name, value in before.items():
            jax.config.update(name, value)


def pretend_accelerator(gate):
    """For a forked process: its devices pass for GPUs, and no evaluation ends before the file `gate` exists."""
    log_evaluation = Run.log_evaluation

    def gated(*arguments):
        while not gate.exists():
            time.sleep(0.02)
        log_evaluation(*arguments)

    jax.default_backend, Run.log_evaluation = lambda: 'gpu', gated


def choose_platform(name):
    """For a forked process, whose JAX has read JAX_PLATFORMS already."""
    jax.config.update('jax_platforms', name)
