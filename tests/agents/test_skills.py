import jax
import numpy as np
import pytest

from agents.planning import skills
from agents.planning.search import beam_search
from utils.data.dataset import Dataset
from utils.data.sampler import Draw, Index
from utils.errors import UserError

ARM, BLOCK, ANGLE, SPRING, SWITCH, CONSTANT = range(6)
SLIDE, PRESS = [True, False], [False, True]


def episode(random, script):
    """A letter takes 30 steps. From its tenth, `s` slides the block for 4 steps, and `p` presses the switch for 2."""
    states = np.zeros((30 * len(script), 6), np.float32)
    states[:, ARM] = random.normal(size=len(states))
    states[:, [BLOCK, ANGLE, SWITCH]] = *random.uniform(-1, 1, 2), random.integers(2)
    for number, letter in enumerate(script):
        after = states[30 * number + 10 :]
        ramp = np.minimum(np.arange(1, len(after) + 1) / 4, 1)
        if letter in 'sb':
            after[:, BLOCK] += ramp * (-np.sign(after[0, BLOCK]) * random.uniform(0.5, 1) - after[0, BLOCK])
            after[:, ANGLE] += ramp * random.choice([-0.25, 0.25])
        if letter in 'pb':
            after[0, SPRING], after[:, SWITCH] = 1, 1 - after[0, SWITCH]
    return states


def dataset(scripts):
    random = np.random.default_rng(0)
    episodes = [episode(random, script) for script in scripts]
    states = np.concatenate(episodes)
    return Dataset('toy', states, states[:, :1], np.cumsum([len(x) for x in episodes]) - 1)


@pytest.fixture(scope='module')
def found():
    return skills.discover(dataset(['spspps', 'pssps'] * 30 + ['sb']), num_targets=3, stride=25)


def test_objects_are_what_skills_set_and_not_what_wanders_drifts_or_springs_back(found):
    assert found.object_columns.tolist() == [BLOCK, SWITCH]
    assert found.binary.tolist() == [False, True]


def test_each_skill_is_given_its_own_columns(found):
    assert found.masks.tolist() == [SLIDE, PRESS]
    inputs = [
        [column for column in columns if column not in (CONSTANT, 6)] for columns in found.controller_inputs.tolist()
    ]
    assert inputs == [[ARM, BLOCK, ANGLE], [ARM, SWITCH, SPRING], [ARM]]
    assert found.candidate_skills.tolist() == [0, 0, 0, 0, 1]


def test_a_segment_ends_once_the_objects_have_settled_and_outliers_have_no_skill(found):
    cut = skills.segments(dataset(['sp', 'p.sb', '.']), found)
    assert np.transpose(cut).tolist() == [
        [0, 17, 0],
        [17, 45, 1],
        [45, 59, -1],  # The end of an episode.
        [60, 75, 1],
        [75, 121, -1],  # The start of a segment that took too long.
        [121, 137, 0],
        [137, 167, -1],  # Both at once, which is rare.
        [167, 179, -1],
        [180, 209, -1],
    ]


def test_data_in_which_nothing_happens_has_no_skill(found):
    assert np.transpose(skills.segments(dataset(['.']), found)).tolist() == [[0, 29, -1]]


def test_where_no_column_rests_a_segment_is_a_stride_within_its_episode():
    states = np.random.default_rng(0).normal(size=(23, 2)).astype(np.float32)
    data = Dataset('noise', states, states, np.array([9, 22]))
    found = skills.discover(data, num_targets=2, stride=5)
    assert found.object_columns.tolist() == [0, 1]
    assert np.transpose(skills.segments(data, found)[:2]).tolist() == [[0, 5], [5, 9], [10, 15], [15, 20], [20, 22]]


def test_a_transition_is_drawn_with_the_segment_that_it_lies_in(found):
    data = dataset(['sp', 'ps'])
    draw = Draw(jax.device_put(Index.of(data, skills.segments(data, found))), jax.random.key(0), 2000)
    first, last, _ = draw.segment()
    assert len(np.unique(draw.rows)) == 118
    assert ((first <= draw.rows) & (draw.rows < last)).all()


def test_the_search_finds_the_fewest_presses_though_the_first_ones_light_more_lamps():
    cells = np.indices((4, 5)).reshape(2, -1).T
    presses = (np.abs(cells[:, None] - cells).sum(-1) <= 1).astype(np.float32)

    def expand(states):
        return abs(states[:, None] - presses), jax.numpy.ones((len(states), 20))

    solve = jax.jit(lambda start: beam_search(start, expand, lambda states: 40 * states.sum(1), 1024, 24))
    for count in (1, 7, 12):
        chosen = np.random.default_rng(count).choice(20, count, replace=False)
        path = solve(presses[chosen].sum(0) % 2)
        assert sorted(path[path >= 0].tolist()) == sorted(chosen)


@pytest.mark.parametrize(('leap', 'path'), [(2.5, [1, -1, -1, -1]), (3.5, [0, 0, 0, -1])])
def test_the_search_takes_the_cheaper_of_a_leap_and_three_steps(leap, path):
    def expand(states):
        return states[:, None] + np.array([[1.0], [3.0]]), jax.numpy.tile(np.array([1, leap]), (len(states), 1))

    assert beam_search(np.zeros(1), expand, lambda states: 10 * abs(states[:, 0] - 3), 4, 4).tolist() == path


def test_a_binary_value_that_a_skill_never_starts_from_forbids_it(found):
    assert not found.forbidden.any()
    data = dataset(['spps'] * 120)
    on = data.observations[:, SWITCH].reshape(120, -1)
    on[:] = on == on[:, :1]
    assert np.argwhere(skills.discover(data, num_targets=1, stride=25).forbidden).tolist() == [[0, 1, 0]]


def test_objects_that_change_in_countless_combinations_are_refused():
    states = np.random.default_rng(0).integers(2, size=(500, 20)).repeat(30, axis=0).astype(np.float32)
    with pytest.raises(UserError, match='up to 100 skills'):
        skills.discover(Dataset('lamps', states, 0 * states, np.array([len(states) - 1])), num_targets=1, stride=25)
