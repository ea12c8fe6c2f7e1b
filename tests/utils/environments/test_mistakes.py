"""A mistake in an environment, or data from another one, is refused before training."""

import contextlib
import json
import zipfile

import numpy as np
import pytest
from logged import ACTIONS, CLEAN, STATES, prepared
from own_world import HIGH, LOW, TINY, saved

from utils.environments.evaluation import Evaluator
from utils.environments.pool import EnvPool
from utils.errors import UserError


def spaces_of(kind):
    return EnvPool(f'own_world:{kind}-v0', False).spaces()


@pytest.fixture
def refusal(cli, tmp_path):
    def train(kind):
        flags = f'--dataset={saved(tmp_path / "walk.npz")}', f'--env_name=own_world:{kind}-v0', '--train_steps=1'
        stderr = cli(*TINY, *flags, f'--save_dir={tmp_path}/exp', ok=False).stderr
        assert not (tmp_path / 'exp').exists()
        return stderr

    return train


def test_an_environment_without_success_is_refused_before_training(refusal):
    stderr = refusal('Silent')
    assert "neither info['success']" in stderr
    assert 'Traceback' not in stderr


@pytest.mark.parametrize(('kind', 'place'), [('Broken', 'in step'), ('Unmade', 'in __init__')])
def test_an_error_in_the_users_environment_keeps_its_traceback(refusal, kind, place):
    stderr = refusal(kind)
    assert all(part in stderr for part in ('Traceback', 'own_world.py', place))


@pytest.mark.parametrize(
    ('kind', 'cause'), [('Endless', 'max_episode_steps'), ('Growing', 'from (2,) to (3,) at step 9')]
)
def test_a_trial_episode_shows_why_an_environment_cannot_be_evaluated(monkeypatch, kind, cause):
    monkeypatch.setattr('utils.environments.playing.MAX_STEPS', 100)
    assert cause in spaces_of(kind).fault


@pytest.mark.parametrize('name', ['reach', 'overall'])
def test_tasks_need_names_of_their_own(monkeypatch, name):
    monkeypatch.setattr('own_world.Point.task_infos', [{'task_name': 'reach'}, {'task_name': name}], raising=False)
    with pytest.raises(UserError, match=f'task_name {name!r}'):
        spaces_of('Point')


@pytest.mark.parametrize(
    ('kind', 'change', 'cause'),
    [
        ('Wide', {'actions': 2 * (ACTIONS - LOW) / (HIGH - LOW) - 1}, r"'actions' keeps to \[-1, 1\] in every row"),
        ('Point', {'observations': STATES + 1e4}, "'observations' has no row near 100%"),
        ('Point', {'observations': STATES / 100}, "'observations' has no row near"),
        ('Point', {'observations': STATES * 100}, "'observations' ranges over 30 times as far"),
        ('Point', {'observations': STATES / 2 - 0.5}, "'observations' has no row near"),
    ],
)
def test_data_in_other_units_than_the_environments_is_refused(tmp_path, kind, change, cause):
    options = {'spaces': spaces_of(kind), 'env_name': f'own_world:{kind}-v0'}
    prepared(saved(tmp_path / 'clean.npz', CLEAN), **options)
    with pytest.raises(UserError, match=f'log.npz: array {cause}'):
        prepared(saved(tmp_path / 'log.npz', CLEAN | change), **options)


def test_data_of_another_maze_is_refused_with_or_without_its_note(tmp_path):
    name = 'pointmaze-large-navigate-v0'
    with contextlib.closing(Evaluator(name, 1)) as evaluator:
        options = {'spaces': evaluator.spaces, 'env_name': name}
    way = np.linspace([4, 4], [4, 12], 60)  # This corridor of the medium maze is a wall of the large one.
    data = {'observations': way, 'actions': np.ones((60, 2)), 'terminals': np.arange(60) % 20 == 19}
    path = saved(tmp_path / 'log.npz', data)
    with pytest.raises(UserError, match='lies in a wall of this maze or beyond it in row 0'):
        prepared(path, **options)
    prepared(path, **options, eval_episodes=0)
    with zipfile.ZipFile(path, 'a') as archive:
        archive.comment = json.dumps({'generated': 'pointmaze-medium-navigate-v0'}).encode()
    with pytest.raises(UserError, match='data of pointmaze-medium, not of pointmaze-large'):
        prepared(path, **options)
