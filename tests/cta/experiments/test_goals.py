"""Which goals a run takes: named columns, a dictionary's `achieved_goal`, and OGBench's oracle goals."""

import dataclasses
import shutil

import gymnasium
import numpy as np
import pytest
from logged import prepared
from own_world import arrays, rows, saved
from paths import FIXTURES

import cta
from cta.experiments import goals
from cta.experiments.resolve import resolve
from cta.options import TrainOptions
from utils.data.catalog import lookup
from utils.data.check import checked
from utils.environments.pool import EnvPool
from utils.errors import UserError

CUBE = 'cube-single-play-v0'
RELEASED = FIXTURES / 'released' / 'dictionary'
WALK = arrays()
DICTIONARY = WALK | {'observations': np.column_stack([WALK['observations'].prod(1), WALK['observations']])}
DIFFERENCE = """
from agents.gcbc import GCBC, get_config


class Difference(GCBC):
    def losses(self, batch, key):
        return super().losses(batch | {'actor_goals': batch['actor_goals'] - batch['observations']}, key)

    def act(self, observations, goals, *others):
        return super().act(observations, goals - observations, *others)
"""
SLICED = """
from agents.gcbc import GCBC, get_config


class Sliced(GCBC):
    def losses(self, batch, key):
        return super().losses(batch | {'actor_goals': batch['actor_goals'][:, 2:]}, key)

    def act(self, observations, goals, *others):
        return super().act(observations, goals[:, 2:], *others)
"""


def spaces_of(kind):
    return EnvPool(f'own_world:{kind}-v0', False).spaces()


def test_an_oraclerep_name_is_its_dataset_with_the_oracles_columns():
    whole, oracle, named, other = (
        resolve(TrainOptions(dual_steps=5, **options))
        for options in (
            {'env_name': CUBE},
            {'env_name': 'cube-single-play-oraclerep-v0'},
            {'env_name': CUBE, 'goal_columns': '19-21'},
            {'env_name': CUBE, 'goal_columns': '19,20'},
        )
    )
    assert (oracle.source, oracle.config, oracle.record) == (whole.source, whole.config, named.record)
    assert [x.record['oracle_goals'] for x in (whole, oracle, other)] == [False, True, False]
    assert len({x.folders[0] for run in (whole, oracle, other) for x in (run, run.first_stage)}) == 6


@pytest.mark.parametrize('name', ['pointmaze-medium-navigate', 'cube-double-play', 'scene-play', 'puzzle-3x3-play'])
def test_oracle_columns_hold_ogbenchs_oracle_representation(name):
    dataset_spec = lookup(f'{name}-v0')
    env = EnvPool(dataset_spec.env_id, False)._env()
    observation, info = env.reset(seed=0, options={'task_id': 4})
    assert observation.shape == (dataset_spec.observation_size,)
    if dataset_spec.manipulation:
        state, expected = observation, env.unwrapped.compute_oracle_observation()
    else:
        state, expected = info['goal'], env.unwrapped.get_oracle_rep()
    np.testing.assert_array_equal(state[list(dataset_spec.oracle_columns)], expected)


@pytest.mark.parametrize(
    ('env_name', 'columns', 'cause'),
    [
        (CUBE, '28', 'has columns 0 to 27'),
        (CUBE, '1,0-2', 'names a column twice'),
        (CUBE, '-1', 'counted from 0'),
        (CUBE, '', 'counted from 0'),
        ('pointmaze-medium-navigate-v0', '1,0', 'only reorders'),
        (f'visual-{CUBE}', '0', 'images have no columns'),
        ('cube-single-play-oraclerep-v0', '19', 'has its own goal columns'),
        ('visual-cube-single-play-oraclerep-v0', None, 'does not have'),
    ],
)
def test_bad_columns_are_refused_before_any_data_is_read(env_name, columns, cause):
    with pytest.raises(UserError, match=cause):
        resolve(TrainOptions(env_name=env_name, goal_columns=columns))


