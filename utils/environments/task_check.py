"""Try out the tasks of a user's file, because an environment ignores in silence what it does not know."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from utils.environments.make import seed_episode
from utils.environments.tasks import Task
from utils.errors import UserError
from utils.worlds import switches

RESETS = 4


def check_task(env: Any, task: Task) -> None:
    options, package = task.options or {}, type(env.unwrapped).__module__
    if package.startswith(('ogbench.', 'utils.worlds.')):
        _check_like(env.unwrapped, options['task_info'], env.unwrapped.task_infos[0], f'The task {task.name!r}')
        for key in ('init', 'goal') if package == switches.__name__ else ():
            if (state := tuple(options['task_info'][key].tolist())) not in switches.all_states():
                raise UserError(
                    f'The task {task.name!r} has {key!r} at {list(state)}. A state is x and y from 0 to '
                    f'{switches.SIDE - 1}, then 0 or 1 for each switch.'
                )
    elif options and all(_start(env, seed, options) == _start(env, seed, {}) for seed in range(RESETS)):
        raise UserError(
            f'The task {task.name!r} changes neither the start nor the goal. '
            f"The environment's `reset` must read {' or '.join(map(repr, options))} from its `options`."
        )


def _start(env: Any, seed: int, options: dict[str, Any]) -> list[bytes]:
    observation, info = env.reset(seed=seed_episode(env, [seed]), options=options)
    parts = (x.values() if isinstance(x, Mapping) else [x] for x in (observation, info.get('goal', 0)))
    return [np.asarray(x).tobytes() for part in parts for x in part]


def _check_like(env: Any, given: Any, example: Mapping[str, Any], where: str) -> None:
    """It must have the keys and the shapes of a built-in task. A maze lists `*_xy` too, but reads only cells."""
    keys = [key for key in example if key != 'task_name' and not key.endswith('_xy')]
    if not isinstance(given, Mapping) or given.keys() - {'task_name'} != set(keys):
        raise UserError(f'{where} needs exactly the keys {", ".join(keys)}.')
    for key in keys:
        if isinstance(example[key], Mapping):
            _check_like(env, given[key], example[key], f'{where}, under {key!r},')
        elif key != 'action_seq':  # Powderworld's goal is a list of actions, of any length.
            ours, theirs = np.asarray(example[key]), np.asarray(given[key], object)
            kinds = (int,) if ours.dtype.kind == 'i' else (int, float)
            if theirs.shape != ours.shape or not all(isinstance(x, kinds) for x in theirs.flat):
                raise UserError(f'{where} needs {key!r} like {ours.tolist()}, not {theirs.tolist()}.')
            if key.endswith('_ij') and theirs.tolist() not in np.argwhere(env.maze_map == 0).tolist():
                raise UserError(f'{where} has {key!r} at {theirs.tolist()}, which is not a free cell of the maze.')
            if key.endswith('button_states') and not set(theirs.flat) <= {0, 1}:
                raise UserError(f'{where} needs {key!r} of 0 and 1, not {theirs.tolist()}.')
