"""Whatever stops a run, the same command ends with the weights and logs of a run that was left alone."""

import functools
import json
import os
import random
import shutil
import signal
import time

import pytest
from forked import running, wait_until
from own_world import TINY, arrays, rows, run_in, saved, weights

from main import main
from utils.runs.checkpoints import Checkpoints
from utils.training.loop import Loop

pytestmark = pytest.mark.optimized
STEPS = 60
INTERVALS = ['--log_interval=2', '--eval_interval=20', '--save_seconds=0']


@pytest.fixture(scope='module')
def flags(tmp_path_factory):
    """An agent with targets, a decaying schedule and a noisy policy, so that every part of the state matters."""
    folder = tmp_path_factory.mktemp('data')
    saved(folder / 'walk-val.npz', arrays(seed=1))
    data = [f'--dataset={saved(folder / "walk.npz")}', '--env_name=own_world:Point-v0']
    agent = ['--agent=gcivl', '--agent.value_hidden_dims=8', '--agent.lr_schedule=cosine', '--agent.standardize=True']
    return [*TINY, *data, *agent, f'--train_steps={STEPS}', '--eval_episodes=40', '--eval_temperature=1']


@pytest.fixture(scope='module')
def undisturbed(flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp('undisturbed')
    assert main([*flags, *INTERVALS, '--save_seconds=300', f'--save_dir={folder}']) == 0
    assert len(rows(run_in(folder) / 'train.csv')) == 30
    assert 0 < float(rows(run_in(folder) / 'eval.csv')[-1]['evaluation/overall_success']) < 1
    return folder


@pytest.fixture
def copy(undisturbed, tmp_path):
    return run_in(shutil.copytree(undisturbed, tmp_path / 'exp'))


@pytest.fixture
def command(flags, tmp_path):
    return [*flags, *INTERVALS, f'--save_dir={tmp_path}/exp']


def assert_same(run, undisturbed):
    assert weights(run) == weights(run_in(undisturbed))
    for log in ('train.csv', 'eval.csv'):
        assert rows(run / log) == rows(run_in(undisturbed) / log)


def test_twenty_kills_of_two_seeds_and_two_stages_change_no_weight_and_no_log_row(fork, cli, command, tmp_path):
    dual = '--agent=gcivl_dual', '--agent.dual_hidden_dims=8', '--agent.dual_dim=4', '--dual_steps=30'
    cheaper = f'--dataset={saved(tmp_path / "walk.npz")}', '--eval_episodes=16'  # This file has no validation data.
    command, rng = [*command, *dual, *cheaper, '--seeds=0-1'], random.Random(0)
    cli(*command, '--save_seconds=300', f'--save_dir={tmp_path}/undisturbed')
    kills_in_a_save, kills_between_seeds, stages = 0, 0, set()

    def runs():
        return sorted(tmp_path.glob('exp/*/*/*/sd*'))

    def saving(seed='*'):
        return any(tmp_path.glob(f'exp/*/*/*/{seed}/checkpoints/*-tmp'))

    def logged():
        return sum(path.read_text().count('\n') - 1 for path in tmp_path.glob('exp/*/*/*/sd000/train.csv'))

    for row in sorted(rng.randrange(1, 28) for _ in range(20)):
        process = fork(*command)
        process.until(lambda: 'parameters, on' in process.output)  # noqa: B023
        process.until(lambda: logged() >= row)  # noqa: B023
        if seed := rng.choice([None, 'sd000', 'sd001']):
            process.until(functools.partial(saving, seed))
        time.sleep(rng.uniform(0, 0.03))
        workers = process.workers()
        process.kill()
        process.ends(-signal.SIGKILL)
        kills_in_a_save += saving()
        newest = [Checkpoints(run).steps()[-1:] for run in runs()]
        kills_between_seeds += newest[::2] != newest[1::2]
        stages.add(len(list(tmp_path.glob('exp/*/*/*/sd000/flags.json'))))
        assert workers
        wait_until(lambda: not any(map(running, workers)), 30)  # noqa: B023
    assert kills_in_a_save
    assert kills_between_seeds
    assert stages == {1, 2}
    assert 'Resuming at step' in fork(*command).ends()
    assert len(runs()) == 4
    for run in runs():
        undisturbed = tmp_path / 'undisturbed' / run.relative_to(tmp_path / 'exp')
        first_stage = run.parent.name.startswith('dual-')
        assert weights(run) == weights(undisturbed)
        for log in ['train.csv'] if first_stage else ['train.csv', 'eval.csv']:
            assert rows(run / log) == rows(undisturbed / log)
        kept = sorted(path.name for path in (run / 'checkpoints').iterdir())
        assert kept[1:] == ['30'] if first_stage else kept == ['58', '60']  # A kill can fall at the first stage's end.


def test_ctrl_c_and_sigterm_save_and_exit_and_a_live_run_is_not_shared(fork, cli, command, tmp_path):
    endless = ['--agent.lr_schedule=constant', '--train_steps=1000000000', '--eval_interval=1000000000']
    command, step = [*command, *endless, '--save_seconds=1000', '--log_interval=50'], 0
    for number in (signal.SIGINT, signal.SIGTERM):
        process = fork(*command)
        process.until(lambda: any(int(row['step']) > step for log in tmp_path.rglob('train.csv') for row in rows(log)))  # noqa: B023
        assert 'Another process is training' in cli(*command, ok=False).stderr
        os.kill(process.pid, number)
        output = process.ends(128 + number)
        assert f'Stopped by {number.name}, and saved' in output
        assert (f'Resuming at step {step:,}' if step else 'Starting') in output
        step = Checkpoints(run_in(tmp_path)).steps()[-1]
        assert step >= int(rows(run_in(tmp_path) / 'train.csv')[-1]['step'])


def test_intervals_and_workers_change_no_weight_and_no_evaluation(cli, flags, undisturbed, tmp_path):
    cli(*flags, '--log_interval=7', '--eval_interval=40', '--save_interval=13', '--workers=2', f'--save_dir={tmp_path}')
    run, other = run_in(tmp_path), run_in(undisturbed)
    assert run.relative_to(tmp_path) == other.relative_to(undisturbed)
    assert weights(run) == weights(other)
    assert rows(run / 'eval.csv') == rows(other / 'eval.csv')[1:]
    assert rows(run / 'train.csv')[1] == rows(other / 'train.csv')[6]
    assert Checkpoints(run).steps() == [13, 26, 39, 52, 60]


def test_evaluation_beside_training_as_on_an_accelerator_gives_the_same_logs(
    cli, command, undisturbed, tmp_path, monkeypatch
):
    monkeypatch.setattr('cta.experiments.train.Loop', functools.partial(Loop, accelerated=True))
    cli(*command, '--log_interval=1', '--save_seconds=300')
    assert weights(run_in(tmp_path)) == weights(run_in(undisturbed))
    assert rows(run_in(tmp_path) / 'eval.csv') == rows(run_in(undisturbed) / 'eval.csv')


def test_results_of_other_evaluation_flags_are_set_aside_and_not_mixed(cli, command, copy):
    before = (copy / 'eval.csv').read_text()
    cli(*command, '--eval_episodes=1')
    assert (copy / 'eval-1-of-40-episodes.csv').read_text() == before
    assert [float(row['evaluation/overall_success']) % 1 for row in rows(copy / 'eval.csv')] == [0, 0]


def test_a_finished_run_is_not_redone(cli, command, copy):
    before = {path: path.read_bytes() for path in copy.rglob('*') if path.is_file() and path.name != 'flags.json'}
    result = cli(*command)
    assert 'Already trained' in result.stderr
    assert 'success at step 60' in result.stdout
    assert before == {path: path.read_bytes() for path in before}


def test_a_damaged_newest_checkpoint_and_a_cut_off_log_are_made_good(cli, command, copy, undisturbed):
    largest = max((copy / 'checkpoints' / '60').rglob('d/*'), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:100])
    (copy / 'train.csv').write_text((copy / 'train.csv').read_text()[:-30])
    stderr = cli(*command, '--save_seconds=300').stderr
    assert 'checkpoints/60 is damaged' in stderr
    assert 'Resuming at step 40' in stderr
    assert_same(copy, undisturbed)


