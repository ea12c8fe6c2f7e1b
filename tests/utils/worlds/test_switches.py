"""The switches environment, whose distances are known."""

import itertools
import subprocess
import sys

import gymnasium
import numpy as np
from paths import ROOT

from utils.data.catalog import lookup
from utils.worlds import switches


def test_a_distance_is_the_shortest_tour_of_the_switches_that_differ():
    states = np.random.default_rng(0).choice(switches.all_states(), (200, 2))
    for start, goal in states:
        stops = [switches.POSITIONS[i] for i in np.flatnonzero(start[2:] != goal[2:])]
        walks = (np.abs(np.diff([start[:2], *x, goal[:2]], axis=0)).sum() for x in itertools.permutations(stops))
        assert switches.distance(*switches.observe([start, goal])) == min(walks) + len(stops)


def test_going_down_the_distances_solves_each_task_in_that_many_steps_and_no_sooner():
    env = gymnasium.make(lookup('switches-play-v0').env_id)
    for task in range(1, 6):
        observation, info = env.reset(seed=0, options={'task_id': task})
        goal, ends = info['goal'], []
        for _ in range(switches.distance(observation, goal)):
            after = switches.observe([switches.transition(env.unwrapped.state, action) for action in switches.ACTIONS])
            observation, _, terminated, _, info = env.step(switches.ACTIONS[switches.distance(after, goal).argmin()])
            ends.append((terminated, info['success']))
        assert ends == [(False, False)] * (len(ends) - 1) + [(True, True)]


def test_a_mixed_action_is_carried_out_by_the_squares_of_its_numbers():
    start, action = (0, 2, 0, 0, 0, 0), np.array([0.4, 0.0, 0.2])
    after = [switches.transition(start, action, uniform) for uniform in np.arange(0.005, 1, 0.01)]
    assert (after.count((1, 2, 0, 0, 0, 0)), after.count((0, 2, 1, 0, 0, 0))) == (80, 20)
    assert switches.transition((0, 2, 1, 0, 0, 0), np.zeros(3)) == (0, 2, 1, 0, 0, 0)


def test_collecting_its_data_imports_neither_jax_nor_mujoco():
    program = (
        'import sys; from utils.data import catalog; from utils.generation import collect;'
        "collect.Collector(catalog.lookup('switches-play-v0')).episode((0,));"
        "print(sorted({'jax', 'mujoco', 'gymnasium'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, '-c', program], cwd=ROOT, text=True) == "['gymnasium']\n"


def test_it_has_no_official_data_to_download(cli):
    assert '--dataset=generated' in cli('--env_name=switches-play-v0', '--dry_run', ok=False).stderr
