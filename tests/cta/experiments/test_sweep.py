import shlex
import shutil
import signal
import time

import numpy as np
import pytest
import ring
import small
import submitit  # noqa: F401  Its import closes the log handlers' streams, so it must precede pytest's capture.

TINY = ('--agent.actor_hidden_dims=8', '--agent.value_hidden_dims=8', '--agent.batch_size=8', '--workers=1')


@pytest.fixture
def commands(cli, tmp_path):
    def run(*flags):
        lines = cli('sweep', *flags, f'--save_dir={tmp_path}/a b', '--dry_run').stdout.splitlines()
        return [[word for word in shlex.split(line) if word.startswith('--')] for line in lines]

    return run


def test_table1_is_768_runs(commands):
    lines = commands('--agents=table1', '--env_names=table1', '--seeds=0-7', '--seeds_per_job=1')
    assert len({tuple(line) for line in lines}) == len(lines) == 768


def test_settings_are_crossed_for_the_agents_that_have_them(cli, commands, tmp_path):
    lists = '--agent.lr=1e-3,0.001,3e-4', '--agent.rank=2,4', '--agent.actor_hidden_dims=(8,8),(4,)'
    lines = commands('--agents=cta, gcbc', '--env_names=scene-play-v0', '--seeds=0-2', '--dual_steps=9', *lists)
    assert [line[0] for line in lines] == ['--agent=cta'] * 8 + ['--agent=gcbc'] * 4
    assert lines[-1] == [
        *('--agent=gcbc', '--env_name=scene-play-v0', '--agent.lr=3e-4', '--agent.actor_hidden_dims=(4,)'),
        *(f'--save_dir={tmp_path}/a b', '--seeds=0,1,2'),
    ]
    assert all('--dual_steps=9' in line for line in lines[:8])
    assert len({cli(*line, '--dry_run').stdout for line in lines}) == 12
    assert len(commands('--env_names=scene-play-v0', '--agent.actor_hidden_dims=8,8')) == 1
    [joint] = commands('--env_names=scene-play-v0', '--preset=laptop', '--dual_steps=0')
    assert '--dual_steps=0' in joint
    lines = commands('--agents=cta,gcbc', '--env_names=scene-play-v0', '--dual_steps=9', '--dual_gc_negative=False')
    assert ['--dual_gc_negative=False' in line for line in lines] == [True, False]


@pytest.mark.parametrize(
    ('flag', 'cause'),
    [
        ('--agents=gcbc,hiqll', "Did you mean 'hiql'"),
        ('--env_names=scene-play-v0,puzzle-3x4-play-v0', 'Unknown environment'),
        ('--agent.lr=1e-3,-1', 'must be above 0'),
        ('--agent.rank=2', 'Unknown setting'),
        ('--dual_steps=5', 'no dual representation'),
        ('--dual_gc_negative=False', 'no dual representation'),
        ('--slurm_gpus=2', 'no effect without --slurm_partition'),
    ],
)
def test_one_bad_job_stops_the_sweep_before_anything_starts(cli, tmp_path, flag, cause):
    places = f'--save_dir={tmp_path}/exp', f'--dataset_dir={tmp_path}/data'
    assert cause in cli('sweep', '--agents=gcbc', '--env_names=scene-play-v0', *places, flag, ok=False).stderr
    assert not list(tmp_path.iterdir())


def test_a_killed_sweep_is_finished_by_the_same_command_and_nothing_is_done_twice(cli, spawn, tmp_path):
    np.savez(tmp_path / 'ring.npz', **ring.drifting_data())
    flags = ['sweep', '--agents=gcbc,gcivl', '--env_names=ring:Ring-v0,ring:OtherRing-v0', '--seeds=0-1', *TINY]
    flags += [f'--dataset={tmp_path}/ring.npz', f'--save_dir={tmp_path}/exp', '--eval_episodes=1', '--jobs=2']
    flags += ['--train_steps=400', '--log_interval=1']
    shutil.copy(ring.__file__, tmp_path)
    first = spawn(*flags, cwd=tmp_path)
    while not any(tmp_path.glob('exp/Debug/*/gcivl-*/sd001/train.csv')):
        assert first.poll() is None, first.communicate()
        time.sleep(0.02)
    first.kill()
    assert first.wait() == -signal.SIGKILL

    result = cli(*flags)
    runs = sorted(tmp_path.glob('exp/Debug/*/*/sd*'))
    assert len(runs) == result.stdout.count('finished  ') == 8
    logs = ''.join(path.read_text() for path in tmp_path.glob('exp/Debug/logs/*/*.out'))
    assert 'Resuming at step' in logs
    for run in runs:
        assert [row['step'] for row in small.rows(run / 'train.csv')] == list(range(1, 401))
        assert [row['step'] for row in small.rows(run / 'eval.csv')] == [400]
    assert logs.count('step 400:') == 8
    assert '8 finished already, 0 to do' in cli(*flags).stderr
    assert len(cli(*flags, '--eval_episodes=2', '--dry_run').stdout.splitlines()) == 4


def test_a_job_keeps_its_finished_seeds_so_that_the_others_round_as_before(commands, monkeypatch):
    monkeypatch.setattr('cta.experiments.sweep.finished', lambda _, seed: seed in (0, 1, 2))
    lines = commands('--env_names=scene-play-v0', '--seeds=0-5', '--seeds_per_job=2')
    assert [word for line in lines for word in line if word.startswith('--seeds')] == ['--seeds=2,3', '--seeds=4,5']


def test_a_failed_job_is_listed_with_its_cause_and_its_log(cli, tmp_path):
    (tmp_path / 'empty.npz').touch()
    result = cli('sweep', '--agents=gcbc', f'--dataset={tmp_path}/empty.npz', f'--save_dir={tmp_path}', ok=False)
    [log] = tmp_path.glob('Debug/logs/*/*.out')
    assert result.stdout.splitlines()[1].split()[::2] == ['FAILED', str(log)]
    assert '1 of 1 runs failed' in result.stderr
    assert 'empty.npz' in result.stderr.splitlines()[-1]
