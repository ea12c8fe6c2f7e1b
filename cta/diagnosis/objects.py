"""The objects of an environment: which columns hold each, how near its goal counts, and its state in words."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from cta.studies import layouts
from cta.studies.analogies.objects import TOLERANCE, objects_of
from cta.studies.layouts import Layout
from utils.data.catalog import DatasetSpec
from utils.environments.camera import TABLE_CENTRE

GRIPPER = slice(12, 15)  # Its position, in an observation of OGBench's manipulation environments.
REACH = 0.07  # In metres. The gripper is at an object that is this near.
LEAST_TOLERANCE = 0.05  # An estimated tolerance is at least this share of its column's range.


@dataclasses.dataclass(frozen=True)
class Object:
    name: str
    columns: Sequence[int]
    tolerance: float  # It is at its goal within this distance, in the units of the observation.
    describe: Callable[[np.ndarray], str]  # From a whole state (size,).
    handle: Callable[[np.ndarray], np.ndarray] | None = None  # From states (T, size) to where it is gripped (T, 3).
    length: Callable[[float], str] | None = None  # A distance in words, where its state in words does not say it.
    roughly: Callable[[np.ndarray], str] | None = None  # As `describe`, but with few enough answers to count.
    kind: str | None = None  # What it is one of, where an environment has several.

    def gap(self, states: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The distance (...) between its positions in two arrays of states (..., size), which broadcast."""
        return np.linalg.norm(states[..., self.columns] - others[..., self.columns], axis=-1)

    def differs(self, states: np.ndarray, others: np.ndarray) -> np.ndarray:
        return self.gap(states, others) > self.tolerance


@dataclasses.dataclass(frozen=True)
class Objects:
    """All that a goal is about. Among images there are none."""

    items: tuple[Object, ...] = ()
    layout: Layout | None = None
    estimated: bool = False  # Whether they are plain columns, with tolerances that are not the environment's own.
    plane: tuple[int, int] | None = None  # The two columns in which paths are drawn.
    walls: np.ndarray | None = None  # In a maze, as `Spaces.free_cells`.
    rules: str = ''  # The tolerances and preconditions, in words.
    colours: str = ''  # What the colours of a picture mean.

    @property
    def has_gripper(self) -> bool:
        return any(item.handle for item in self.items)

    def at_gripper(self, states: np.ndarray) -> np.ndarray:
        """For states (T, size), the index of the object that the gripper is at, or -1."""
        if not self.has_gripper:
            return np.full(len(states), -1)
        handles = np.array([item.handle(states) for item in self.items if item.handle])
        distances = np.linalg.norm(handles - metres(states[:, GRIPPER]), axis=-1)
        return np.where(distances.min(0) < REACH, distances.argmin(0), -1)

    def changes(self, before: np.ndarray, after: np.ndarray) -> list[Object]:
        return [item for item in self.items if item.differs(before, after)]


def metres(positions: np.ndarray) -> np.ndarray:
    return positions / 10 + TABLE_CENTRE


def known_objects(dataset_spec: DatasetSpec | None, walls: np.ndarray | None = None) -> Objects | None:
    """Those of a built-in environment, each with the tolerance of its test of success."""
    if not dataset_spec or dataset_spec.pixels:
        return None
    if (family := dataset_spec.family) == 'antsoccer' or family.endswith('maze'):
        name, plane = ('ball', (15, 16)) if family == 'antsoccer' else ('agent', (0, 1))
        tolerance = 1 if family == 'pointmaze' else 0.5
        rules = f'The {name} is at its goal within a distance of {tolerance}.'
        return Objects((_point(name, plane, tolerance),), plane=plane, walls=walls, rules=rules)
    layout, items = layouts.layout_of(dataset_spec), []
    for number, (name, found) in enumerate(objects_of(dataset_spec, dataset_spec.observation_size).items()):
        columns = list(found.position)
        if name.startswith('cube'):
            items.append(_cube(name, columns, found.tolerance, layout))
            continue
        assert layout
        handle = _handle(dataset_spec, name, number, columns[0])
        if name in _TRAVEL:
            items.append(_slider(name, columns, found.tolerance, layout, handle))
        else:
            describe = _two_states(layout, name)
            items.append(Object(name, columns, found.tolerance, describe, handle, kind=_BUTTONS[family]))
    plane = (GRIPPER.start + 1, GRIPPER.start) if dataset_spec.manipulation else (0, 1)
    if not dataset_spec.manipulation:
        items.insert(0, _point('walker', plane, 0.25))
    return Objects(tuple(items), layout, plane=plane, rules=_RULES.get(family, ''), colours=_COLOURS.get(family, ''))