@pytest.mark.parametrize(
    ('data', 'kind', 'columns', 'cause'),
    [
        (WALK, None, '2', 'has columns 0 to 1'),
        (WALK | {'observations': WALK['observations'] * [1, 0]}, None, '1', 'no column that varies'),
        (DICTIONARY, 'Dictionary', '2,1', r'stands for columns \[1, 2\]'),
        (WALK, 'Sideways', None, r"info\['goal'\] has 1 numbers"),
    ],
)
def test_columns_that_do_not_fit_the_data_or_the_environment_are_refused(tmp_path, data, kind, columns, cause):
    with pytest.raises(UserError, match=cause):
        prepared(saved(tmp_path / 'log.npz', data), kind and spaces_of(kind), goal_columns=columns)


def test_networks_keep_the_goals_that_they_were_trained_on():
    experiment, data = resolve(TrainOptions(agent='gcbc', dataset='log.npz')), checked('log', DICTIONARY, False)
    cut = {'goal_columns': np.array([1, 2])}
    assert goals.constants(experiment, data, 2, spaces_of('Dictionary'), [cut]).keys() == {'goal_columns'}
    assert 'goal_bank' in goals.constants(experiment, data, 2, spaces_of('Dictionary'), [{}])
    for asked, earlier, cause in (
        (None, [cut], 'Pass --goal_columns=1,2'),
        ((2, 1), [cut], 'Pass --goal_columns=1,2'),
        ((1, 2), [{}], 'Leave out --goal_columns'),
        ((1, 2), [cut, {}], 'Resume each alone'),
    ):
        with pytest.raises(UserError, match=cause):
            goals.constants(dataclasses.replace(experiment, goal_columns=asked), data, 2, None, earlier)


def test_an_agent_that_needs_whole_goals_gets_them_from_the_data_unless_columns_are_named(tmp_path):
    (tmp_path / 'difference.py').write_text(DIFFERENCE)
    experiment = resolve(TrainOptions(agent=str(tmp_path / 'difference.py'), dataset='log.npz'))
    data = checked('log', DICTIONARY, False)
    assert 'goal_bank' in goals.constants(experiment, data, 2, spaces_of('Dictionary'), [])
    for columns in ((1, 2), (1,)):
        with pytest.raises(UserError, match='difference works only with whole states'):
            goals.constants(dataclasses.replace(experiment, goal_columns=columns), data, 2, None, [])
    with pytest.raises(UserError, match='do without the earlier run'):
        goals.constants(experiment, data, 2, spaces_of('Dictionary'), [{'goal_columns': np.array([1, 2])}])


def test_an_agent_whose_slice_of_a_partial_goal_is_empty_gets_whole_goals(tmp_path):
    (tmp_path / 'sliced.py').write_text(SLICED)
    experiment = resolve(TrainOptions(agent=str(tmp_path / 'sliced.py'), dataset='log.npz'))
    assert 'goal_bank' in goals.constants(experiment, checked('log', DICTIONARY, False), 2, spaces_of('Dictionary'), [])


def test_a_released_run_that_completes_goals_from_the_data_scores_and_resumes_as_it_did(tmp_path, monkeypatch):
    """Commit 160dcb3 trained `dictionary/exp` to step 30. `actions.npy` holds its actions after it went on to 40."""
    monkeypatch.syspath_prepend(RELEASED)
    exp = shutil.copytree(RELEASED / 'exp', tmp_path / 'exp')
    (run,) = exp.glob('*/*/*/sd000')
    score = cta.evaluate(run, gymnasium.make('reach:Reach-v0', disable_env_checker=True)).success['overall']
    assert score == float(rows(run / 'eval.csv')[-1]['evaluation/overall_success'])

    settings = {'actor_hidden_dims': (16,), 'batch_size': 32, 'lr': 0.01}
    options = {'env_name': 'reach:Reach-v0', 'eval_episodes': 0, 'workers': 1, 'save_dir': exp}
    assert cta.train(DICTIONARY, agent='gcbc', settings=settings, train_steps=40, **options) == run
    states = DICTIONARY['observations']
    actions = cta.load(run).act(states, states[::-1, 1:] / 2)
    np.testing.assert_allclose(actions, np.load(RELEASED / 'actions.npy'), atol=1e-4)
