"""Several seeds in one program are each the run that they would be alone."""

import os
import shutil

import jax.numpy as jnp
import numpy as np
import own_world
import pytest
import small

from utils.training.learner import Learner
from utils.training.trainer import Trainer

SHORT = ('--train_steps=10', '--log_interval=1')


@pytest.fixture(params=[False, True], ids=['threads', 'vmap'])
def vmapped(request, monkeypatch):
    """Seeds as a CPU takes them, and as an accelerator does."""
    if request.param:
        for module in ('trainer', 'loop'):
            monkeypatch.setattr(f'utils.training.{module}.vmaps_seeds', lambda devices: True)
    return request.param


def assert_same_run(one, other):
    for ours, theirs in zip(small.rows(one / 'train.csv'), small.rows(other / 'train.csv'), strict=True):
        assert ours['training/loss'] == pytest.approx(theirs['training/loss'], rel=1e-4)
    theirs = small.weights(other)
    for name, x in small.weights(one).items():
        np.testing.assert_allclose(x, theirs[name], atol=2e-5, err_msg=name)


@pytest.mark.optimized
def test_a_seed_among_others_matches_that_seed_alone_on_one_device_and_on_four(cli, spawn, tmp_path):
    flags = [*small.on_ring(tmp_path, 'gcivl'), *SHORT]
    four = os.environ | {'XLA_FLAGS': '--xla_force_host_platform_device_count=4'}
    sharded = spawn(*flags, '--seeds=0-3', '--run_group=four', env=four)
    [alone] = small.run_dirs(cli(*flags, '--seed=3', '--run_group=alone'))
    together = small.run_dirs(cli(*flags, '--seeds=0-3'))
    assert [run.name for run in together] == ['sd000', 'sd001', 'sd002', 'sd003']
    assert len({small.rows(run / 'train.csv')[0]['training/loss'] for run in together}) == 4
    assert own_world.weights(together[3]) == own_world.weights(alone)
    _, errors = sharded.communicate()
    assert sharded.returncode == 0, errors
    assert_same_run(next(tmp_path.glob('exp/four/*/*/sd003')), alone)


def test_each_seed_looks_up_the_embeddings_of_its_own_first_stage(cli, tmp_path, vmapped):
    flags = [*small.on_ring(tmp_path, 'gcivl_dual'), *SHORT, '--dual_steps=3']
    [alone] = small.run_dirs(cli(*flags, '--seed=1', '--run_group=alone'))
    assert_same_run(small.run_dirs(cli(*flags, '--seeds=0-1'))[1], alone)


def test_a_seed_resumes_alone_and_the_others_catch_up(cli, tmp_path):
    flags = [*small.on_ring(tmp_path, 'gcbc'), '--log_interval=1']
    undisturbed = small.run_dirs(cli(*flags, '--seeds=0-1', '--train_steps=10', '--run_group=whole'))
    cli(*flags, '--seeds=0-1', '--train_steps=3')
    assert 'Resuming at step 3' in cli(*flags, '--seed=1', '--train_steps=6').stderr
    for run, whole in zip(small.run_dirs(cli(*flags, '--seeds=0-1', '--train_steps=10')), undisturbed, strict=True):
        assert_same_run(run, whole)


def test_only_a_vmap_spends_time_on_a_finished_seed(cli, tmp_path, monkeypatch, vmapped):
    flags, trained = [*small.on_ring(tmp_path, 'gcbc'), *SHORT], []

    def trainer(learner, states, *args):
        trained.append([int(state.seed) for state in states])
        return Trainer(learner, states, *args)

    cli(*flags, '--seed=0')
    monkeypatch.setattr('cta.experiments.train.Trainer', trainer)
    runs = small.run_dirs(cli(*flags, '--seeds=0-1'))
    assert trained == [[1, 1] if vmapped else [1]]
    assert [small.rows(run / 'train.csv')[-1]['step'] for run in runs] == [10, 10]


@pytest.mark.optimized
def test_a_seed_that_lost_its_last_checkpoint_catches_up_bit_for_bit(cli, tmp_path, vmapped):
    flags = [*small.on_ring(tmp_path, 'gcivl'), *SHORT, '--seeds=0-1', '--save_interval=5']
    shutil.copy(tmp_path / 'ring.npz', tmp_path / 'ring-val.npz')
    runs = small.run_dirs(cli(*flags))

    def results():
        return [(own_world.weights(run), own_world.rows(run / 'train.csv')) for run in runs]

    undisturbed = results()
    shutil.rmtree(runs[1] / 'checkpoints' / '10')
    assert 'Resuming at step 5' in cli(*flags).stderr
    assert results() == undisturbed


def test_one_seeds_non_finite_loss_does_not_stop_the_others(cli, tmp_path, monkeypatch, vmapped):
    loss = Learner.loss

    def poisoned(self, params, state, batch):
        total, metrics = loss(self, params, state, batch)
        poison = jnp.where((state.seed == 1) & (state.step == 4), jnp.nan, 1)
        return total * poison, metrics | {'loss': total * poison}

    monkeypatch.setattr(Learner, 'loss', poisoned)
    result = cli(*small.on_ring(tmp_path, 'gcbc'), *SHORT, '--seeds=0-1', '--eval_interval=2', ok=False)
    assert 'sd001: a loss or weight was not finite by step 5. The checkpoint of step 4 is kept.' in result.stderr
    [survivor] = small.run_dirs(result)
    assert (survivor.name, small.rows(survivor / 'train.csv')[-1]['step']) == ('sd000', 10)