def test_a_run_with_no_whole_checkpoint_is_not_silently_started_again(cli, command, copy):
    for path in (copy / 'checkpoints').glob('*/manifest.ocdbt'):
        path.write_bytes(b'')
    assert 'No earlier one is left' in cli(*command, ok=False).stderr
    assert len(rows(copy / 'train.csv')) == 30


def test_a_full_disk_ends_in_one_message_and_the_run_goes_on_afterwards(fork, cli, command, copy, undisturbed):
    shutil.rmtree(copy / 'checkpoints' / '60')
    log = (copy / 'train.csv').read_text()
    for name, seconds in (('train.csv', 300), ('checkpoints', 0)):
        output = fork(*command, f'--save_seconds={seconds}', file_size=log.index('\n42,') + 30).ends(1)
        (error,) = [line for line in output.splitlines() if line.startswith('error: ')]
        assert f'{name}: File too large' in error
        assert 'the same command' in error
    cli(*command, '--save_seconds=300')
    assert_same(copy, undisturbed)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(cli, tmp_path):
    agent = tmp_path / 'overflowing.py'
    agent.write_text(
        'from agents.gcbc import GCBC, get_config\n'
        'class Overflowing(GCBC):\n'
        '    def optimizer(self, lr):\n'
        '        return super().optimizer(lambda step: lr(step) + 1e30 * (step == 12))\n'
    )
    data = f'--dataset={saved(tmp_path / "walk.npz")}'
    flags = '--train_steps=30', '--log_interval=5', '--save_interval=5', f'--save_dir={tmp_path}'
    stderr = cli(*TINY, f'--agent={agent}', data, *flags, ok=False).stderr
    assert 'not finite by step 15. The checkpoint of step 10 is kept' in stderr
    assert Checkpoints(run_in(tmp_path)).steps() == [5, 10]
    assert [row['step'] for row in rows(run_in(tmp_path) / 'train.csv')] == ['5', '10']


