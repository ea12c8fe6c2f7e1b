"""Each environment's objects, which have two states each, and the tasks that change them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from utils.data.catalog import DatasetSpec
from utils.worlds import switches

OFF_ON = ('off', 'on')
ARM_SIZE = 19  # In OGBench's manipulation environments, an observation starts with this many columns for the arm.


class Task(NamedTuple):
    name: str
    flips: tuple[int, ...]  # The objects that it changes.
    needs: dict[int, int]  # The states that objects must have beforehand.
    context: tuple[int, ...]  # The objects that `analogies` takes as its context.


class Layout(NamedTuple):
    objects: dict[str, tuple[str, str]]  # The names of each one's states 0 and 1.
    tasks: tuple[Task, ...]
    levels: Callable[[np.ndarray], np.ndarray]  # (T, size) to (T, objects): from 0 to 1, or NaN while carried.
    task_info: Callable[[np.ndarray, np.ndarray, np.random.Generator], dict[str, Any]]  # From start and goal states.
    margin: int  # Steps that an event's approach, or the retreat from it, takes.
    usual: dict[int, int] = {}  # A trial's states, unless its pair names them.

    def describe(self, states: dict[int, int]) -> str:
        objects = list(self.objects.items())
        return ', '.join(f'{objects[i][0]}={objects[i][1][state]}' for i, state in states.items())


def layout_of(dataset_spec: DatasetSpec | None) -> Layout | None:
    """None where there are no events: in mazes, among cubes, and in images."""
    if not dataset_spec or dataset_spec.visual:
        return None
    if dataset_spec.family == 'puzzle':
        return _puzzle(*map(int, dataset_spec.size.split('x')))
    return {'scene': SCENE, 'switches': SWITCHES}.get(dataset_spec.family)


def _flip(count: int, name: str, target: int, before: int, also: dict[int, int] | None = None) -> Task:
    """A task that changes one of `count` objects. Those that it does not need are its context."""
    needs = {target: before} | (also or {})
    return Task(name, (target,), needs, tuple(i for i in range(count) if i not in needs))


DRAWER, WINDOW, DRAWER_LOCK, WINDOW_LOCK, CUBE = range(5)
DRAWER_OPEN, WINDOW_OPEN = -0.16, 0.2  # Metres; both are closed at 0.


def _scene_levels(observations: np.ndarray) -> np.ndarray:
    x, y, z = (observations[:, 19:22] / 10 + (0.425, 0, 0)).T
    drawer, window = observations[:, 36] / 18, observations[:, 38] / 15
    # OGBench's box for the drawer, whose handle is at y = -0.24 - drawer, cut off just above a cube that lies in it.
    inside = (np.abs(x - 0.33) <= 0.12) & (np.abs(y + drawer + 0.41) <= 0.1) & (z > 0.04) & (z < 0.11)
    cube = np.select([inside, z < 0.03], [1, 0], np.nan)
    return np.stack([drawer / DRAWER_OPEN, window / WINDOW_OPEN, observations[:, 29], observations[:, 33], cube], 1)


def _scene_task(start: np.ndarray, goal: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    table = (*rng.uniform((0.32, 0.04), (0.43, 0.15)), 0.02)  # Clear of the open drawer's handle.

    def end(states: np.ndarray) -> dict[str, Any]:
        # A cube is set down in the middle of the drawer, and lies at its front once the drawer has been shut.
        inside = (0.33, -0.24 if not start[CUBE] else -0.2 if states[DRAWER] else -0.345, 0.066)
        return {
            'block_xyzs': np.array([inside if states[CUBE] else table]),
            'button_states': states[[DRAWER_LOCK, WINDOW_LOCK]],
            'drawer_pos': DRAWER_OPEN * states[DRAWER],
            'window_pos': WINDOW_OPEN * states[WINDOW],
        }

    return {'init': end(start), 'goal': end(goal)}


SCENE = Layout(
    objects={
        **dict.fromkeys(('drawer', 'window'), ('closed', 'open')),
        **dict.fromkeys(('drawer_lock', 'window_lock'), ('locked', 'unlocked')),
        'cube': ('outside', 'inside'),
    },
    tasks=(
        _flip(5, 'open the drawer', DRAWER, 0, {DRAWER_LOCK: 1}),
        _flip(5, 'close the drawer', DRAWER, 1, {DRAWER_LOCK: 1}),
        _flip(5, 'open the window', WINDOW, 0, {WINDOW_LOCK: 1}),
        _flip(5, 'close the window', WINDOW, 1, {WINDOW_LOCK: 1}),
        _flip(5, 'unlock the drawer', DRAWER_LOCK, 0),
        _flip(5, 'lock the drawer', DRAWER_LOCK, 1),
        _flip(5, 'unlock the window', WINDOW_LOCK, 0),
        _flip(5, 'lock the window', WINDOW_LOCK, 1),
        _flip(5, 'put the cube in the drawer', CUBE, 0, {DRAWER: 1}),
        _flip(5, 'take the cube out of the drawer', CUBE, 1, {DRAWER: 1}),
    ),
    levels=_scene_levels,
    task_info=_scene_task,
    margin=20,
    usual={CUBE: 0},
)


@functools.cache
def _puzzle(rows: int, columns: int) -> Layout:
    def press(button: int) -> Task:
        row, column = divmod(button, columns)
        cross = ((row, column), (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1))
        flips = tuple(i * columns + j for i, j in cross if 0 <= i < rows and 0 <= j < columns)
        return Task(f'press button {button}', flips, {}, flips)

    return Layout(
        objects={f'b{button}': OFF_ON for button in range(rows * columns)},
        tasks=tuple(map(press, range(rows * columns))),
        levels=lambda observations: observations[:, 20::4],
        task_info=lambda start, goal, _: {'init_button_states': start, 'goal_button_states': goal},
        margin=10,
    )


_SWITCHES = ('west', 'south', 'east', 'north')
SWITCHES = Layout(
    objects=dict.fromkeys(_SWITCHES, OFF_ON),
    tasks=tuple(
        _flip(len(_SWITCHES), f'turn {OFF_ON[1 - before]} {name}', switch, before)
        for switch, name in enumerate(_SWITCHES)
        for before in (0, 1)
    ),
    levels=lambda observations: observations[:, 2:],
    task_info=lambda start, goal, rng: {
        'init': (*rng.integers(switches.SIDE, size=2), *start),
        'goal': (*rng.integers(switches.SIDE, size=2), *goal),
    },
    margin=1,
)
