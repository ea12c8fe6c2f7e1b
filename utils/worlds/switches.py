"""A small environment with known distances: a walker on a 5 x 5 grid, and four independent switches.

A state is six integers: x, y, and each switch. An action's three numbers stand, by their signs, for a step along x, a
step along y, and turning the switch under the walker on or off. One of them is carried out, with a probability
proportional to its square. So the six `ACTIONS` are deterministic, and a policy that averages two of them still moves.
"""

import functools
import itertools
from typing import Any, ClassVar

import gymnasium
import numpy as np

SIDE = 5
POSITIONS = ((0, 2), (2, 0), (4, 2), (2, 4))  # Of the switches: west, south, east, north.
SHAPE = (SIDE, SIDE, *[2] * len(POSITIONS))
STEP_LIMIT = 40
ACTIONS = np.concatenate([np.eye(3), -np.eye(3)])  # One action for each possible effect of a step.
TASKS = {  # Start and goal.
    'task1_one_on': ((2, 2, 0, 0, 0, 0), (3, 3, 1, 0, 0, 0)),
    'task2_one_off': ((0, 0, 1, 1, 1, 0), (1, 3, 1, 1, 0, 0)),
    'task3_swap': ((4, 4, 0, 1, 0, 0), (1, 1, 0, 0, 0, 1)),
    'task4_three': ((4, 0, 1, 0, 0, 1), (2, 2, 0, 1, 1, 1)),
    'task5_all': ((0, 4, 0, 1, 0, 1), (2, 2, 1, 0, 1, 0)),
}

State = tuple[int, ...]


def transition(state: State, action: np.ndarray, uniform: float = 0.5) -> State:
    """The next state. `uniform`, a random number from 0 to 1, chooses a component of `action` (3,)."""
    weights = np.cumsum(np.square(action, dtype=float))
    axis = int(np.searchsorted(weights, uniform * weights[-1]))
    sign, next_state = int(np.sign(action[axis])), list(state)
    if axis < 2:
        next_state[axis] = min(max(state[axis] + sign, 0), SIDE - 1)
    elif sign and state[:2] in POSITIONS:
        next_state[2 + POSITIONS.index(state[:2])] = int(sign > 0)
    return tuple(next_state)


def observe(states: Any) -> np.ndarray:
    """Observations (..., 6) of states (..., 6): the position scaled to [-1, 1], then the switches as 0 or 1."""
    observations = np.array(states, np.float32)
    observations[..., :2] = observations[..., :2] / (SIDE // 2) - 1
    return observations


def state_of(observations: np.ndarray) -> np.ndarray:
    position = (observations[..., :2] + 1) * (SIDE // 2)
    return np.concatenate([position, observations[..., 2:]], axis=-1).round().astype(int)


def all_states() -> list[State]:
    return list(itertools.product(*map(range, SHAPE)))


@functools.cache
def _distances() -> np.ndarray:
    from scipy.sparse.csgraph import shortest_path

    edges = np.zeros(SHAPE + SHAPE, bool)
    for state, action in itertools.product(all_states(), ACTIONS):
        edges[state + transition(state, action)] = True
    return shortest_path(edges.reshape(len(all_states()), -1), unweighted=True).astype(int).reshape(edges.shape)


def distance(observations: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """The fewest steps (...) from observations (..., 6) to goals (..., 6). The two broadcast."""
    return _distances()[(*np.moveaxis(state_of(observations), -1, 0), *np.moveaxis(state_of(goals), -1, 0))]


def draw(state: State, cell: int = 24) -> np.ndarray:
    """North is up. A switch is amber when on and slate when off; the walker is a blue disc."""
    tiles = np.full((SIDE, SIDE, 3), 238, np.uint8)
    for (x, y), on in zip(POSITIONS, state[2:], strict=True):
        tiles[y, x] = (245, 176, 30) if on else (90, 98, 110)
    image = tiles.repeat(cell, 0).repeat(cell, 1)
    down, across = np.indices(image.shape[:2])
    image[(across % cell == 0) | (down % cell == 0)] = 255
    image[np.hypot(across - (state[0] + 0.5) * cell, down - (state[1] + 0.5) * cell) < 0.3 * cell] = (30, 110, 220)
    return image[::-1].copy()


class Switches(gymnasium.Env):
    """OGBench's interface: `reset` takes `task_id` or `task_info`, and gives `info['goal']`."""

    metadata: ClassVar[dict[str, Any]] = {'render_modes': ['rgb_array'], 'render_fps': 5}  # type: ignore[misc]

    def __init__(self, render_mode: str | None = None, terminate_at_goal: bool = True) -> None:
        self.render_mode, self._terminate_at_goal = render_mode, terminate_at_goal
        self.observation_space = gymnasium.spaces.Box(-1, 1, (len(SHAPE),), np.float32)
        self.action_space = gymnasium.spaces.Box(-1, 1, (3,), np.float32)
        self.task_infos = [{'task_name': name, 'init': init, 'goal': goal} for name, (init, goal) in TASKS.items()]
        self.state: State = (0,) * len(SHAPE)
        self.goal = self.state

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        """Without a task, the start and the goal are any two states."""
        super().reset(seed=seed)
        options = options or {}
        task: Any = self.task_infos[options['task_id'] - 1] if 'task_id' in options else options.get('task_info')
        ends = (task['init'], task['goal']) if task else self.np_random.integers(SHAPE, size=(2, len(SHAPE)))
        self.state, self.goal = (tuple(map(int, end)) for end in ends)
        picture = {'goal_rendered': draw(self.goal)} if options.get('render_goal') else {}
        return observe(self.state), {'goal': observe(self.goal), **picture}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.state = transition(self.state, action, self.np_random.random())
        success = self.state == self.goal
        return observe(self.state), float(success), success and self._terminate_at_goal, False, {'success': success}

    def render(self) -> Any:
        return draw(self.state)


gymnasium.register('switches-v0', f'{__name__}:Switches', max_episode_steps=STEP_LIMIT)
