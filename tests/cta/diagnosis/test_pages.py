"""The pages of released runs, read in a real browser."""

import re
import shutil
from types import SimpleNamespace

import gymnasium
import imageio.v3 as iio
import jax
import numpy as np
import pytest
import small
from browser import chromium, opened
from named import NAME
from own_world import saved
from paths import FIXTURES
from report_runs import make_run

import cta
from agents.parts.agent import Spec
from agents.planning.skills import SkillSet
from cta.diagnosis import readout
from cta.diagnosis.diagnose import Diagnosis
from cta.diagnosis.rollouts import Rollout, Tape, replay_videos
from cta.experiments.evaluate import set_up
from cta.options import DiagnoseOptions, EvaluateOptions
from cta.policy import step_key
from utils.environments.episodes import Episode, View
from utils.environments.evaluation import Evaluator
from utils.environments.video import encode
from utils.worlds import switches

RUNS = FIXTURES / 'released' / 'finished'
(MAZE,) = (FIXTURES / 'released' / 'halfway' / 'data' / 'generated').glob('*3.3.7.npz')


@pytest.fixture(scope='module')
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope='module')
def diagnosed(tmp_path_factory):
    """A diagnosis of `cta` without its data, the folder of its page, and what evaluating the same episodes gives."""
    folder = tmp_path_factory.mktemp('diagnosis')
    options = DiagnoseOptions(run_dir=RUNS / 'cta', tasks='1,3', eval_episodes=2, workers=1, dataset_dir=folder)
    with set_up(options.to(EvaluateOptions)) as setup:
        success = setup.evaluator.evaluate(setup.policy, setup.seed, setup.settings)
        diagnosis = Diagnosis(options, setup)
        diagnosis.write(folder / 'page.html')
    return diagnosis, folder, success


def test_a_page_shows_the_episodes_that_evaluate_counts(browser, diagnosed):
    diagnosis, folder, success = diagnosed
    assert [path.name for path in folder.iterdir()] == ['page.html']
    page = opened(browser, folder / 'page.html')
    assert success == {'task1_one_on': 1, 'task3_swap': 0, 'overall': 0.5}
    assert page.locator('#tasks .count').all_inner_texts() == ['2 of 2', '0 of 2']
    assert page.locator('h2').all_inner_texts() == ['Training', 'Task 1: task1_one_on', 'Task 3: task3_swap']
    wrong = sum(x.states[-1] != x.goal for x in diagnosis.rollouts[2:])
    rows = [row.split('\t') for row in page.locator('#task3 tbody tr').all_inner_texts()]
    expected = {
        name: f'{count} of 2' for name, count in zip(('west', 'south', 'east', 'north'), wrong[2:], strict=True)
    }
    assert expected.items() <= {row[0]: row[3] for row in rows}.items()
    assert [page.locator(x).count() for x in ('video', '#training img')] == [2, 4]
    assert page.locator('#task3 .pair img').count() == 2 * page.locator('#task3 .pair').count() > 0
    assert "as the run's data is not here" in page.inner_text('#task3')


def test_names_stay_text_and_a_users_environment_renders_its_own_videos(cli, browser, tmp_path):
    run = shutil.copytree(RUNS / 'qrl', tmp_path / 'run')
    before = {path: path.read_bytes() for path in run.glob('*.*')}
    cli('diagnose', run, '--env_name=named:Named-v0', '--tasks=4,5', '--eval_episodes=2', '--workers=1')
    assert {path: path.read_bytes() for path in before} == before
    page = opened(browser, run / 'diagnosis.html')
    assert page.locator('h2').last.inner_text() == f'Task 5: {NAME}'
    assert page.locator('#task5 video').count() == 1
    name, success, missed, causes = page.locator('#tasks tbody tr').last.locator('> *').all_inner_texts()
    assert (name, success) == (f'5: {NAME}', '0 of 2')
    assert 'column 2' in missed
    assert 'column 2 never moved (2 of 2 failures)' in causes
    assert re.search(r'column \d is at fault in \d of 4 failures, in tasks 4 and 5', page.inner_text('.shared'))


def test_no_video_is_made_of_an_episode_that_goes_otherwise_when_replayed():
    policy = SimpleNamespace(view=View(6), memory_size=0, step=lambda s, g, memory, *_: (np.zeros((len(s), 3)), memory))
    tape, episode = Tape(policy), Episode((0, 1, 0), {'task_id': 1}, record=True)
    (outcome,) = Evaluator(gymnasium.make('Named-v0'), 1).play(tape, [episode])
    outcome.observations[3, 0] += 0.01
    with pytest.raises(cta.UserError, match='does not repeat an episode'):
        replay_videos('named:Named-v0', tape, [Rollout.of('task', episode, outcome, policy.view)])


def test_a_plan_is_read_from_the_memory_of_scout_once():
    policy = cta.load(RUNS / 'scout')
    skills, empty = SkillSet.load(policy.state.constants.__getitem__), policy.learner.agent.empty_memory()
    alone = [skills.object_columns[mask].tolist() for mask in skills.masks[skills.candidate_skills]]
    west, east = (1 + alone.index([column]) for column in (2, 4))

    def memory(switched, *plan):
        start, plan = np.float32([0, 0, *switched]), np.pad(np.float32(plan), (0, len(empty.plan) - len(plan)))
        return np.concatenate([np.ravel(x) for x in empty._replace(start=start, plan=plan)])

    first, second = memory((0, 0, 0, 0), west, east), memory((1, 0, 0, 0), east)
    found = readout.plans(policy, np.array([0 * first, first, first, second, memory((1, 1, 0, 0), east)]))
    assert [(x.step, x.states[:, 2:].round().tolist()) for x in found] == [
        (0, [[1, 0, 0, 0], [1, 0, 1, 0]]),
        (3, [[1, 1, 1, 0]]),
    ]


