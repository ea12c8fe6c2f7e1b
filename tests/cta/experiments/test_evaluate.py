"""Evaluating a saved run or a policy: in other environments, on chosen tasks, and into files."""

import copy
import json
import types

import gymnasium
import numpy as np
import pytest
from own_world import Point, Sideways, arrays
from paths import FIXTURES
from report_runs import read_csv

import cta
from utils import console
from utils.data.catalog import lookup
from utils.data.read import read
from utils.environments.evaluation import _file_names
from utils.environments.make import make_env
from utils.environments.task_check import check_task
from utils.environments.tasks import own_tasks, read_tasks
from utils.worlds.switches import Switches

SWITCHES = FIXTURES / 'released' / 'finished' / 'qrl'


def limited(env):
    return gymnasium.wrappers.TimeLimit(env, 25)


def task_file(folder, tasks):
    (folder / 'tasks.json').write_text(tasks if isinstance(tasks, str) else json.dumps(tasks))
    return folder / 'tasks.json'


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    """It learns to reach a second coordinate, and is given no environment."""
    settings = {'actor_hidden_dims': 32, 'batch_size': 128, 'lr': 0.01, 'discount': 0.3, 'actor_geom_sample': True}
    options = {'goal_columns': [1], 'train_steps': 200, 'save_dir': tmp_path_factory.mktemp('exp')}
    return cta.train(arrays([20] * 100), agent='gcbc', settings=settings | {'standardize': True}, **options)


@pytest.fixture(scope='module')
def policy(run):
    return cta.load(run)


def test_episodes_in_another_environment_are_written_and_the_run_is_left_alone(run, policy, cli, tmp_path):
    def files():
        return {path: path.stat().st_mtime_ns for path in run.rglob('*')}

    before, tasks = files(), task_file(tmp_path, [{'task_name': '=up', 'y': 0.5}, {'y': 0}, {'y': 7}])
    flags = '--env_name=own_world:Sideways-v0', '--eval_episodes=4', '--workers=1', '--trajectories'
    cli('evaluate', run, *flags, f'--task_file={tasks}', '--tasks==up,3', f'--out={tmp_path}/out')
    assert files() == before

    rows = read_csv(tmp_path / 'out' / 'episodes.csv')
    found = [(row['task'], row['task_id'], row['success'], row['steps']) for row in rows]
    assert found == [("'=up", '1', '1', '25')] * 4 + [('task3', '3', '0', '25')] * 4
    summary = json.loads((tmp_path / 'out' / 'evaluation.json').read_text())
    assert summary['success'] == {'=up': 1, 'task3': 0, 'overall': 0.5}

    kept, env = np.load(tmp_path / 'out' / 'trajectories.npz'), Sideways()
    assert kept['goals'].tolist() == [[0.5]] * 4 + [[7]] * 4
    replayed = [env.reset(seed=int(rows[1]['seed']))[0], *(env.step(x)[0] for x in kept['actions'][26:51])]
    np.testing.assert_array_equal(replayed, kept['observations'][26:52])
    assert read(tmp_path / 'out' / 'trajectories.npz', False, None, tmp_path).lengths.tolist() == [26] * 8

    options = {'task_file': tasks, 'tasks': [1, 3], 'eval_episodes': 4, 'out': tmp_path / 'out'}
    (tmp_path / 'out' / 'videos').mkdir()
    for name in ('step100-task3-episode0.mp4', 'talk.mp4'):
        (tmp_path / 'out' / 'videos' / name).touch()
    cta.evaluate(policy, limited(Sideways()), **options)
    assert read_csv(tmp_path / 'out' / 'episodes.csv') == rows
    assert not (tmp_path / 'out' / 'trajectories.npz').exists()
    assert [path.name for path in (tmp_path / 'out' / 'videos').iterdir()] == ['talk.mp4']


def test_a_users_own_trajectories_are_never_replaced(policy, tmp_path):
    (tmp_path / 'trajectories.npz').touch()
    with pytest.raises(cta.UserError, match='would be lost'):
        cta.evaluate(policy, limited(Sideways()), out=tmp_path, eval_episodes=1)


def test_tasks_whose_names_differ_only_in_special_characters_get_videos_of_their_own():
    assert _file_names(own_tasks(['go up', 'down'])) == {'go up': 'go_up', 'down': 'down'}
    assert _file_names(own_tasks(['上', '下'])) == {'上': '1__', '下': '2__'}


def test_only_the_last_step_is_a_success_and_any_step_is_an_ever_success(policy):
    class Fickle(Sideways):
        def step(self, action):
            self.steps = getattr(self, 'steps', 0) + 1
            return *super().step(action)[:4], {'success': self.steps == 3}

    result = cta.evaluate(policy, limited(Fickle()), eval_episodes=2, trajectories=True)
    assert [(row['success'], row['ever_success']) for row in result.episodes] == [(0, 1), (0, 0)]
    assert np.flatnonzero(result.trajectories[0]['successes']).tolist() == [2]


