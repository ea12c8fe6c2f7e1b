"""GPUs and TPUs, as far as a CPU can stand in for them."""

import functools
import os

import cluster
import jax
import pytest
from own_world import TINY, arrays, rows, saved, weights

import cta
from cta.experiments.slots import slots
from utils import gpus
from utils.runs.checkpoints import Checkpoints
from utils.training.devices import require_requested_gpu

SETTINGS = {'actor_hidden_dims': 16, 'batch_size': 32}


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    """The driver lists two GPUs, and JAX is free to choose a platform but has no plugin for them."""
    cluster.install_commands(tmp_path / 'bin', monkeypatch)
    with cluster.jax_config(jax_platforms=None):
        yield


@pytest.fixture
def flags(tmp_path):
    return [*TINY, f'--dataset={saved(tmp_path / "walk.npz")}', f'--save_dir={tmp_path}/exp', '--train_steps=2']


@pytest.mark.usefixtures('two_gpus')
@pytest.mark.parametrize(
    'variable', ['SLURM_JOB_GPUS=0', 'SLURM_STEP_GPUS=0', 'SLURM_GPUS_ON_NODE=1', 'CUDA_VISIBLE_DEVICES=0']
)
def test_each_way_to_ask_for_a_gpu_is_seen(variable, monkeypatch):
    monkeypatch.setenv('SLURM_GPUS_ON_NODE', '0')
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', 'NoDevFiles')
    require_requested_gpu()
    name, value = variable.split('=')
    monkeypatch.setenv(name, value)
    with pytest.raises(cta.UserError, match=name):
        require_requested_gpu()


@pytest.mark.usefixtures('two_gpus')
def test_a_job_that_asked_for_a_gpu_trains_on_the_cpu_only_when_told_to(cli, flags, tmp_path, monkeypatch):
    monkeypatch.setenv('SLURM_JOB_GPUS', '3')
    stderr = cli(*flags, ok=False).stderr
    assert 'uv pip install "jax[cuda12]"' in stderr
    with pytest.raises(cta.UserError) as error:
        cta.train(arrays(), agent='gcbc', settings=SETTINGS, save_dir=tmp_path, train_steps=2)
    assert stderr.endswith(f'error: {error.value}\n')
    assert not list(tmp_path.rglob('train.csv'))
    with cluster.jax_config(jax_platforms='cpu'):
        run = cli(*flags).stdout.split()[-1]
    cta.load(run)  # Only training needs the GPU.


def test_a_platform_that_cannot_start_ends_in_one_message(fork, flags):
    setup = functools.partial(cluster.choose_platform, 'rocm')
    assert "error: Unable to initialize backend 'rocm'" in fork(*flags, setup=setup).ends(1)


@pytest.mark.usefixtures('two_gpus')
def test_a_local_job_names_its_gpu_as_egl_needs_and_stops_without_the_plugin(cli, flags, tmp_path, monkeypatch):
    monkeypatch.delenv('JAX_PLATFORMS', raising=False)
    agent = tmp_path / 'telling.py'
    agent.write_text(
        'import atexit, os\n'
        'from agents.gcbc import GCBC, get_config\n'
        'class Telling(GCBC): pass\n'
        'if "SUBMITIT_FOLDER" in os.environ:\n'
        '    atexit.register(lambda: print(os.environ["CUDA_VISIBLE_DEVICES"], os.environ["CUDA_DEVICE_ORDER"]))\n'
    )
    monkeypatch.setattr(gpus, 'usable', lambda: ['GPU-bbbb'])
    result = cli('sweep', f'--agents={agent}', *flags[1:], ok=False)
    assert 'This job asked for a GPU' in result.stderr.splitlines()[-1]
    assert '1 PCI_BUS_ID' in next(tmp_path.rglob('*_log.out')).read_text()


@pytest.mark.usefixtures('two_gpus')
@pytest.mark.parametrize(('given', 'seen'), [('GPU-bb,GPU-aaaa', '1,0'), ('MIG-aaaa',) * 2, ('GPU-cccc',) * 2])
def test_a_command_replaces_a_schedulers_uuids_by_indices(cli, flags, monkeypatch, given, seen):
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', given)
    monkeypatch.setenv('CUDA_DEVICE_ORDER', 'FASTEST_FIRST')
    cli(*flags, '--dry_run')
    assert os.environ['CUDA_VISIBLE_DEVICES'] == seen
    assert (os.environ['CUDA_DEVICE_ORDER'] == 'PCI_BUS_ID') == (given != seen)


@pytest.mark.usefixtures('two_gpus')
def test_local_jobs_get_a_gpu_each_or_take_a_tpu_in_turn():
    def shares(wanted, most=9):
        return [(slot.gpu, slot.cores) for slot in slots(wanted, most, [0, 1, 2], None)]

    assert shares(None) == [('GPU-aaaa', [0, 2]), ('GPU-bbbb', [1])]
    with pytest.raises(cta.UserError, match='one of the 2 GPUs'):
        shares(3)
    with cluster.jax_config(jax_platforms='cpu'):
        assert shares(None) == [(None, [0]), (None, [1]), (None, [2])]
        assert shares(None, most=1) == [(None, [0, 1, 2])]
    with cluster.jax_config(jax_platforms='tpu,cpu'):  # JAX sets this on a TPU host.
        assert shares(None) == [(None, [0, 1, 2])]
        with pytest.raises(cta.UserError, match='only one process can use the TPU'):
            shares(2)


def test_exhausted_memory_names_what_to_make_smaller(cli, flags, tmp_path, monkeypatch):
    def allocate_a_petabyte(*_):
        jax.numpy.zeros((2**24, 2**24)).block_until_ready()

    monkeypatch.setattr('utils.training.trainer.Trainer.compile', allocate_a_petabyte)
    stderr = cli(*flags, ok=False).stderr
    assert all(word in stderr for word in ('RESOURCE_EXHAUSTED', '--seeds_per_job', '--agent.batch_size'))
    with pytest.raises(cta.UserError) as error:
        cta.train(arrays(), agent='gcbc', settings=SETTINGS, save_dir=tmp_path, train_steps=2)
    assert stderr.endswith(f'error: {error.value}\n')


def test_two_accelerators_train_on_during_evaluation_and_a_kill_loses_none(fork, flags, tmp_path):
    def start(group):
        options = '--env_name=own_world:Point-v0', '--seeds=0-1', '--eval_episodes=20', '--eval_temperature=1'
        intervals = '--train_steps=400', '--log_interval=50', '--eval_interval=100'
        devices = {'XLA_FLAGS': '--xla_force_host_platform_device_count=2'}
        setup = functools.partial(cluster.pretend_accelerator, tmp_path / 'gate')
        return fork(*flags, *options, *intervals, f'--run_group={group}', environ=devices, setup=setup)

    def runs(group):
        return sorted(tmp_path.glob(f'exp/{group}/*/*/sd*'))

    process = start('killed')
    process.until(lambda: [Checkpoints(run).steps() for run in runs('killed')] == [[100, 200, 300, 400]] * 2)
    process.kill()
    process.join()
    assert not list(tmp_path.rglob('eval.csv'))
    (tmp_path / 'gate').touch()
    start('killed').ends()
    start('undisturbed').ends()
    for run, undisturbed in zip(runs('killed'), runs('undisturbed'), strict=True):
        assert [row['step'] for row in rows(run / 'eval.csv')] == ['100', '200', '300', '400']
        assert rows(run / 'eval.csv') == rows(undisturbed / 'eval.csv')
        assert weights(run) == weights(undisturbed)
        assert Checkpoints(run).steps() == [300, 400]
