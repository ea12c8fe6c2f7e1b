"""Try an environment out, so that its mistakes show before training."""

import dataclasses
from typing import Any

import numpy as np
from gymnasium import spaces

from utils.data.dataset import flatten_observation
from utils.environments.episodes import Episode, Outcome, Spaces, View
from utils.environments.make import seed_episode
from utils.environments.playing import Playing, has_desired_goal
from utils.environments.tasks import check_names
from utils.errors import UserError

RESETS = 16


def describe(env: Any, name: str, thorough: bool) -> Spaces:
    """The environment's spaces. If `thorough`, it is reset several times and one episode is played as well."""
    space, tasks = env.action_space, _tasks(env, name)
    if isinstance(space, spaces.Discrete):
        size, bounds = int(space.n), None
    elif isinstance(space, spaces.Box) and len(space.shape) == 1:
        size, bounds = space.shape[0], (space.low, space.high)
    else:
        raise UserError(f'{name} has the action space {space}. It must be Discrete, or a Box of one dimension.')
    starts, goals = [], []
    for number in range(max(RESETS, len(tasks)) if thorough else 1):
        options = {'task_id': number % len(tasks) + 1} if tasks else None
        observation, info = env.reset(seed=seed_episode(env, [number]), options=options)
        starts.append(np.array(flatten_observation(observation)))
        partial = has_desired_goal(observation)
        goals.append(np.array(observation['desired_goal'] if partial else flatten_observation(info.get('goal'))))
        if starts[-1].shape != starts[0].shape:
            raise UserError(
                f"{name}'s observations change shape between episodes, from {starts[0].shape} to {starts[-1].shape}. "
                'Give every observation the same shape.'
            )
        shorter = goals[0].ndim == starts[0].ndim == 1 and 0 < len(goals[0]) < len(starts[0])
        if goals[-1].shape != (goals[0] if partial or shorter else starts[0]).shape:
            raise UserError(
                f"{name} gives no goal: `reset` needs an observation or some of its columns in info['goal'], "
                "or a dictionary observation with 'desired_goal'."
            )
        if number and starts[0].ndim == 3:  # Images are slow to render, and are not compared with the data.
            break
    goal_size, goal_columns = (len(goals[0]), _goal_columns(env)) if partial else (0, ())
    found = Spaces(starts[0].shape, size, bounds, tasks, goal_size, goal_columns, np.array(starts), np.array(goals))
    return dataclasses.replace(found, free_cells=_free_cells(env), fault=_fault(env, found) if thorough else None)


def _tasks(env: Any, name: str) -> tuple[str, ...]:
    tasks = tuple(task.get('task_name') for task in getattr(env.unwrapped, 'task_infos', ()))
    check_names(tasks, name)
    return tasks


def _goal_columns(env: Any) -> tuple[int, ...]:
    """The columns of `observation` that equal `achieved_goal` throughout a few random steps."""
    seen = []
    for seed in range(8):
        seen += [env.reset(seed=seed)[0], env.step(env.action_space.sample())[0]]
    achieved, whole = (np.array([x[key] for x in seen], np.float64) for key in ('achieved_goal', 'observation'))
    # The tolerance follows each column's own variation, so that it holds in any units.
    tolerance = 1e-4 * np.ptp(achieved, axis=0) + np.spacing(np.abs(achieved).max(0).astype(np.float32))
    gaps = np.abs(achieved[:, :, None] - whole[:, None]).max(0)
    return tuple(gaps.argmin(1).tolist()) if (gaps.min(1) <= tolerance).all() else ()


def _free_cells(env: Any) -> np.ndarray | None:
    maze = env.unwrapped
    if not type(maze).__module__.startswith('ogbench.locomaze'):
        return None
    half_width = (maze.ij_to_xy((0, 1))[0] - maze.ij_to_xy((0, 0))[0]) / 2
    return np.array([(*maze.ij_to_xy(cell), half_width) for cell in np.argwhere(maze.maze_map == 0)])


def _fault(env: Any, found: Spaces) -> str | None:
    """Play an episode as evaluation would. It repeats one middling action, so that it rarely ends at the goal."""
    assert found.goals is not None
    partial = found.goal_size or found.goals.shape[1:] != found.observation_shape
    view = View(found.observation_shape[-1], goal_columns=np.arange(found.goals.shape[1]) if partial else None)
    action = (
        np.int32(0)
        if found.bounds is None
        else np.clip(np.nan_to_num(found.bounds, posinf=0, neginf=0).mean(0), *found.bounds)
    )
    try:
        playing = Playing(env, Episode((0,), {'task_id': 1} if found.tasks else None), view)
        while not isinstance(playing.step(action.copy()), Outcome):
            pass
    except UserError as error:
        return str(error)
    return None
