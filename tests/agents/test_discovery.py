"""What scout finds does not depend on how the data was logged."""

import dataclasses

import numpy as np
import pytest
import table
from table import BLOCKS, SWITCH

from agents.planning.routes import find_routes
from agents.planning.skills import discover, segments
from agents.planning.summary import summary
from utils.data.dataset import Dataset

PLAY = table.play(30)


def structure(data, names=None):
    """The objects, each skill with its segments, and each carried column's carrier, by the columns' original names."""
    found, names = discover(data, 4, 25), np.arange(10) if names is None else names
    columns, cut = names[found.object_columns], segments(data, found)
    return {
        'objects': sorted({tuple(sorted(columns[mask].tolist())) for mask in found.same_object}),
        'skills': {
            tuple(sorted(columns[x].tolist())): cut.last_rows[cut.labels == k] for k, x in enumerate(found.masks)
        },
        'carriers': dict(zip(columns[~found.binary], names[found.carriers[~found.binary]], strict=True)),
        'binary': columns[found.binary].tolist(),
        'alike': found.same_type.sum(),
    }


def test_the_objects_are_the_blocks_and_the_switch():
    found = structure(PLAY)
    assert found['objects'] == sorted(found['skills']) == [(2, 3), (4, 5), (SWITCH,)]
    assert (found['carriers'], found['binary'], found['alike']) == ({2: 0, 3: 1, 4: 0, 5: 1}, [SWITCH], 2)


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize('noise', [0, 1e-6, 1e-3, 5e-3])
def test_shuffled_columns_other_units_and_sensor_noise_give_the_same_structure(seed, noise):
    random, states = np.random.default_rng(seed), PLAY.observations
    order, gain = random.permutation(10), 10 ** random.uniform(-3, 3, 10)
    states = (states + random.normal(0, 5, 10) + noise * states.std(0) * random.normal(size=states.shape)) * gain
    found, clean = (
        structure(dataclasses.replace(PLAY, observations=np.float32(states[:, order])), order),
        structure(PLAY),
    )
    skills, clean_skills = found.pop('skills'), clean.pop('skills')
    assert (found, skills.keys()) == (clean, clean_skills.keys())
    for skill, ends in clean_skills.items():
        assert len(np.setxor1d(ends, skills[skill])) <= 0.05 * len(ends)


def test_blocks_in_different_units_and_orders_get_their_inputs_and_positions_in_common_ones():
    order, gain = np.array([0, 1, 2, 3, 5, 4, 6, 7, 8, 9]), np.array([1, 1, 1, 1, 100, 0.01, 1, 1, 1, 1])
    data = dataclasses.replace(PLAY, observations=np.float32((PLAY.observations + np.arange(10)) * gain)[:, order])
    found = discover(data, 4, 25)
    assert sorted(order[inputs[2:4]].tolist() for inputs in found.controller_inputs[:2]) == BLOCKS
    both_there = np.float32((np.tile([0.7, -0.4], 5) + np.arange(10)) * gain)[order]
    positions = found.objects(both_there) * found.position_fit[0] + found.position_fit[1]
    np.testing.assert_allclose(*positions[found.positions[:2]], atol=0.01)


def test_a_skill_in_one_percent_of_the_data_is_kept_and_a_commoner_accident_is_not():
    data = table.play(p_switch=0.01, p_knock=0.05)
    skills = structure(data)['skills']
    assert sorted(skills) == [(2, 3), (4, 5), (SWITCH,)]
    assert 0.005 < len(skills[SWITCH,]) / (60 * 20) <= 0.015


def test_waiting_times_follow_the_rate_of_the_log():
    logs = (
        dataclasses.replace(x, actions=np.sign(x.actions)) for x in (table.play(10, slowness=4), PLAY)
    )  # No pauses.
    slow, fast = (discover(log, 4, 25) for log in logs)
    assert (slow.settle_steps, slow.back_off_steps) == pytest.approx(
        (4 * fast.settle_steps, 4 * fast.back_off_steps), 0.1
    )


def test_a_goal_that_names_no_object_is_reached_by_a_route():
    assert discover(PLAY, 4, 25, goal_columns=BLOCKS[0]).object_columns.tolist() == [2, 3, 4, 5, SWITCH]
    found = discover(PLAY, 4, 25, goal_columns=table.HAND)
    assert (found.object_columns.tolist(), len(found.cells)) == (table.HAND, 1024)


def test_the_summary_gives_objects_skills_and_coverage_and_says_when_the_data_does_not_suit():
    text = summary(PLAY, discover(PLAY, 4, 25))
    assert text.startswith('Objects: 3, in columns [2, 3], [4, 5], [8].\nSkills: 3, which cover 9')
    assert 'does not suit' not in text
    idle = PLAY.observations.reshape(30, -1, 10).copy()
    idle[:, 128:, 2:] = idle[:, 127:128, 2:]
    idle = dataclasses.replace(PLAY, observations=idle.reshape(-1, 10))
    assert 'does not suit' in summary(idle, discover(idle, 4, 25))
    actions = np.float32(np.random.default_rng(0).normal(size=(500, 6)))
    walk = Dataset('walk', actions.cumsum(0) - actions, actions, np.array([499]))
    assert '--goal_columns' in summary(walk, discover(walk, 4, 25))


