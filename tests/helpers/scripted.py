"""OGBench's oracles, privileged which task to do, in the environments that trials are evaluated in."""

import dataclasses

import numpy as np

from cta.studies.layouts import CUBE, DRAWER, DRAWER_LOCK, DRAWER_OPEN, WINDOW, WINDOW_OPEN, layout_of
from utils.environments.episodes import Outcome
from utils.environments.make import seed_episode
from utils.generation.collect import make_oracle


def target(unwrapped, dataset_spec, task, info):
    """The oracle's target, which an environment provides only while it collects data."""
    moved = task.flips[0]
    if dataset_spec.family == 'puzzle' or moved not in (DRAWER, WINDOW, CUBE):
        button = moved if dataset_spec.family == 'puzzle' else moved - DRAWER_LOCK
        top, state = unwrapped.data.site_xpos[unwrapped._button_site_ids[button]].copy(), info['button_states'][button]
        return 'button', {'button': button, 'button_top_pos': top, 'button_state': 1 - state}
    if moved == CUBE:
        return 'cube', {
            'block': 0,
            'block_pos': unwrapped.cur_task_info['goal']['block_xyzs'][0],
            'block_yaw': np.zeros(1),
        }
    name, axis = ('drawer', (0, -1, 0)) if moved == DRAWER else ('window', (1, 0, 0))
    offset = (DRAWER_OPEN if moved == DRAWER else WINDOW_OPEN) * (1 - task.needs[moved]) - info[
        f'privileged/{name}_pos'
    ]
    return name, {f'{name}_handle_pos': info[f'privileged/{name}_handle_pos'] + offset * axis}


def play(env, dataset_spec, trial, tasks, idle=0):
    """Do `tasks` in turn, then nothing for `idle` steps, or until the episode ends."""
    observation, info = env.reset(seed=seed_episode(env, trial.episode.episode_seed), options=trial.episode.options)
    seen = [observation]

    def level(task):
        return layout_of(dataset_spec).levels(observation[None])[0, task.flips[0]]

    def actions():
        for task in tasks:
            before = level(task)
            # An oracle misses a handle now and then. The Markov one goes first, then the one that follows a plan.
            for data in ('noisy', 'play', 'play'):
                kind, privileged = target(env.unwrapped, dataset_spec, task, info)
                privileged = {f'privileged/target_{key}': x for key, x in privileged.items()}
                oracle = make_oracle(env, dataclasses.replace(dataset_spec, kind=data), kind)
                oracle.reset(observation, info | privileged)
                while not oracle.done:
                    yield np.clip(oracle.select_action(observation, info | privileged), -1, 1)
                if abs(level(task) - before) > 0.8:
                    break
        yield from np.zeros((idle, 5))

    for action in actions():
        observation, _, terminated, truncated, info = env.step(action)
        seen.append(observation)
        if terminated or truncated:
            break
    return Outcome(bool(info['success']), len(seen) - 1, np.array(seen, np.float32))
