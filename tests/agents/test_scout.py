import contextlib
import dataclasses

import jax
import lights
import numpy as np
import pytest
import small
import table

import cta
from agents.planning.skill_set import SkillSet
from utils.environments.episodes import Episode
from utils.environments.evaluation import Evaluator
from utils.training.learner import Learner

pytestmark = pytest.mark.optimized
SETTINGS = small.settings('scout', (48, 48), chunk_steps=4, lr=1e-2, beam=32, plan_steps=6, weight_decay=0.1)


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    options = {'env_name': 'lights:Lights-v0', 'train_steps': 2500, 'eval_episodes': 40, 'workers': 1}
    return cta.train(
        lights.play(), settings=SETTINGS, agent='scout', save_dir=tmp_path_factory.mktemp('exp'), **options
    )


def test_it_learns_three_presses_in_an_order_that_works(run):
    assert small.rows(run / 'eval.csv')[-1]['evaluation/overall_success'] >= 0.9


def test_a_chunk_is_played_out_and_a_reset_drops_it(run):
    policy, left, right = cta.load(run), np.array([-1, 0, 0, 0, 0]), np.array([1, 0, 0, 0, 0])
    middle_light = np.eye(5)[3]
    chunk = [policy.act(left, middle_light) for _ in range(3)]
    assert chunk[0][0] > 0
    policy.reset()
    np.testing.assert_array_equal([policy.act(here, middle_light) for here in (left, right, right)], chunk)
    policy.reset()
    assert policy.act(right, middle_light)[0] < 0


def test_no_chunk_is_carried_into_the_next_evaluation_episode(run):
    episodes = [Episode((number,), None, record=True) for number in range(16)]
    with contextlib.closing(Evaluator('lights:Lights-v0', 1)) as evaluator:
        outcomes = evaluator.play(cta.load(run), episodes * 2)
    assert any(outcome.steps % 3 for outcome in outcomes)
    for first, again in zip(outcomes[:16], outcomes[16:], strict=True):
        np.testing.assert_array_equal(first.observations, again.observations)


def test_a_goal_of_one_light_is_reached_without_regard_to_the_others(run):
    whole, env = cta.load(run), lights.Lights()
    agent = whole.learner.agent.clone(spec=dataclasses.replace(whole.learner.agent.spec, goal_columns=(4,)))
    state = whole.state._replace(constants=whole.state.constants | {'goal_columns': np.array([4])})
    policy, env.state, env.goal = cta.Policy(Learner(agent, 1), state), np.zeros(5), np.zeros(5)
    for _ in range(80):
        env.step(policy.act(env.state, [1]))
    assert env.state[2:].tolist() == [1, 0, 1]  # The left light had to go on, and nothing asks for it to go off.


def test_a_new_goal_is_taken_up_at_once(run):
    policy, here = cta.load(run), np.array([0, 0, 1, 0, 0])
    assert policy.act(here, [0, 0, 0, 0, 0])[0] < 0
    assert policy.act(here, [0, 0, 1, 0, 1])[0] > 0


def test_at_the_goal_it_leaves_the_lights_alone_and_takes_the_finger_there_too(run):
    policy, env, goal = cta.load(run), lights.Lights(), np.array([1, 0, 0, 1, 0])
    env.reset(seed=0)
    env.state = np.array([-1.0, 0, 0, 0, 0])
    states = np.array([env.step(policy.act(env.state, goal))[0] for _ in range(100)])
    assert (states[20:, 2:] == goal[2:]).all()
    assert np.abs(states[40:, 0] - 1).max() < 0.4


def test_after_a_skill_that_fails_the_finger_backs_off_and_then_tries_again(run):
    policy, stuck, goal = cta.load(run), np.array([-1, 0, 0, 0, 0]), np.array([-1, 0, 1, 0, 0])
    found = SkillSet.load(policy.state.constants.__getitem__)
    trying = int(found.durations[found.masks[:, 0].argmax()])
    phases = [[policy.act(stuck, goal)[0] for _ in range(steps)] for steps in (trying, found.back_off_steps, trying)]
    assert [abs(np.mean(sideways)) > 0.3 for sideways in phases] == [False, True, False]


def test_a_run_that_lacks_what_the_code_now_measures_is_refused(run):
    policy = cta.load(run)
    with pytest.raises(cta.UserError, match="no constant 'barred'"):
        policy.learner.apply(policy.state._replace(constants={}), 'constant', 'barred')


def test_the_exported_file_plans_as_the_program_does(run, tmp_path):
    cta.export(run, tmp_path / 'policy.jax')
    file = jax.export.deserialize(bytearray((tmp_path / 'policy.jax').read_bytes()))
    policy, envs = cta.load(run), [lights.Lights() for _ in range(3)]
    goals = np.float32([env.reset(seed=seed)[1]['goal'] for seed, env in enumerate(envs)])
    memory = np.zeros((3, file.in_avals[2].shape[1]), np.float32)
    for _ in range(30):
        states = np.float32([env.state for env in envs])
        actions, memory = file.call(states, goals, memory)
        np.testing.assert_allclose(actions, policy.act(states, goals), atol=1e-4)
        for env, action in zip(envs, actions, strict=True):
            env.step(action)


