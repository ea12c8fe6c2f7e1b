"""What the page says of episodes whose story is known, and whether its objects are the simulator's."""

import numpy as np
import pytest

from cta.diagnosis.causes import Fate, fate, shared_causes
from cta.diagnosis.events import events_in
from cta.diagnosis.examples import consensus
from cta.diagnosis.findings import behaviour, findings, frequent_events, habits, headlines, typical_first
from cta.diagnosis.objects import GRIPPER, estimated_objects, known_objects
from cta.diagnosis.rollouts import Rollout
from utils.data.catalog import lookup
from utils.environments.camera import TABLE_CENTRE, coarsen_meshes, pose
from utils.environments.episodes import Episode
from utils.environments.make import make_env

SCENE = known_objects(lookup('scene-play-v0'))
DRAWER_HANDLE = (0.33, -0.24, 0.08)


def scene(drawer=0, window=0, drawer_lock=0, window_lock=0, cube=(0.35, 0.05, 0.02), gripper=(0.4, 0, 0.35)):
    state = np.zeros(40)
    state[[36, 38, 29, 33]] = -0.16 * 18 * drawer, 0.2 * 15 * window, drawer_lock, window_lock
    state[19:22], state[GRIPPER] = 10 * np.subtract([cube, gripper], TABLE_CENTRE)
    return state


def rollout(goal, *states, number=0, success=False, task=1):
    """Each state is held for ten steps."""
    return Rollout(
        'task', Episode((0, task, number), None), success, success, np.repeat(states, 10, axis=0), goal, goal
    )


@pytest.mark.parametrize(
    ('levels', 'expected'),
    [
        ((0, 0.1, 0), Fate.UNMOVED),
        ((0, 0.6, 0), Fate.SHORT),
        ((0, 1, 0.5), Fate.UNDONE),
        ((1, 0, 0), Fate.DISTURBED),
        ((0, 1, 0.8), None),
    ],
)
def test_the_fate_of_a_drawer_that_should_be_open(levels, expected):
    drawer = next(x for x in SCENE.items if x.name == 'drawer')
    assert fate(drawer, rollout(scene(drawer=1), *(scene(drawer=x) for x in levels))) is expected


def test_pulling_at_a_locked_drawer_is_told_as_that():
    goal, pulling = scene(drawer=1), scene(gripper=DRAWER_HANDLE)
    failures = [rollout(goal, scene(), pulling, pulling, pulling, number=i) for i in (1, 2)]
    failures.insert(0, rollout(goal, scene(), scene(drawer_lock=1), *[scene(drawer=1, drawer_lock=1)] * 2))
    rollouts = [*failures, rollout(goal, scene(), goal, success=True)]
    drawer, lock, *others = findings(SCENE, rollouts)
    assert (drawer.name, drawer.start, drawer.goal, drawer.missed) == ('drawer', 'closed', 'open', 2)
    assert drawer.end == 'closed, a median of 16.0 cm from its goal'
    assert drawer.gripper == 'The gripper came to it every time.'
    assert drawer.fates == ((Fate.UNMOVED, 2),)
    assert (lock.name, lock.missed, lock.end, [x.missed for x in others]) == ('drawer_lock', 1, 'unlocked', [0, 0, 0])
    assert headlines(SCENE, failures) == [
        ('drawer_lock was never unlocked, which blocked drawer', 2),
        (f'drawer_lock {Fate.DISTURBED}', 1),
    ]
    assert habits(SCENE, failures) == [('the gripper and all objects stood still after a median of 10 steps', 3)]
    assert 'at drawer for 67% of the steps' in ' '.join(behaviour(SCENE, failures))
    assert [(x.number, alike) for x, alike in typical_first(SCENE, failures)] == [(1, 2), (0, 1), (2, 2)]


def test_a_policy_that_goes_round_in_circles_is_told_as_that():
    failures = [rollout(scene(cube=(0.5, 0, 0.02)), *[scene(), scene(window_lock=1)] * 3)]
    assert habits(SCENE, failures) == [
        ('the policy looped, making one change 3 times or more, most often "unlock the window"', 1)
    ]
    assert frequent_events(SCENE, failures) == [('unlock the window', 1, 3), ('lock the window', 1, 2)]


IN_DRAWER = scene(cube=(0.33, -0.356, 0.065))