@pytest.mark.parametrize(('agent', 'expected'), [('ota', True), ('sharsa', True), ('saw', False)])
def test_only_agents_that_propose_subgoals_show_them(agent, expected):
    learner = small.learner(agent, Spec((3,), 2, goal_columns=(2, 0)), **small.settings(agent))
    assert readout.has_subgoals(learner, jax.eval_shape(learner.init, 0, {})) is expected


def test_each_step_gets_the_distances_that_the_agent_gives_for_it_alone(diagnosed):
    diagnosis, *_ = diagnosed
    policy, rollout, candidates = diagnosis.policy, diagnosis.rollouts[0], diagnosis.candidates
    learner, state, memory = policy.learner, policy.state, diagnosis.tape.memory(rollout)
    found = readout.subgoals(policy, rollout, [0, 1, 2], memory, 0.5, candidates)
    assert [x.step for x in found] == [0, 1, 2]
    for step, _, distances, median in found:
        *pair, states = (
            learner.observe(state.constants, x) for x in (rollout.states[[step]], rollout.goal[None], candidates)
        )
        key = step_key(np.array([rollout.episode.policy_key, step], np.uint32))
        alone = learner.apply(state, 'subgoal_distances', *pair, memory[[step]], key, 0.5, states)
        assert [*distances, median] == pytest.approx([*np.sort(alone)[: len(distances)], np.median(alone)], abs=1e-4)


def test_the_nearest_state_to_a_subgoal_leads_toward_the_goal(diagnosed):
    diagnosis, *_ = diagnosed
    policy, rollout = diagnosis.policy, diagnosis.rollouts[0]
    start, goal, memory = rollout.states[0], rollout.goal, diagnosis.tape.memory(rollout)
    ((_, (subgoal,), (distance,), median),) = readout.subgoals(policy, rollout, [0], memory, 0, diagnosis.candidates)
    assert switches.distance(subgoal, goal) < switches.distance(start, goal)
    assert 0 <= distance < 0.3 < median
    found = readout.values(policy, rollout)
    assert found.values[0] < found.values[-1] == pytest.approx(found.at_goal)


@pytest.mark.parametrize(
    ('flag', 'message'),
    [
        ('--tasks=9', '9'),
        ('--restore_epoch=7', '2000|2,000'),
        ('--env_name=own_world:Point-v0', 'observations'),
        ('--out=page.pdf', 'ends in .html'),
        (f'--out={MAZE}/page.html', 'not a writable folder'),
        (f'--dataset={MAZE}', r'shape \(2,\)'),
    ],
)
def test_bad_input_is_refused_before_any_episode(cli, monkeypatch, tmp_path, flag, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Evaluator, 'play', lambda *_: pytest.fail('An episode was played.'))
    assert re.search(
        f'error: .*({message})', cli('diagnose', RUNS / 'qrl', f'--out={tmp_path}/a.html', flag, ok=False).stderr
    )
    assert not list(tmp_path.iterdir())


def test_a_stretch_of_a_maze_is_rendered_with_whatever_opengl_there_is(cli, monkeypatch, tmp_path):
    for name in ('MUJOCO_GL', 'DISPLAY', 'WAYLAND_DISPLAY'):
        monkeypatch.delenv(name, raising=False)
    cli('render', MAZE, '--episode=1', '--start=100', '--steps=60', '--video_frame_skip=20', f'--out={tmp_path}/a.mp4')
    frames = iio.imread(tmp_path / 'a.mp4').astype(int)[:, 20:]
    seen = [np.argwhere(frame[..., 0] - frame[..., 2] > 60).mean(0)[::-1] for frame in frames]  # The agent is orange.
    moves, shown = np.diff(np.load(MAZE)['observations'][1101:1162:20], axis=0), np.diff(seen, axis=0) * (1, -1)
    assert shown == pytest.approx(10 * moves, abs=3)


def test_without_opengl_plots_stand_in_for_the_video(cli, browser, monkeypatch, tmp_path):
    monkeypatch.setenv('MUJOCO_GL', 'disable')
    data = shutil.copy(MAZE, tmp_path / '=<b>&_.npz')
    cli('render', data, '--steps=50', f'--out={tmp_path}/a.html')
    page = opened(browser, tmp_path / 'a.html')
    assert page.inner_text('h1') == 'Episode 0 of =<b>&_.npz, steps 0 to 50'
    assert (page.locator('video').count(), page.locator('img').count()) == (0, 2)
    assert 'MUJOCO_GL=osmesa' in page.inner_text('body')


@pytest.mark.parametrize(
    ('flag', 'message'),
    [
        ('--episode=4', 'has episodes 0 to 3'),
        ('--start=11', 'ends at step 11'),
        ('--env_name=scene-play-v0', 'does not hold observations of scene'),
        ('--out=a.mp4', 'pass --out=a.html'),
    ],
)
def test_a_stretch_that_cannot_be_shown_is_refused(cli, monkeypatch, tmp_path, flag, message):
    monkeypatch.chdir(tmp_path)
    assert message in cli('render', saved(tmp_path / 'walk.npz'), flag, ok=False).stderr


def test_the_report_loads_with_its_names_as_text(cli, browser, tmp_path):
    run = make_run(tmp_path / 'run', NAME)
    (run / 'videos').mkdir()
    (run / 'videos' / 'step1000000-task1-episode0.mp4').write_bytes(encode(np.zeros((2, 16, 16, 3), np.uint8)))
    cli('report', tmp_path)
    page = opened(browser, tmp_path / 'report' / 'report.html')
    assert NAME in page.locator('th').all_inner_texts()
    assert page.locator('video').count() == 1