def test_to_swap_two_blocks_it_first_puts_one_aside(tmp_path):
    """In the data a block jumps every ten steps, and never lands near another."""
    random, blocks, states = np.random.default_rng(0), np.array([[-1.0, -1], [1, 1], [-1, 1], [1, -1]]), []
    while len(states) < 30_000:
        block, position = random.integers(4), random.uniform(-1, 1, 2)
        if np.linalg.norm(np.delete(blocks, block, axis=0) - position, axis=1).min() > 0.3:
            blocks[block] = position
            states += [np.append(random.normal(), blocks) for _ in range(10)]
    data = {
        'observations': states,
        'actions': random.uniform(-1, 1, (30_000, 1)),
        'terminals': np.arange(30_000) % 300 == 299,
    }
    settings = SETTINGS | {'weight_decay': 0.3, 'places': 8}
    policy = cta.load(cta.train(data, agent='scout', settings=settings, train_steps=2000, save_dir=tmp_path))
    found = SkillSet.load(policy.state.constants.__getitem__)

    def plan(start, goal):
        ends = (found.objects(np.append(0, np.ravel(x))) for x in (start, goal))
        path = jax.jit(lambda *ends: policy.learner.apply(policy.state, 'search', *ends))(*ends)
        return found.masks[found.candidate_skills[path[path >= 0]]].argmax(1) // 2

    a, b, c, d, free = (-0.5, 0.1), (0.5, -0.1), (0, 0.8), (0.1, -0.8), (-0.7, -0.7)
    assert plan([a, b, c, d], [free, b, c, d]).tolist() == [0]
    assert plan([a, b, c, d], [b, free, c, d]).tolist() == [1, 0]
    assert plan([a, b, c, d], [b, a, c, d]).tolist() in ([0, 1, 0], [1, 0, 1])


def test_it_takes_stacked_frames_and_discrete_actions(tmp_path):
    data = lights.play(4)
    data['actions'] = np.where(data['observations'][:, 1] > 0.5, 2, 0)
    settings = SETTINGS | {'discrete': True, 'frame_stack': 2, 'chunk_steps': 1}
    policy = cta.load(cta.train(data, agent='scout', settings=settings, train_steps=200, save_dir=tmp_path))
    states = np.tile([[0, 0, 0, 0, 0], [0, 0.9, 0, 0, 0]], 2)
    assert policy.act(states, np.tile(np.eye(5)[3], 2)).tolist() == [0, 2]


def test_a_skill_is_given_up_once_its_object_has_been_nudged_and_left_lying(tmp_path):
    data = table.play(10, slowness=3)
    terminals = np.isin(np.arange(len(data.actions)), data.last_rows)
    arrays = {'observations': data.observations, 'actions': data.actions, 'terminals': terminals}
    policy = cta.load(cta.train(arrays, agent='scout', settings=SETTINGS, train_steps=1, save_dir=tmp_path))
    found, agent = SkillSet.load(policy.state.constants.__getitem__), policy.learner.agent
    advance = jax.jit(lambda *inputs: policy.learner.apply(policy.state, 'advance_plan', *inputs))
    start, blocks = data.observations[0], np.isin(np.arange(10), table.BLOCKS)

    def steps_until_it_backs_off(nudge):
        memory, goal = agent.empty_memory(), start + blocks
        for step in range(1000):
            state = start + nudge * blocks * (step >= 2)
            state[table.TOUCH] = step % 2  # A gripper that is closed on nothing, whose sensor never settles.
            if (memory := advance(memory, np.float32(state), np.float32(goal))).elapsed < 0:
                return step

    assert steps_until_it_backs_off(0.03) == 2 + found.patience < found.durations.min()
    assert steps_until_it_backs_off(0.0) in found.time_limits


def test_the_linear_model_backs_the_finger_off_to_where_episodes_start(run):
    policy, stuck, goal = cta.load(run), np.array([-1, 0.9, 0, 0, 0]), np.array([-1, 0, 1, 0, 0])
    found = SkillSet.load(policy.state.constants.__getitem__)
    trying = int(found.durations[found.masks[:, 0].argmax()])
    actions = [policy.act(stuck, goal) for _ in range(trying + found.back_off_steps)][trying:]
    error = (found.back_off_pose - stuck).clip(-found.back_off_reach, found.back_off_reach)
    np.testing.assert_allclose(actions, [error @ found.back_off_gain] * len(actions), atol=1e-5)
    assert actions[0][0] > 0.3 > -0.3 > actions[0][1]