@pytest.mark.parametrize(
    ('goal', 'states', 'expected'),
    [
        (IN_DRAWER, [scene()], 'drawer_lock was never unlocked, which blocked cube'),
        (IN_DRAWER, [scene(), scene(drawer=1), scene()], 'drawer did not stay open, which blocked cube'),
        (scene(window=1), [scene(window_lock=1), scene()], 'window_lock did not stay unlocked, which blocked window'),
        (scene(window=1, window_lock=1), [scene()], 'window_lock was never unlocked, which blocked window'),
        (scene(window=1, window_lock=1), [scene(), scene(window_lock=1)], 'window never moved'),
        (scene(cube=(0.5, 0, 0.02)), [scene()], 'cube never moved'),
        (scene(cube=(0.5, 0, 0.02)), [scene(), scene(cube=(0.4, 0, 0.2))], f'cube {Fate.SHORT}'),
    ],
)
def test_a_blocked_object_is_traced_to_the_first_unmet_precondition(goal, states, expected):
    assert headlines(SCENE, [rollout(goal, *states)]) == [(expected, 1)]


def test_both_locks_count_as_one_cause_across_tasks_and_each_failure_counts_once():
    goals = scene(drawer=1, window=1), scene(window=1), scene(window_lock=1), scene(cube=(0.5, 0, 0.02))
    (locks,) = shared_causes(SCENE, [rollout(goal, scene(), task=i) for i, goal in enumerate(goals, 1)])
    assert locks[:3] == ('a lock', 3, [1, 2, 3])
    assert [(x.words, len(x.failures)) for x in locks.causes] == [
        ('a lock was never unlocked, which blocked drawer or window', 2),
        ('window_lock never moved', 1),
    ]


@pytest.mark.parametrize(('name', 'least'), [('drawer', 75), ('window', 80)])
def test_open_means_at_the_goal_of_being_open(name, least):
    item = next(x for x in SCENE.items if x.name == name)
    states = [scene(**{name: percent / 100}) for percent in (least - 1, least + 1)]
    assert [(item.describe(x), item.differs(x, scene(**{name: 1}))) for x in states] == [
        (f'{least - 1}% open', True),
        ('open', False),
    ]
    assert f'the {name} counts as open from {least}%' in SCENE.rules


def test_cubes_that_end_in_different_places_get_a_median_distance():
    cube, *_ = findings(SCENE, [rollout(scene(), scene(), scene(cube=(0.35, 0.05, z))) for z in (0.1, 0.2)])
    assert cube.end == 'above the table, a median of 13.0 cm from its goal'


def test_a_subgoal_is_told_as_the_changes_on_which_its_nearest_states_agree():
    nearest = [scene(drawer=i > 0, window_lock=i < 6, cube=(0.3 + 0.02 * i, (-1) ** i / 8, 0.02)) for i in range(10)]
    index, agreed = consensus(SCENE, scene(), np.array(nearest))
    assert (0 < index < 6, [item.name for item in agreed]) == (True, ['drawer'])


def test_events_name_a_cube_that_is_set_down_elsewhere():
    states = rollout(None, scene(), scene(window_lock=1), scene(window_lock=1, cube=(0.45, -0.1, 0.02))).states
    assert events_in(SCENE, states) == [
        (10, 'unlock the window', ''),
        (20, 'move cube', 'now on the table at (45, -10) cm'),
    ]


def test_a_column_that_successes_leave_far_from_the_goal_is_not_blamed():
    states = np.array([[0, 0, np.nan], [10, 10, 1]])
    position, velocity = estimated_objects(states, [0, 1], np.array([[0.1, -7, np.nan]])).items
    assert (position.tolerance, velocity.tolerance) == (0.5, 7)


@pytest.mark.parametrize('name', ['scene-play-v0', 'puzzle-4x5-play-v0'])
def test_posing_restores_an_observation_and_handles_are_where_the_simulator_has_them(name):
    env, objects = make_env(lookup(name).env_id).unwrapped, known_objects(lookup(name))
    start, info = env.reset(seed=0, options={'task_id': 3})
    for state in (info['goal'], start):
        pose(env, state, manipulation=True)
        columns = [*range(6), 17, *(column for item in objects.items for column in item.columns)]
        assert env.compute_observation()[columns] == pytest.approx(state[columns], abs=1e-6)
        known = env.compute_ob_info()
        places = [known[f'privileged/block_{i}_pos'] for i in range(getattr(env, '_num_cubes', 0))]
        places += list(env.data.site_xpos[getattr(env, '_button_site_ids', [])])
        places += [x for key, x in known.items() if key.endswith('handle_pos')]
        assert [item.handle(state[None])[0] for item in objects.items] == pytest.approx(np.array(places), abs=0.01)


def test_coarse_meshes_have_few_triangles_and_nearly_the_same_surface():
    env = make_env(lookup('cube-single-play-v0').env_id).unwrapped
    env.reset(seed=0)
    model = env.model

    def areas():
        for mesh in range(model.nmesh):
            faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
            a, b, c = model.mesh_vert[model.mesh_vertadr[mesh] + faces.T]
            yield np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2

    triangles, before = model.mesh_facenum.sum(), list(areas())
    coarsen_meshes(model)
    assert model.mesh_facenum.sum() < triangles / 4
    assert list(areas()) == pytest.approx(before, rel=0.25, abs=1e-3)