def test_data_that_changed_under_a_run_is_refused_and_nothing_is_lost(cli, tmp_path):
    path, data = tmp_path / 'walk.npz', arrays()
    command = [*TINY, f'--dataset={saved(path)}', f'--save_dir={tmp_path}']
    cli(*command, '--train_steps=2')
    for other in (arrays(seed=1), data | {'observations': data['observations'][:, :1]}):
        saved(path, other)
        assert f'{path} has changed since' in cli(*command, '--train_steps=4', ok=False).stderr
    saved(path, data | {'observations': data['observations'].astype(float)})
    assert 'Resuming at step 2' in cli(*command, '--train_steps=4').stderr


def test_a_newer_format_and_another_agents_checkpoint_are_refused(cli, command, copy, tmp_path):
    assert 'checkpoint of another agent: gcivl, not gcbc' in cli('evaluate', copy, '--agent=gcbc', ok=False).stderr
    other = [*TINY, f'--dataset={saved(tmp_path / "walk.npz")}', f'--save_dir={tmp_path}/other']
    assert 'another agent: gcivl, not gcbc' in cli(*other, f'--restore_path={copy}', ok=False).stderr
    (copy / 'flags.json').write_text(json.dumps(json.loads((copy / 'flags.json').read_text()) | {'format_version': 3}))
    for arguments in (command, ['evaluate', copy], ['export', copy]):
        assert 'has format 3, newer than this release reads' in cli(*arguments, ok=False).stderr


def test_a_folder_that_cannot_be_written_is_refused(cli, command, tmp_path):
    (tmp_path / 'exp').write_text('a file')
    assert 'Choose another --save_dir' in cli(*command, ok=False).stderr


def test_a_run_that_was_moved_to_an_awkward_path_resumes_and_is_evaluated(cli, command, copy, undisturbed, tmp_path):
    shutil.rmtree(copy / 'checkpoints' / '60')
    moved = (tmp_path / 'exp').rename(tmp_path / r'mes expériences\2 [tmp] 100%41 #?&')
    assert 'Resuming at step 40' in cli(*command, '--save_seconds=300', f'--save_dir={moved}').stderr
    assert_same(run_in(moved), undisturbed)
    alone = run_in(moved).rename(tmp_path / r'très\bien')
    success = float(rows(alone / 'eval.csv')[1]['evaluation/overall_success'])
    stdout = cli('evaluate', alone, '--restore_epoch=40', '--workers=1').stdout
    assert 'success at step 40' in stdout
    assert stdout.split()[-2:] == ['overall', f'{success:.1%}']
    assert_same(alone, undisturbed)
    assert 'It has: [40, 60]' in cli('evaluate', alone, '--restore_epoch=20', ok=False).stderr


def test_a_checkpoint_from_four_devices_opens_on_one(fork, cli, tmp_path):
    command = [*TINY, f'--dataset={saved(tmp_path / "walk.npz")}', f'--save_dir={tmp_path}']
    devices = {'XLA_FLAGS': '--xla_force_host_platform_device_count=4'}
    fork(*command, '--seeds=0-3', '--train_steps=2', environ=devices).ends()
    assert 'Resuming at step 2' in cli(*command, '--seed=3', '--train_steps=4').stderr
