"""A dual representation that is trained first, frozen, and shared."""

import json
import shutil

import jax
import numpy as np
import pytest
import small

from agents.parts.agent import Spec
from agents.parts.networks import length_normalize
from utils.training.compilation import jit_once
from utils.training.trainer import Trainer

RING = ('--env_name=ring:Ring-v0', '--eval_episodes=0', '--train_steps=4')


@pytest.mark.parametrize('agent', ['cta', 'gcivl_dual'])
def test_looked_up_embeddings_give_the_losses_of_the_joint_code(agent):
    data, config = small.ring_dataset(), small.settings(agent, subgoal_steps=100)
    joint, frozen = (small.learner(agent, Spec((2,), 1, frozen), **config) for frozen in (False, True))
    state, batch = jit_once(joint.init)(0, {}), small.first_batch(joint, data)
    batch.pop('goal_is_nearer', None)  # Without it, the subgoal is embedded as the equations say.
    _, expected = jit_once(joint.loss)(state.params, state, batch)

    trainer = Trainer(frozen, [frozen.start(state.params | state.fixed, 0, {})], data, None, look_up_embeddings=True)
    [metrics] = trainer.advance(1)
    assert expected.keys() - metrics.keys() == {'dual_value_loss', 'dual_critic_loss'}
    for name in metrics.keys() - {'loss'}:
        assert metrics[name] == pytest.approx(float(expected[name]), rel=1e-4, abs=1e-6), name
    [after] = trainer.states()
    for name in (name for name in state.params if name.startswith('dual/')):
        np.testing.assert_array_equal(after.fixed[name], state.params[name])


def test_a_subgoal_representation_of_zero_passes_no_enormous_gradient():
    assert not jax.grad(lambda x: length_normalize(x).sum())(np.zeros(4, np.float32)).any()
    assert np.linalg.norm(length_normalize(np.array([3.0, 4, 0, 0]))) == pytest.approx(2)


def test_a_first_stage_can_keep_its_rewards_when_the_agent_changes_its_own(cli, tmp_path):
    flags = [*small.on_ring(tmp_path, 'gcivl_dual'), *RING, '--dual_steps=6']
    [negative] = small.run_dirs(cli(*flags))
    [mixed] = small.run_dirs(cli(*flags, '--agent.gc_negative=False', '--dual_gc_negative=True'))
    assert len(list(tmp_path.glob('exp/Debug/*/dual-*'))) == 1
    np.testing.assert_equal(small.weights(mixed, 'fixed/dual/psi/'), small.weights(negative, 'fixed/dual/psi/'))
    assert len({small.rows(run / 'train.csv')[-1]['training/value_loss'] for run in (negative, mixed)}) == 2
    assert 'had different rewards' in cli(*flags, '--dual_steps=0', f'--restore_path={mixed}', ok=False).stderr
    again = ['--dual_steps=0', '--agent.gc_negative=False', f'--restore_path={mixed}', '--freeze_dual']
    [continued] = small.run_dirs(cli(*flags, *again))
    assert json.loads((continued / 'flags.json').read_text())['mixed_rewards']


def test_rewards_that_dual_from_has_mixed_are_not_joined_either(cli, tmp_path):
    flags, positive = [*small.on_ring(tmp_path, 'gcivl_dual'), *RING], '--agent.gc_negative=False'
    [negative] = small.run_dirs(cli(*flags, '--dual_steps=6'))
    [mixed] = small.run_dirs(cli(*flags, positive, f'--dual_from={negative}'))
    assert 'had different rewards' in cli(*flags, positive, f'--restore_path={mixed}', ok=False).stderr
    [matched] = small.run_dirs(cli(*flags, f'--dual_from={mixed}'))
    recorded = [json.loads((run / 'flags.json').read_text())['mixed_rewards'] for run in (negative, mixed, matched)]
    assert recorded == [False, True, False]