def estimated_objects(states: np.ndarray, columns: Sequence[int], successful_gaps: np.ndarray) -> Objects:
    """Each of `columns` as an object, for an environment that says nothing of its own.

    Args:
        states: (N, size). They give each column's range. A goal's unknown columns are NaN.
        successful_gaps: (any, size). Each success's last state minus its goal. No success counts as having missed.
    """
    ranges = np.nanmax(states, 0) - np.nanmin(states, 0)
    tolerances = np.fmax(LEAST_TOLERANCE * ranges, np.abs(successful_gaps).max(0, initial=0))

    def column(i: int) -> Object:
        digits = 3 + max(int(np.log10((np.nanmax(np.abs(states[:, i])) or 1) / (ranges[i] or 1))), 0)
        return Object(f'column {i}', [i], tolerances[i], lambda x: f'{x[i]:.{digits}g}', length='{:.2g}'.format)

    plane = (columns[0], columns[1]) if len(columns) > 1 else None
    return Objects(tuple(map(column, columns)), estimated=True, plane=plane)


def _point(name: str, columns: tuple[int, int], tolerance: float) -> Object:
    def describe(state: np.ndarray) -> str:
        return 'at ({:z.1f}, {:z.1f})'.format(*state[list(columns)])

    return Object(name, list(columns), tolerance, describe, length='{:.1f}'.format)


def _cube(name: str, columns: list[int], tolerance: float, layout: Layout | None) -> Object:
    def describe(state: np.ndarray) -> str:
        if layout and layout.levels(state[None])[0, layouts.CUBE] == 1:
            return f'in the {_two_states(layout, "drawer")(state)} drawer'
        x, y, z = 100 * metres(state[columns])
        return f'{"on the table" if z < 3 else f"{z - 2:.0f} cm up"} at ({x:z.0f}, {y:z.0f}) cm'

    def roughly(state: np.ndarray) -> str:
        words = describe(state)
        return 'in the drawer' if 'drawer' in words else 'on the table' if 'table' in words else 'above the table'

    handle, length = lambda x: metres(x[:, columns]), _centimetres(tolerance)
    return Object(name, columns, tolerance, describe, handle, length, roughly, 'cube')


def _slider(
    name: str, columns: list[int], tolerance: float, layout: Layout, handle: Callable[[np.ndarray], np.ndarray] | None
) -> Object:
    describe = _two_states(layout, name)

    def roughly(state: np.ndarray) -> str:
        return 'partly open' if '%' in (words := describe(state)) else words

    return Object(name, columns, tolerance, describe, handle, _centimetres(tolerance), roughly)


def _centimetres(tolerance: float) -> Callable[[float], str]:
    """A distance in words, for columns in whose units TOLERANCE is `tolerance`."""
    return lambda gap: f'{100 * TOLERANCE * gap / tolerance:.1f} cm'


def _two_states(layout: Layout, name: str) -> Callable[[np.ndarray], str]:
    """The drawer and the window are called open or closed just where they would be at such a goal."""
    index, words = list(layout.objects).index(name), layout.objects[name]
    slack = TOLERANCE / _TRAVEL[name] if name in _TRAVEL else 0.5

    def describe(state: np.ndarray) -> str:
        level = layout.levels(state[None])[0, index]
        return words[int(level > 0.5)] if min(level, 1 - level) <= slack else f'{level:.0%} {words[1]}'

    return describe


def _handle(
    dataset_spec: DatasetSpec, name: str, number: int, column: int
) -> Callable[[np.ndarray], np.ndarray] | None:
    """A handle lies at a fixed place, from which it moves by a fixed direction for each unit of its column."""
    if dataset_spec.family == 'puzzle':
        shape = np.array(dataset_spec.size.split('x'), int)
        x, y = 0.1 * (divmod(number, shape[1]) - (shape - 1) / 2)
        place, direction = np.add(TABLE_CENTRE, (x, y, 0.125)), np.zeros(3)
    elif dataset_spec.family == 'scene':
        place, direction = np.array(_SCENE_HANDLES[name])
    else:
        return None
    return lambda states: place + direction * states[:, column, None]


_TRAVEL = {'drawer': -layouts.DRAWER_OPEN, 'window': layouts.WINDOW_OPEN}  # In metres.
_BUTTONS = {'scene': 'lock', 'puzzle': 'light', 'switches': 'switch'}
_RULES = {
    'cube': f'A cube is at its goal within {100 * TOLERANCE:g} cm.',
    'scene': (
        'The drawer and the window move only while their locks are unlocked, and a press of its button toggles a lock. '
        'The cube goes in and out of the drawer only while that is open. '
        f'The cube, the drawer and the window are at their goals within {100 * TOLERANCE:g} cm, so '
        + ' and '.join(f'the {name} counts as open from {1 - TOLERANCE / x:.0%}' for name, x in _TRAVEL.items())
        + '.'
    ),
}
_COLOURS = {
    'scene': 'A button and its handle are red when locked, and white when unlocked.',
    'puzzle': 'A light is red when off, and blue when on.',
    'switches': 'A switch is amber when on, and the walker is blue.',
}
_SCENE_HANDLES = {
    'drawer_lock': ((0.58, -0.05, 0.125), (0, 0, 0)),
    'window_lock': ((0.58, 0.05, 0.125), (0, 0, 0)),
    'drawer': ((0.33, -0.24, 0.08), (0, -1 / 18, 0)),
    'window': ((0.286, 0.225, 0.237), (1 / 15, 0, 0)),
}