def follow(states, next_states, start, target):
    cells, waypoints = find_routes(states, next_states, reach=0.5)
    here, there = (np.linalg.norm(cells - x, axis=1).argmin() for x in (start, target))
    route = []
    while (here := waypoints[here, there]) >= 0:
        route.append(cells[here])
    return np.array(route)


def test_a_route_goes_round_a_wall_and_takes_the_long_way_past_a_jump():
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    ring = 3 * np.column_stack([np.cos(angles), np.sin(angles)])
    states, next_states = np.tile(ring, (2, 1)), np.concatenate([np.roll(ring, turn, axis=0) for turn in (1, -1)])
    short = follow(states, next_states, ring[0], ring[80])
    assert len(short) > 5
    assert (short[:, 1] > 0).all()
    long = follow(np.array([*states, ring[40]]), np.array([*next_states, ring[80]]), ring[0], ring[80])
    assert long[:, 1].min() < -2.9


def test_a_sensor_that_rounds_its_noisy_readings_gives_the_same_objects():
    states = PLAY.observations + np.random.default_rng(0).normal(0, 0.005, PLAY.observations.shape)
    rounded = dataclasses.replace(PLAY, observations=np.float32(np.round(states / 0.02) * 0.02))
    assert sorted(structure(rounded)['skills']) == [(2, 3), (4, 5), (SWITCH,)]


def test_under_heavy_noise_no_skill_is_left_without_segments():
    data = table.play(20)
    noise = 0.06 * data.observations.std(0) * np.random.default_rng(0).normal(size=data.observations.shape)
    data = dataclasses.replace(data, observations=np.float32(data.observations + noise))
    found = discover(data, 4, 25)
    assert set(segments(data, found).labels) >= set(range(len(found.masks)))


@pytest.mark.parametrize('rows', [2, 12])
def test_episodes_too_short_to_show_a_rest_get_routes(rows):
    short = Dataset('short', PLAY.observations[:240], PLAY.actions[:240], np.arange(rows - 1, 240, rows))
    assert not discover(short, 4, 25).resting[:8].any()


def test_a_walker_that_obeys_discrete_actions_is_no_object():
    random = np.random.default_rng(0)
    actions = random.integers(4, size=4000).repeat(random.geometric(0.25, 4000))[:8000].astype(np.int32)
    moves = np.float32([[1, 0], [0, 1], [-1, 0], [0, -1]])[actions].reshape(40, 200, 2)
    walk = Dataset('grid', (moves.cumsum(1) - moves).reshape(-1, 2), actions, np.arange(199, 8000, 200))
    assert not discover(walk, 4, 25).resting.any()


def test_a_drawer_with_its_contents_is_a_skill_beside_each_alone():
    random, state, states = np.random.default_rng(0), np.zeros(2), []
    for kind in random.choice(3, 300, p=[0.45, 0.45, 0.1]):
        change = random.uniform(-1, 1, 2) - state
        state = state + [change * [1, 0], change * [0, 1], change[0] * np.array([1, 0.5])][kind]
        states += [state] * 20
    data = Dataset('drawer', np.float32(states), np.zeros((6000, 1), np.float32), np.array([5999]))
    assert discover(data, 4, 25).masks.sum(1).tolist() == [1, 1, 2]


def test_a_gripper_that_mostly_shakes_is_the_arms_and_does_not_merge_segments():
    random = np.random.default_rng(0)
    shaking = np.arange(len(PLAY.observations)) % 200 > 30
    states = np.column_stack([PLAY.observations, shaking * random.uniform(1, 2, len(shaking))])
    found = structure(dataclasses.replace(PLAY, observations=np.float32(states)), np.arange(11))
    for skill, ends in structure(PLAY)['skills'].items():
        np.testing.assert_array_equal(found['skills'][skill], ends)


@pytest.mark.parametrize('gain', [1, 100])
def test_backing_off_undoes_the_hands_error_whatever_its_units(gain):
    found = discover(dataclasses.replace(PLAY, observations=PLAY.observations * gain), 4, 25)
    error = gain * np.array(
        [0.4, -0.2, *np.ones(8)]
    )  # The hand moves by its action, and the model looks 4 steps ahead.
    np.testing.assert_allclose(error @ found.back_off_gain, [0.1, -0.05], atol=0.005)
    starts = PLAY.observations.reshape(30, -1, 10)[:, 0]
    np.testing.assert_allclose(found.back_off_pose, gain * np.median(starts, axis=0), rtol=1e-5)
