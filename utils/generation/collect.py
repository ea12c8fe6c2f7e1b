"""OGBench's collection protocols, one episode at a time. This runs in worker processes.

A scripted policy is a generator. It yields an action, and is sent the observation and info that the action led to.
"""

import importlib
import itertools
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from utils.data.catalog import DatasetSpec
from utils.environments.make import make_env, seed_episode
from utils.generation import protocol
from utils.worlds import switches

Script = Generator[Any, tuple[Any, dict[str, Any]], None]
Episode = dict[str, np.ndarray]

SIMULATOR_STATE = {'qpos': np.float32, 'qvel': np.float32, 'button_states': np.int64}


def make_oracle(env: Any, dataset_spec: DatasetSpec, target: str) -> Any:
    """OGBench's oracle for a cube, button, drawer or window."""
    style = protocol.oracle(dataset_spec)['name']
    options = protocol.noise(dataset_spec) if style == 'plan' else {'min_norm': 0.4}
    if dataset_spec.family == 'puzzle':
        options['gripper_always_closed'] = True
    if (dataset_spec.family, style, target) == ('scene', 'markov', 'cube'):
        options['max_step'] = 100
    module = importlib.import_module(f'ogbench.manipspace.oracles.{style}.{target}_{style}')
    return getattr(module, f'{target.title()}{style.title()}Oracle')(env=env, **options)


def manipulate(env: Any, dataset_spec: DatasetSpec, observation: Any, info: dict[str, Any]) -> Script:
    p_stack = np.random.uniform(*protocol.oracle(dataset_spec)['p_stack'])
    noise = protocol.noise(dataset_spec)
    std = np.random.uniform(0, noise.get('max_level', 0)) * np.array(noise.get('std_per_action', 0))
    p_random = noise.get('p_random', 0)
    target = observation, info
    while True:
        oracle = make_oracle(env, dataset_spec, target[1]['privileged/target_task'])
        oracle.reset(*target)
        while not oracle.done:
            if np.random.rand() < p_random:
                action = env.action_space.sample()
            else:
                action = np.random.normal(oracle.select_action(observation, info), std)
            observation, info = yield np.clip(action, -1, 1)
        target = env.unwrapped.set_new_target(p_stack=p_stack)


def random_cell(cells: np.ndarray) -> tuple[int, ...]:
    """The index of a random true cell of a mask (height, width)."""
    candidates = np.argwhere(cells)
    return tuple(candidates[np.random.randint(len(candidates))].tolist())


def junctions(maze: Any) -> np.ndarray:
    """A mask (height, width) of the free cells other than straight corridors."""
    free = maze.maze_map == 0
    up, down, left, right = (np.roll(free, shift, axis) for axis in (0, 1) for shift in (1, -1))
    return free & ~((up == down) & (left == right) & (up != left))


def maze_task(maze: Any, dataset_spec: DatasetSpec) -> dict[str, Any]:
    start = random_cell(maze.maze_map == 0)
    if dataset_spec.kind == 'navigate':
        return {'init_ij': start, 'goal_ij': random_cell(junctions(maze))}
    _, distances = maze.get_oracle_subgoal(maze.ij_to_xy(start), maze.ij_to_xy(start))
    return {'init_ij': start, 'goal_ij': random_cell(distances == 4) if (distances == 4).any() else start}


def navigate(env: Any, dataset_spec: DatasetSpec, observation: Any, info: dict[str, Any]) -> Script:
    maze, std = env.unwrapped, protocol.noise(dataset_spec)['std']
    subgoals: dict[Any, np.ndarray] = {}  # The oracle searches the whole maze, though only the two cells matter.
    while True:
        here, goal = maze.get_xy(), maze.cur_goal_xy
        cells = maze.xy_to_ij(here), maze.xy_to_ij(goal)
        if cells not in subgoals:
            subgoals[cells] = maze.get_oracle_subgoal(here, goal)[0]
        offset = subgoals[cells] - here
        _, info = yield np.clip(offset / (np.linalg.norm(offset) + 1e-6) + np.random.normal(0, std, 2), -1, 1)
        if info['success'] and dataset_spec.kind == 'navigate':
            maze.set_goal(random_cell(junctions(maze)))


