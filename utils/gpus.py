"""The GPUs that this process may use. They are found without JAX, which would take memory from each."""

import os
import shutil
import subprocess

NO_GPU = ('', '-1', 'NoDevFiles')  # Some Slurm versions give the last one to a job without a GPU.


def visible() -> list[str]:
    """The indices or UUIDs in CUDA_VISIBLE_DEVICES."""
    names = map(str.strip, os.environ.get('CUDA_VISIBLE_DEVICES', '').split(','))
    return [name for name in names if name not in NO_GPU]


def usable() -> list[str]:
    """The visible GPUs, or all of this machine's where CUDA_VISIBLE_DEVICES is not set."""
    return visible() if 'CUDA_VISIBLE_DEVICES' in os.environ else _uuids()


def select_by_index() -> None:
    """Replace the UUIDs in CUDA_VISIBLE_DEVICES by the indices of the same GPUs, for this process and its workers.

    MuJoCo chooses its EGL device from that variable, but ignores it unless it holds indices.
    """
    names = visible()
    if names and all(name.startswith('GPU-') for name in names):
        uuids = _uuids()
        indices = [str(index) for name in names for index, uuid in enumerate(uuids) if uuid.startswith(name)]
        if len(indices) == len(names):
            os.environ.update(CUDA_VISIBLE_DEVICES=','.join(indices), CUDA_DEVICE_ORDER='PCI_BUS_ID')


def _uuids() -> list[str]:
    """The driver lists the GPUs in the order of the PCI bus."""
    if not shutil.which('nvidia-smi'):
        return []
    query = subprocess.run(['nvidia-smi', '--query-gpu=uuid', '--format=csv,noheader'], capture_output=True, text=True)
    return [] if query.returncode else query.stdout.split()
