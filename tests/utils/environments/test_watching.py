"""Videos and sinks, and that no run is lost to either."""

import struct
import sys
from unittest import mock

import imageio.v3 as iio
import numpy as np
import pytest
from own_world import TINY, rows, run_in, saved

from utils.worlds import switches


@pytest.fixture
def command(tmp_path):
    data = f'--dataset={saved(tmp_path / "walk.npz")}'
    return [*TINY, data, '--train_steps=4', '--log_interval=2', f'--save_dir={tmp_path}']


def test_a_video_shows_the_goal_beside_the_rollout(cli, tmp_path, monkeypatch):
    monkeypatch.setenv('IMAGEIO_FFMPEG_NO_PREVENT_SIGINT', '1')  # Or reading a video forks JAX's threads.
    data = '--env_name=switches-play-v0', '--dataset=generated', '--dataset_episodes=2', f'--dataset_dir={tmp_path}'
    evaluation = '--eval_tasks=2', '--eval_episodes=2', '--video_episodes=1', '--video_frame_skip=4'
    cli(*TINY, *data, *evaluation, '--train_steps=1', f'--save_dir={tmp_path}')
    videos = sorted((run_in(tmp_path) / 'videos').iterdir())
    assert [path.name for path in videos] == [f'step1-{task}-episode0.mp4' for task in list(switches.TASKS)[:2]]
    frames, (start, goal) = iio.imread(videos[1]), switches.TASKS['task2_one_off']
    assert len(frames) == 1 + switches.STEP_LIMIT // 4
    expected = np.concatenate([switches.draw(goal), switches.draw(start)], axis=1)
    assert np.abs(frames[0, ::2, ::2] - expected.astype(int)).mean() < 4


def test_a_renderer_that_fails_costs_only_the_videos(cli, command, tmp_path, monkeypatch):
    monkeypatch.setenv('MUJOCO_GL', 'disable')
    stderr = cli(*command, '--env_name=own_world:Point-v0', '--eval_interval=2', '--video_episodes=1').stderr
    assert stderr.count('Going on without videos') == 2
    assert 'MUJOCO_GL=osmesa' in stderr
    assert [row['step'] for row in rows(run_in(tmp_path) / 'eval.csv')] == ['2', '4']


def test_tensorboard_and_wandb_get_the_rows_of_the_logs(cli, command, tmp_path, monkeypatch):
    from tensorboardX.proto.event_pb2 import Event

    wandb = mock.MagicMock(__spec__=mock.Mock())
    monkeypatch.setitem(sys.modules, 'wandb', wandb)
    cli(*command, '--env_name=own_world:Point-v0', '--tensorboard', '--wandb')
    run, board = run_in(tmp_path), {}
    logged = rows(run / 'train.csv') + rows(run / 'eval.csv')
    expected = {(int(row['step']), key): float(x) for row in logged for key, x in row.items() if key != 'step'}
    (events,) = (run / 'tensorboard').iterdir()
    with events.open('rb') as file:
        while header := file.read(12):  # A record is its length, a checksum, an event and a checksum.
            event = Event.FromString(file.read(struct.unpack('<QI', header)[0] + 4)[:-4])
            board |= {(event.step, value.tag): value.simple_value for value in event.summary.value}
    sent = {(call.args[0]['step'], key): x for call in wandb.init().log.mock_calls for key, x in call.args[0].items()}
    for sink in (board, sent):
        assert {key: sink[key] for key in expected} == pytest.approx(expected)
    wandb.init().finish.assert_called_once()


@pytest.mark.parametrize('failing', ['init', 'init.return_value.log', 'init.return_value.finish'])
def test_a_sink_that_fails_is_dropped_and_the_run_goes_on(cli, command, tmp_path, monkeypatch, failing):
    wandb = mock.MagicMock(__spec__=mock.Mock(), **{f'{failing}.side_effect': RuntimeError('no network')})
    monkeypatch.setitem(sys.modules, 'wandb', wandb)
    assert cli(*command, '--wandb').stderr.count('Going on without wandb, which failed: no network') == 1
    assert [row['step'] for row in rows(run_in(tmp_path) / 'train.csv')] == ['2', '4']
