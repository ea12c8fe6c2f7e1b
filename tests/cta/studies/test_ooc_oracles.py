"""The detector, the trials and the successes, checked against OGBench's own oracles and simulator."""

import functools
import os
from unittest import mock

import numpy as np
import pytest
import scripted

from cta.studies.events import UNKNOWN, detect
from cta.studies.layouts import layout_of
from cta.studies.ooc.cut import cut
from cta.studies.ooc.pairs import DEFAULTS, Pair, Study, read_study
from cta.studies.ooc.trials import direct_and_total, draw_trial
from utils.data.catalog import lookup
from utils.data.check import checked
from utils.environments.make import make_env
from utils.generation.collect import Collector

DETOURS = {  # For each default pair: what leaves its context, and what restores it.
    ('scene', 0): ('lock the window', 'unlock the window'),
    ('scene', 1): ('unlock the drawer', 'lock the drawer'),
    ('scene', 2): ('unlock the window', 'lock the window'),
    **{('puzzle-4x4', pair): (f'press button {button}',) * 2 for pair, button in enumerate((1, 14, 4, 9, 3))},
}


@pytest.fixture(autouse=True)
def _keep_environment():
    """Making an environment switches OpenGL off, which later tests' workers would inherit."""
    with mock.patch.dict(os.environ):
        yield


@functools.cache
def setting(environment):
    dataset_spec = lookup(f'{environment}-play-v0')
    return (
        make_env(dataset_spec.env_id),
        dataset_spec,
        read_study(DEFAULTS / f'{environment}.toml', layout_of(dataset_spec)),
    )


def successes(environment, number, seed=0, idle=30):
    """Direct and total success of the oracle, of a detour, and of doing nothing."""
    env, dataset_spec, study = setting(environment)
    layout, pair = study.layout, study.pairs[number]
    trial, task = draw_trial(layout, pair, 'withheld', (seed, number)), layout.tasks[pair.task]
    leave, restore = (next(x for x in layout.tasks if x.name == name) for name in DETOURS[environment, number])
    plays = (([task], 0), ([leave, task, restore], 0), ([], idle))
    return [direct_and_total(layout, trial, scripted.play(env, dataset_spec, trial, *script)) for script in plays]


@pytest.mark.parametrize(('environment', 'number'), DETOURS)
def test_the_oracle_has_direct_success_a_detour_only_total_and_idling_neither(environment, number):
    assert len(setting(environment)[2].pairs) == sum(key[0] == environment for key in DETOURS)
    assert successes(environment, number) == [(True, True), (False, True), (False, False)]


@pytest.mark.parametrize(('name', 'drawer'), [('open the drawer', 0), ('close the drawer', 1), ('lock the window', 0)])
def test_a_trial_with_the_cube_in_the_drawer_can_be_done(name, drawer):
    env, dataset_spec, study = setting('scene')
    number = [task.name for task in study.layout.tasks].index(name)
    trial = draw_trial(study.layout, Pair(name, number, {0: drawer, 4: 1}), 'withheld', (0,))
    outcome = scripted.play(env, dataset_spec, trial, [study.layout.tasks[number]])
    assert direct_and_total(study.layout, trial, outcome) == (True, True)


@pytest.mark.parametrize('environment', ['scene', 'puzzle-4x4'])
def test_after_the_cut_generated_data_shows_a_task_only_in_other_contexts(environment):
    dataset_spec = lookup(f'{environment}-play-v0')
    layout, episode = layout_of(dataset_spec), Collector(dataset_spec).episode((0, 0, 1))
    data = checked(environment, episode, False)
    before = detect(layout, data.observations)
    assert UNKNOWN not in before.tasks
    # The simulator's own record of the buttons says when one was pressed.
    presses = np.flatnonzero(np.diff(episode['button_states'], axis=0).any(1)) + 1
    pressing = [environment != 'scene' or 'lock' in layout.tasks[task].name for task in before.tasks]
    assert before.ends[pressing].tolist() == presses.tolist()
    buttons = before.contexts[:, 2:4] if environment == 'scene' else before.contexts
    assert (buttons == episode['button_states'][before.ends - 1]).all()

    task = max(set(before.tasks), key=lambda x: len(np.unique(before.contexts[before.tasks == x], axis=0)))
    pair = Pair('first', task, dict(enumerate(before.contexts[before.tasks == task][0])))
    left = cut(Study(layout, (pair,), layout.margin), data)
    after = detect(layout, left.observations, left.last_rows)
    assert not after.match(task, pair.context).any()
    assert (after.tasks == task).sum() == (before.tasks == task).sum() - before.match(task, pair.context).sum() > 0