def test_agents_share_one_first_stage_and_a_run_is_whole_without_it(cli, tmp_path):
    flags = [*small.on_ring(tmp_path, 'gcivl_dual'), *RING]
    [run] = small.run_dirs(cli(*flags, '--dual_steps=6'))
    other = cli(*small.on_ring(tmp_path, 'gciql_dual'), *RING, '--dual_steps=6')
    [first] = tmp_path.glob('exp/Debug/*/dual-*/sd000')
    assert f'Already trained: {first}' in other.stderr
    assert small.rows(first / 'train.csv')[-1]['step'] == 6

    [borrower] = small.run_dirs(cli(*flags, f'--dual_from={small.run_dirs(other)[0]}'))
    spent = [small.rows(folder / 'train.csv')[-1]['time/total_time'] for folder in (first, small.run_dirs(other)[0])]
    inherited = [json.loads((folder / 'flags.json').read_text())['inherited_seconds'] for folder in (run, borrower)]
    assert inherited == pytest.approx([spent[0], sum(spent)])
    psi = small.weights(first, 'params/dual/psi/')
    for folder in (run, borrower):
        np.testing.assert_equal(list(small.weights(folder, 'fixed/dual/psi/').values()), list(psi.values()))
    np.testing.assert_equal(small.weights(borrower), small.weights(run))

    for extra, cause in (
        ('--agent.dual_dim=8', 'has dual_dim=16, but this run has 8'),
        ('--env_name=ring:OtherRing-v0', 'another environment'),
    ):
        assert cause in cli(*flags, f'--dual_from={first}', extra, ok=False).stderr

    for folder in (first, small.run_dirs(other)[0]):
        shutil.rmtree(folder)
    assert 'Resuming at step 4' in cli(*flags, f'--dual_from={folder}', '--train_steps=8').stderr
    assert 'overall' in cli('evaluate', borrower, '--eval_episodes=1', '--workers=1').stdout


def test_restore_path_starts_from_another_runs_weights(cli, tmp_path):
    flags = [*small.on_ring(tmp_path, 'gcbc'), '--train_steps=4', '--save_interval=2']
    [parent] = small.run_dirs(cli(*flags))
    restored = ['--agent.lr=1e-12', f'--restore_path={parent.parent}/sd*', '--seed=5']
    [newest], [earlier] = (small.run_dirs(cli(*flags, *restored, *x)) for x in ([], ['--restore_epoch=2']))
    kernel = 'params/actor/0/kernel'
    np.testing.assert_allclose(small.weights(newest)[kernel], small.weights(parent)[kernel], atol=1e-8)
    assert np.abs(small.weights(earlier)[kernel] - small.weights(parent)[kernel]).max() > 1e-4


def test_freeze_dual_trains_on_all_but_the_representation(cli, tmp_path):
    flags = [*small.on_ring(tmp_path, 'gcivl_dual'), *RING]
    [parent] = small.run_dirs(cli(*flags))
    restored = [f'--restore_path={parent}', '--seed=5', '--agent.lr=1e-4']
    [frozen], [joint] = (small.run_dirs(cli(*flags, *restored, *x)) for x in (['--freeze_dual'], []))
    before, after, psi = small.weights(parent, ''), small.weights(frozen, ''), 'dual/psi/0/kernel'
    np.testing.assert_array_equal(after[f'fixed/{psi}'], before[f'params/{psi}'])
    assert (small.weights(joint)[f'params/{psi}'] != before[f'params/{psi}']).any()
    assert 0 < np.abs(after['params/actor/0/kernel'] - before['params/actor/0/kernel']).max() < 1e-3
    other = cli(*small.on_ring(tmp_path, 'gciql_dual'), *RING, *restored, '--freeze_dual', ok=False)
    assert 'another agent' in other.stderr

    cli('share', frozen, tmp_path / 'shared')
    recorded = (tmp_path / 'shared/flags.json').read_text()
    assert json.loads(recorded)['restore_path'] == f'{parent.parent.name}/sd000'
    assert str(parent.parent.parent) not in recorded


def test_restore_path_thaws_a_frozen_representation(cli, tmp_path):
    flags = [*small.on_ring(tmp_path, 'gcivl_dual'), *RING]
    [parent] = small.run_dirs(cli(*flags, '--dual_steps=6'))
    [run] = small.run_dirs(cli(*flags, '--agent.lr=1e-12', f'--restore_path={parent}', '--seed=5'))
    before, after = small.weights(parent, ''), small.weights(run, '')
    np.testing.assert_allclose(after['params/dual/psi/0/kernel'], before['fixed/dual/psi/0/kernel'], atol=1e-8)
    [first] = tmp_path.glob('exp/Debug/*/dual-*/sd000')
    phi = 'params/dual/phi/0/kernel'
    np.testing.assert_allclose(after[phi], small.weights(first)[phi], atol=1e-8)
    np.testing.assert_allclose(after['params/actor/0/kernel'], before['params/actor/0/kernel'], atol=1e-8)

    cli('share', parent, tmp_path / 'shared')
    for flag, part in (('--restore_path', 'params'), ('--dual_from', 'fixed')):
        [run] = small.run_dirs(cli(*flags, '--agent.lr=1e-12', f'{flag}={tmp_path / "shared"}', '--seed=5'))
        rounded = before['fixed/dual/psi/0/kernel'].astype(np.float16)
        np.testing.assert_allclose(small.weights(run, '')[f'{part}/dual/psi/0/kernel'], rounded, atol=1e-8)