def paint(env: Any, dataset_spec: DatasetSpec, observation: Any, info: dict[str, Any]) -> Script:
    """Fills, lines and squares, with every other stroke random. A stroke is three actions: element, x, y."""
    from ogbench.powderworld import behaviors

    shapes = [behaviors.FillBehavior] + 3 * [behaviors.LineBehavior, behaviors.SquareBehavior]
    unwrapped, p_random = env.unwrapped, protocol.noise(dataset_spec)['p_random']
    while True:
        shape = shapes[np.random.randint(len(shapes))](env=env)
        shape.reset(observation, info)
        while not shape.done:
            random = np.random.rand() < p_random
            stroke = unwrapped.sample_semantic_action() if random else shape.select_action(observation, info)
            for _ in range(3):
                observation, info = yield unwrapped.semantic_action_to_action(*stroke)


def flip_switches(env: Any, dataset_spec: DatasetSpec, observation: Any, info: dict[str, Any]) -> Script:
    """Flip a random switch, walk to a random cell, and repeat. One action in five is random."""
    unwrapped, p_random = env.unwrapped, protocol.noise(dataset_spec)['p_random']

    def noisy(action: np.ndarray) -> np.ndarray:
        return switches.ACTIONS[np.random.randint(len(switches.ACTIONS))] if np.random.rand() < p_random else action

    def walk(cell: Any) -> Script:
        while (offset := np.subtract(cell, unwrapped.state[:2])).any():
            axis = int(np.random.rand() * np.abs(offset).sum() >= abs(offset[0]))
            yield noisy(switches.ACTIONS[axis] * np.sign(offset[axis]))

    while True:
        switch = np.random.randint(len(switches.POSITIONS))
        yield from walk(switches.POSITIONS[switch])
        yield noisy(switches.ACTIONS[2] * (1 - 2 * unwrapped.state[2 + switch]))
        yield from walk(np.random.randint(switches.SIDE, size=2))


def cube_stays_in_view(episode: Episode) -> bool:
    """OGBench keeps an episode of scene only if the cube is never hidden, except in the drawer."""
    y, z = episode['qpos'][:, 15], episode['qpos'][:, 16]
    return not ((y >= 0.29) | ((y <= -0.3) & ((z < 0.06) | (z > 0.08)))).any()


class Collector:
    """Collects the episodes of one dataset."""

    def __init__(self, dataset_spec: DatasetSpec, make: Callable[..., Any] = make_env) -> None:
        self._spec = dataset_spec
        scripts = {'pointmaze': navigate, 'switches': flip_switches, 'powderworld': paint}
        self._script = manipulate if dataset_spec.manipulation else scripts[dataset_spec.family]
        options: dict[str, Any] = {'mode': 'data_collection'} if self._script in (manipulate, paint) else {}
        options |= {} if self._script is paint else {'terminate_at_goal': False}
        options |= {'renders': dataset_spec.visual, 'max_episode_steps': dataset_spec.episode_rows}
        self._env = make(dataset_spec.env_id, **options)

    def episode(self, episode_seed: tuple[int, ...]) -> Episode:
        attempts = (self._attempt((*episode_seed, attempt)) for attempt in itertools.count())
        return next(episode for episode in attempts if self._spec.family != 'scene' or cube_stays_in_view(episode))

    def _attempt(self, episode_seed: tuple[int, ...]) -> Episode:
        env, dataset_spec = self._env, self._spec
        seed = seed_episode(env, episode_seed)
        options = {'task_info': maze_task(env.unwrapped, dataset_spec)} if dataset_spec.family == 'pointmaze' else None
        observation, info = env.reset(seed=seed, options=options)
        script = self._script(env, dataset_spec, observation, info)
        action = next(script)
        steps = []
        for _ in range(dataset_spec.episode_rows):
            step = {'observations': observation, 'actions': action}
            observation, _, _, _, info = env.step(action)
            steps.append(step | {key: info[f'prev_{key}'] for key in SIMULATOR_STATE if f'prev_{key}' in info})
            action = script.send((observation, info))
        dtypes: dict[str, Any] = SIMULATOR_STATE | {
            'observations': np.uint8 if dataset_spec.pixels else np.float32,
            'actions': np.int32 if dataset_spec.discrete else np.float32,
        }
        episode = {key: np.array([step[key] for step in steps], dtypes[key]) for key in steps[0]}
        return episode | {'terminals': np.arange(len(steps)) == len(steps) - 1}
