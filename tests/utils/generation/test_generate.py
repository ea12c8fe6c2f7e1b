"""Generated files: their bytes, their format, and what an interruption leaves."""

import contextlib
import os
import random
import signal
import time

import numpy as np
import pytest
from forked import running, wait_until
from short_episodes import collector

from main import main
from utils.data.npz import provenance
from utils.data.read import read
from utils.data.shard_files import shard_files
from utils.errors import UserError
from utils.workers import Worker

SWITCHES = ['generate', '--env_name=switches-play-v0', '--dataset_episodes=1500']
PROTOCOLS = {
    'scene': ('plan', {'noise': 0.1, 'noise_smoothing': 0.5}),
    'pointmaze': ('subgoal', {'std': 0.5}),
    'powderworld': ('shapes', {'p_random': 0.5}),
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != '.lock'}


@pytest.fixture(scope='module')
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp('generated')
    assert main([*SWITCHES, '--workers=2', f'--out={folder}/data.npz']) == 0
    assert contents(folder).keys() == {'data.npz', 'data-val.npz'}
    return contents(folder)


def test_twenty_kills_and_another_number_of_workers_change_no_byte(fork, undisturbed, tmp_path):
    rng, out, first_written = random.Random(0), tmp_path / 'out', set()
    command = [*SWITCHES, '--workers=1', f'--out={out}/data.npz']

    def made():
        return len(list(out.glob('.*.parts/[01]-*.npz')))

    for kill in range(20):
        process, enough = fork(*command), made() + rng.randrange(1, 5)
        if kill == 19:
            process.until((out / '.data.npz.partial').exists)
        else:
            process.until(lambda: made() >= enough)  # noqa: B023
        time.sleep(rng.uniform(0, 0.01))
        workers = process.workers()
        assert workers or kill == 19
        os.kill(process.pid, signal.SIGKILL)
        process.ends(-signal.SIGKILL)
        wait_until(lambda: not any(map(running, workers)), 30)  # noqa: B023
        first_written |= {path.stat().st_mtime_ns for path in out.glob('.*.parts/0-0.npz')}
    assert len(first_written) == 1
    fork(*command).ends()
    assert contents(out) == undisturbed


def test_ctrl_c_keeps_the_finished_episodes(fork, tmp_path):
    process = fork(*SWITCHES, '--workers=1', f'--out={tmp_path}/data.npz')
    process.until(lambda: any(tmp_path.glob('.*.parts/0-0.npz')))
    os.kill(process.pid, signal.SIGINT)
    assert 'The same command resumes' in process.ends(130)
    assert any(tmp_path.glob('.*.parts/0-0.npz'))


def test_other_data_is_never_overwritten_and_no_official_name_is_taken(cli, undisturbed, tmp_path):
    for name, content in undisturbed.items():
        (tmp_path / name).write_bytes(content)
    assert 'holds other data' in cli(*SWITCHES, '--seed=1', f'--out={tmp_path}/data.npz', ok=False).stderr
    assert 'an official file' in cli(*SWITCHES, f'--out={tmp_path}/scene-play-v0.npz', ok=False).stderr
    assert 'Generating' not in cli(*SWITCHES, f'--out={tmp_path}/data.npz').stderr
    assert contents(tmp_path) == undisturbed


def test_shards_hold_the_episodes_of_one_file_and_a_folder_can_be_extended(cli, undisturbed, tmp_path):
    folder, whole = tmp_path / 'shards', tmp_path / 'whole.npz'
    command = [*SWITCHES, '--dataset_episodes=10', '--workers=1', f'--out={folder}']
    cli(*command, '--dataset_shards=1')
    assert cli(*command, '--dataset_shards=2').stderr.count('Generating') == 1
    assert 'holds other data' in cli(*command, '--dataset_shards=3', '--seed=1', ok=False).stderr
    whole.write_bytes(undisturbed['data.npz'])
    joined = np.concatenate([read(file).observations for file in shard_files(folder)])
    np.testing.assert_array_equal(joined, read(whole, episodes=20).observations)
    for file in folder.glob('shard-001*'):
        file.unlink()
    with pytest.raises(UserError, match=r'lacks the shard shard-001\.npz'):
        shard_files(folder)


@pytest.mark.parametrize(
    ('name', 'shape', 'state'),
    [
        ('scene-play-v0', (1001, 40), {'qpos', 'qvel', 'button_states'}),
        ('pointmaze-medium-navigate-v0', (1001, 2), {'qpos', 'qvel'}),
        ('pointmaze-teleport-stitch-v0', (201, 2), {'qpos', 'qvel'}),
        ('powderworld-easy-play-v0', (1001, 32, 32, 6), set()),
    ],
)
def test_ogbench_reads_each_kind_of_generated_file(cli, tmp_path, name, shape, state):
    import ogbench

    path = tmp_path / 'data.npz'
    cli('generate', f'--env_name={name}', '--dataset_episodes=1', '--workers=1', f'--out={path}')
    discrete = len(shape) == 4
    ours, validation = (read(file, discrete) for file in (path, tmp_path / 'data-val.npz'))
    theirs = ogbench.load_dataset(str(path), ours.observations.dtype, ours.actions.dtype, add_info=True)
    assert ours.observations.shape == shape
    assert theirs.keys() == {'observations', 'next_observations', 'actions', 'terminals', *state}
    np.testing.assert_array_equal(theirs['next_observations'], ours.observations[1:])
    np.testing.assert_array_equal(theirs['actions'], ours.actions[:-1])
    assert not np.array_equal(ours.actions, validation.actions)
    made = provenance(path)
    assert made.keys() >= {'seed', 'ogbench', 'mujoco'}
    assert (made['oracle']['name'], made['noise']) == PROTOCOLS[name.partition('-')[0]]
    moves = ours.observations.reshape(shape[0], -1).std(0)
    assert moves[19 if 'scene' in name else 0 :].max() > 0.3  # Objects other than the arm move.
    assert discrete or np.abs(ours.actions).max() <= 1


@pytest.mark.parametrize('name', ['pointmaze-teleport-navigate-v0', 'powderworld-hard-play-v0'])
def test_a_simulated_episode_does_not_depend_on_what_its_worker_did_before(name):
    with contextlib.closing(Worker(collector, name, 60)) as worker:
        first, other, again = (worker.call('episode', (0, 0, index)) for index in (0, 1, 0))
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first['observations'], other['observations'])


@pytest.mark.parametrize('name', ['scene-play-v0', 'puzzle-3x3-noisy-v0'])
def test_a_lean_and_used_environment_gives_the_episode_of_ogbenchs_own(name):
    with (
        contextlib.closing(Worker(collector, name, 80)) as lean,
        contextlib.closing(Worker(collector, name, 80, False)) as plain,
    ):
        lean.call('episode', (0, 0, 2))
        episode = plain.call('episode', (0, 0, 0))
        np.testing.assert_equal(lean.call('episode', (0, 0, 0)), episode)
    assert np.diff(episode['button_states'], axis=0).any()


def test_images_that_cannot_be_rendered_are_refused_with_the_fix(cli, tmp_path, monkeypatch):
    monkeypatch.setenv('MUJOCO_GL', 'disable')
    flags = '--env_name=visual-cube-single-play-v0', '--workers=1', f'--dataset_dir={tmp_path}'
    stderr = cli('generate', *flags, ok=False).stderr
    assert 'MUJOCO_GL=osmesa' in stderr
    assert 'Traceback' not in stderr
