"""Events, the cut, and the trials that follow from them."""

import numpy as np
import pytest

from cta.studies.events import UNKNOWN, detect
from cta.studies.layouts import DRAWER, SCENE, SWITCHES, WINDOW, layout_of
from cta.studies.ooc.cut import cut
from cta.studies.ooc.pairs import Pair, Study
from cta.studies.ooc.trials import draw_trials, find_contexts
from utils.data.catalog import lookup
from utils.data.check import checked
from utils.data.dataset import Dataset
from utils.errors import UserError

PUZZLE = layout_of(lookup('puzzle-3x3-play-v0'))
OPEN_DRAWER, WEST_ON = 0, 0


def scene(drawer, window=0.0):
    """How far each is open, per time step. Nothing is locked, and the cube is on the table."""
    observations = np.zeros((len(drawer), 40), np.float32)
    observations[:, [21, 29, 33]] = 0.2, 1, 1
    observations[:, 36], observations[:, 38] = -2.88 * np.array(drawer), 3 * np.array(window)
    return observations


def random_switches(episodes=40, rows=30):
    """One step in four flips a switch. The first column and the action both hold the time step."""
    rng, size = np.random.default_rng(0), episodes * rows
    flips = np.eye(16, 4, dtype=int)[rng.integers(16, size=size)]
    observations = np.c_[np.arange(size), np.zeros(size), flips.cumsum(0) % 2]
    arrays = {'observations': observations, 'actions': observations[:, :1]}
    return checked('random', arrays | {'terminals': np.arange(size) % rows == rows - 1}, False)


def summary(layout, events):
    return [
        (layout.tasks[task].name, *rows) for task, *rows in zip(events.tasks, events.starts, events.ends, strict=True)
    ]


def test_a_drawer_that_wavers_half_way_opens_once_and_names_the_states_of_the_others():
    events = detect(SCENE, scene([0, 0.2, 0.45, 0.55, 0.45, 0.55, 0.9, 1, 0.6, 1], window=1))
    assert summary(SCENE, events) == [('open the drawer', 1, 6)]
    assert SCENE.describe(dict(enumerate(events.contexts[0]))) == (
        'drawer=closed, window=open, drawer_lock=unlocked, window_lock=unlocked, cube=outside'
    )


def test_an_event_starts_when_a_drawer_that_stood_half_open_moves():
    assert summary(SCENE, detect(SCENE, scene([0.4] * 50 + [0.6, 0.9]))) == [('open the drawer', 49, 51)]


def test_a_change_between_two_episodes_is_no_event():
    assert len(detect(SCENE, scene([0, 0, 1, 1]))) == 1
    assert len(detect(SCENE, scene([0, 0, 1, 1]), np.array([1, 3]))) == 0


@pytest.mark.parametrize(
    ('lights', 'tasks'), [([1, 3, 4, 5, 7], [4]), ([0, 1, 3], [0]), ([2, 3, 4], [0, 1]), ([4], [UNKNOWN])]
)
def test_a_press_is_known_by_the_lights_that_it_flips(lights, tasks):
    observations = np.zeros((2, 55))
    observations[1, 20 + 4 * np.array(lights)] = 1
    assert detect(PUZZLE, observations).tasks.tolist() == tasks


@pytest.mark.parametrize('margin', [0, 3])
def test_the_cut_takes_just_the_steps_near_a_withheld_event_and_no_episode_spans_a_gap(margin):
    data = random_switches()
    left = cut(Study(SWITCHES, (Pair('x', WEST_ON, {1: 1}),), margin), data)
    west, south = data.observations[:, 2:4].T
    steps = np.flatnonzero(data.starts_transition)
    withheld = [t for t in steps if (west[t], west[t + 1], south[t]) == (0, 1, 1)]
    expected = [t for t in steps if not any(abs(t - w) <= margin and t // 30 == w // 30 for w in withheld)]
    kept = np.flatnonzero(left.starts_transition)
    assert len(withheld) > 5
    assert left.observations[kept, 0].tolist() == left.actions[kept, 0].tolist() == expected
    assert (left.observations[kept + 1, 0] == left.observations[kept, 0] + 1).all()


def test_an_event_that_only_looks_withheld_after_the_cut_goes_too():
    # The window never counts as open. But a piece that starts while it is 0.6 open is read so.
    drawer = [0, 0, 1, 1, 0, 0, 1, 1]
    observations = scene(drawer, window=[0, 0, 0.6, 0.6, 0.6, 0.6, 0.6, 0.6])
    observations[:2, 33] = 0
    pairs = Pair('locked', OPEN_DRAWER, {3: 0}), Pair('open', OPEN_DRAWER, {WINDOW: 1})
    left = cut(Study(SCENE, pairs, 0), Dataset('', observations, observations, np.array([7])))
    assert summary(SCENE, detect(SCENE, left.observations, left.last_rows)) == [('close the drawer', 3, 4)]


def contexts_of(study, data):
    return find_contexts(study, *(detect(study.layout, x.observations, x.last_rows) for x in (data, cut(study, data))))


def test_trials_start_in_the_withheld_context_or_in_one_that_no_pair_withholds():
    study = Study(SWITCHES, (Pair('a', WEST_ON, {1: 1}), Pair('b', WEST_ON, {2: 0, 3: 0})), 0)
    starts = {}
    for trial in draw_trials(study, contexts_of(study, random_switches()), seed=0, count=40):
        start, goal = (trial.episode.options['task_info'][end][2:] for end in ('init', 'goal'))
        assert (start[0], goal[0], start[1:]) == (0, 1, goal[1:])
        starts.setdefault((trial.pair.name, trial.condition), set()).add(''.join(map(str, start[1:])))
    assert starts == {
        ('a', 'withheld'): {'100', '101', '110', '111'},
        ('b', 'withheld'): {'000', '100'},
        ('a', 'seen'): {'001', '010', '011'},
        ('b', 'seen'): {'001', '010', '011'},
    }


def test_pairs_that_leave_their_task_no_context_are_refused():
    study = Study(SWITCHES, (Pair('a', WEST_ON, {1: 1}), Pair('b', WEST_ON, {1: 0})), 0)
    with pytest.raises(UserError, match="'turn on west' in no other context"):
        contexts_of(study, random_switches())


def test_a_pair_that_the_data_never_shows_is_refused_by_name():
    data = Dataset('', scene([0, 1, 0, 1]), np.zeros((4, 5)), np.array([3]))
    with pytest.raises(UserError, match=r"'airing' never occurs.*occurs 2 times"):
        contexts_of(Study(SCENE, (Pair('airing', OPEN_DRAWER, {DRAWER: 0, WINDOW: 1}),), 0), data)
