"""Sweeps on a pretend Slurm that has no accounting. `tests/slurm/sweep.sh` runs one on a real Slurm."""

import os
import signal
from pathlib import Path

import cluster
import pytest
from own_world import TINY, rows, run_in, saved

from utils.training.signals import Interrupted, deferred_signals


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    monkeypatch.setattr('cta.experiments.slurm.LONGEST_POLL_SECONDS', 0)
    return cluster.install_commands(tmp_path / 'slurm', monkeypatch)


@pytest.fixture
def sweep(tmp_path):
    data = f'--dataset={saved(tmp_path / "walk.npz")}', f'--save_dir={tmp_path}/exp'
    return ['sweep', '--agents=gcbc', *TINY[1:], *data, '--slurm_partition=any', '--slurm_gpus=0']


def test_a_job_that_preemption_cancels_is_requeued_and_resumes(fork, slurm, sweep, tmp_path):
    folder = tmp_path / r'back\slash 100%j'
    process = fork(*sweep, '--slurm_cpus=3', '--train_steps=1000', '--log_interval=1', f'--save_dir={folder}')
    process.until(lambda: any(folder.rglob('train.csv')))
    (slurm / 'final-state').write_text('PREEMPTED')
    os.kill(int((slurm / 'pid').read_text()), signal.SIGTERM)
    output = process.ends()
    assert 'All 1 runs finished' in output
    assert [int(row['step']) for row in rows(run_in(folder) / 'train.csv')] == list(range(1, 1001))
    [log] = [word for word in output.split() if word.endswith('_log.out')]
    assert 'Resuming at step' in Path(log).read_text()
    calls = (slurm / 'calls').read_text().splitlines()
    assert ['--cpus-per-task=3' in call for call in calls if call.startswith('srun')] == [True, True]
    assert not [call for call in calls if call.startswith('sacct')]


def test_a_sweep_waits_for_each_job_and_says_how_it_ended(cli, slurm, sweep, monkeypatch):
    monkeypatch.setenv('SQUEUE_PARTITION', 'another')
    answers = [
        '7_0 SUSPENDED,7_1 NODE_FAIL,7_2 PENDING',
        'error: Socket timed out on send/recv operation',
        '7_0 REQUEUE_HOLD,7_1 RUNNING,7_2 OUT_OF_MEMORY',
        '7_0 RUNNING,7_1 CANCELLED',
        'error: Invalid job id specified',
    ]
    (slurm / 'answers').write_text('\n'.join(answers) + '\n')
    stderr = cli(*sweep, '--seeds=0-2', '--seeds_per_job=1', ok=False).stderr
    assert not (slurm / 'answers').read_text()
    assert stderr.splitlines()[-3:] == [
        'A Slurm job ended early (no longer listed). See its log.',
        'A Slurm job ended early (CANCELLED). See its log.',
        'Slurm killed a job that ran out of memory. Raise --slurm_memory_gb, or lower --seeds_per_job.',
    ]
    assert [call for call in (slurm / 'calls').read_text().splitlines() if 'requeue' in call] == [
        'scontrol requeue 7_1'
    ]


def test_jobs_that_would_leave_their_gpus_idle_are_not_submitted(cli, slurm, sweep):
    with cluster.jax_config(jax_platforms='cpu'):
        assert 'Unset it, or pass --slurm_gpus=0' in cli(*sweep, '--slurm_gpus=1', ok=False).stderr
    assert not (slurm / 'calls').exists()


def test_the_signal_that_requeues_is_not_lost_behind_sigterm():
    with pytest.raises(Interrupted, match='SIGUSR2'), deferred_signals():  # noqa: PT012
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGUSR2)