def test_a_whole_goal_is_cut_to_its_columns_and_the_callers_random_numbers_are_kept(policy):
    expected = copy.deepcopy(np.random.get_bit_generator()).random_raw()
    result = cta.evaluate(policy, limited(Point()), eval_episodes=5, trajectories=True)
    assert np.random.get_bit_generator().random_raw() == expected
    assert max(abs(x['observations'][-1, 1] - x['goal'][1]) for x in result.trajectories) < 0.2


def test_chosen_tasks_play_the_episodes_that_the_run_was_scored_on():
    env = gymnasium.make(lookup('switches-play-v0').env_id)
    result = cta.evaluate(SWITCHES, env, tasks=[4, env.unwrapped.task_infos[1]['task_name']])
    recorded = read_csv(SWITCHES / 'eval.csv')[-1]
    assert list(dict.fromkeys(row['task_id'] for row in result.episodes)) == [4, 2]
    for task in result.success.keys() - {'overall'}:
        assert result.success[task] == float(recorded[f'evaluation/{task}_success'])


@pytest.mark.parametrize(
    ('change', 'options', 'cause'),
    [
        ({'observe': lambda self: np.zeros(3)}, {}, r'takes observations of shape \(2,\), but .* gives \(3,\)'),
        ({'action_space': gymnasium.spaces.Discrete(2)}, {}, 'actions of size 2, but .* 2 discrete actions'),
        ({'action_space': gymnasium.spaces.Box(-1, 1, (2,))}, {}, "beyond the environment's bounds"),
        ({}, {'tasks': 2}, r'the tasks are 1 \(task1\)'),
        ({}, {'tasks': 1, 'eval_tasks': 1}, 'not both'),
        ({}, {'task_file': 'missing.json'}, 'Cannot read'),
        ({}, {'out': SWITCHES}, "is a run's folder"),
        ({}, {'out': SWITCHES / 'eval.csv' / 'out'}, 'Cannot write'),
        ({}, {'video_episodes': 1}, 'in place of an object'),
    ],
)
def test_a_mistake_is_refused_before_any_step(policy, change, options, cause):
    attributes = {'__init__': lambda self: None, 'action_space': Point().action_space, 'step': None}
    with pytest.raises(cta.UserError, match=cause):
        cta.evaluate(policy, type('Other', (Point,), attributes | change)(), **options)


def test_a_missing_environment_or_checkpoint_is_refused(run, policy):
    for arguments, options, cause in (
        ([run], {}, 'Name one with --env_name'),
        ([policy], {}, 'Pass one'),
        ([policy, Point], {}, 'must be one gymnasium.Env'),
        ([run, 'pointmaze-medum-navigate-v0'], {}, 'Did you mean'),
        ([run, Point()], {'restore_epoch': 7}, r'It has: \[200\]'),
    ):
        with pytest.raises(cta.UserError, match=cause):
            cta.evaluate(*arguments, **options)


def test_a_task_that_would_not_be_set_up_as_written_is_refused(tmp_path):
    maze = make_env('ogbench:pointmaze-medium-v0')
    good = {'init_ij': [1, 1], 'goal_ij': [6, 6]}
    check_task(maze, *read_tasks(task_file(tmp_path, [good]), True))
    for env, tasks, cause in (
        (maze, [good | {'goal_ij': [0, 0]}], 'not a free cell'),
        (maze, [good | {'goal_ij': [1.5, 1]}], "needs 'goal_ij' like"),
        (maze, [good | {'goal_xy': [4, 4]}], 'exactly the keys init_ij, goal_ij'),
        (Switches(), [{'init': [0] * 6, 'goal': [5, 0, 0, 0, 0, 0]}], 'x and y from 0 to 4'),
        (Sideways(), [{'x': 0.5}], 'changes neither the start nor the goal'),
        (Sideways(), [{'task_name': 'overall'}], 'another name'),
        (Sideways(), '[{"y": NaN}]', 'not a finite number'),
        (Sideways(), {'y': 0}, 'must hold a list'),
    ):
        with pytest.raises(cta.UserError, match=cause):
            check_task(env, *read_tasks(task_file(tmp_path, tasks), hasattr(env.unwrapped, 'task_infos')))


def test_a_notebook_gets_one_line_of_progress_and_nothing_on_standard_error(policy, monkeypatch, capfd):
    shown = []
    output = types.SimpleNamespace(update=lambda data, raw: shown.append(data['text/plain']))
    monkeypatch.setattr(console, '_notebook', lambda: types.SimpleNamespace(display=lambda *_, **__: output))
    cta.evaluate(policy, limited(Sideways()), eval_episodes=3)
    assert shown[-1].startswith('evaluate: 100%')
    assert '3/3' in shown[-1]
    assert not capfd.readouterr().err
