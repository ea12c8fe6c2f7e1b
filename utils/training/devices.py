"""Which devices JAX runs on, and whether they are the ones that the job asked for."""

import os

import jax

from utils import gpus
from utils.errors import UserError
from utils.workers import usable_cores

FIX = (
    'Install JAX\'s plugin for the device (for an NVIDIA GPU, `uv pip install "jax[cuda12]"`) and check its driver, '
    'or set JAX_PLATFORMS=cpu to use the CPU.'
)


def platforms() -> list[str]:
    """The platforms in JAX_PLATFORMS, or none if JAX is free to choose. On a TPU host, JAX itself sets `tpu,cpu`."""
    return [name for name in (jax.config.values['jax_platforms'] or '').split(',') if name]


def cpu_chosen() -> bool:
    return platforms()[:1] == ['cpu']


def start_backends() -> None:
    """Start JAX's backends. The CPU is always among them, because evaluation runs the policy there."""
    if platforms() and 'cpu' not in platforms():
        jax.config.update('jax_platforms', ','.join([*platforms(), 'cpu']))
    if usable_cores() == 1:
        # XLA starts a thread per core. A single one never gets to the tasks that its matrix products leave in the
        # queue while a loop of updates runs, and each task holds memory: megabytes for every update.
        os.environ.setdefault('PJRT_NPROC', '2')
    try:
        jax.devices()
    except RuntimeError as error:
        cause = str(error).partition('\n')[0].partition(' (set JAX_')[0].partition(' (you may')[0].rstrip('. ')
        raise UserError(f'{cause}. {FIX}') from None


def require_requested_gpu() -> None:
    """Refuse to train on the CPU in a job that asked for a GPU. JAX falls back to the CPU with a warning at most."""
    start_backends()
    if jax.default_backend() != 'cpu' or cpu_chosen():
        return
    requests = {
        'JAX_PLATFORMS': platforms(),
        'CUDA_VISIBLE_DEVICES': gpus.visible(),
        'SLURM_JOB_GPUS': os.environ.get('SLURM_JOB_GPUS'),  # This and the next hold ids, so 0 is a GPU.
        'SLURM_STEP_GPUS': os.environ.get('SLURM_STEP_GPUS'),
        'SLURM_GPUS_ON_NODE': os.environ.get('SLURM_GPUS_ON_NODE', '0') not in ('', '0'),
    }
    for name, requested in requests.items():
        if requested:
            raise UserError(f'This job asked for a GPU ({name} is set), but JAX found only the CPU. {FIX}')
