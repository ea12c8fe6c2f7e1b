"""A user's own environments and data: a point in a square, pushed by forces that are not within [-1, 1]."""

import csv
import os
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

LOW, HIGH = np.float32([0, -10]), np.float32([4, 10])
MAP_ORIGIN = 5e6 + 0.2
TINY = ['--agent=gcbc', '--agent.actor_hidden_dims=16', '--agent.batch_size=32', '--workers=1']


def moved(position, action):
    return np.clip(position + 0.2 * (2 * (action - LOW) / (HIGH - LOW) - 1), -1, 1).astype(np.float32)


def arrays(lengths=(12, 7, 20, 9), seed=0):
    """A random walk. Every number is exact in float16."""
    rng, observations = np.random.default_rng(seed), []
    actions = rng.uniform(LOW, HIGH, (sum(lengths), 2)).astype(np.float16).astype(np.float32)
    terminals = np.isin(np.arange(len(actions)), np.cumsum(lengths) - 1)
    position = rng.uniform(-1, 1, 2)
    for action, last in zip(actions, terminals, strict=True):
        observations.append(position)
        position = rng.uniform(-1, 1, 2) if last else moved(position, action)
    return {'observations': np.float16(observations).astype(np.float32), 'actions': actions, 'terminals': terminals}


def saved(path, data=None):
    np.savez(path, **(data or arrays()))
    return path


def run_in(folder):
    (flags,) = folder.rglob('flags.json')
    return flags.parent


def rows(path):
    """A log without its times."""
    with path.open() as file:
        return [{key: x for key, x in row.items() if not key.startswith('time/')} for row in csv.DictReader(file)]


def weights(run):
    """The newest checkpoint without its time."""
    from utils.runs.checkpoints import Checkpoints

    return {name: x.tobytes() for name, x in Checkpoints(run).newest().items() if name != 'seconds'}


class Point(gymnasium.Env):
    observation_space = spaces.Box(-1, 1, (2,))

    def __init__(self):
        self.action_space = spaces.Box(LOW, HIGH)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32)
        return self.observe(), {'goal': self.goal}

    def observe(self):
        return self.position

    def step(self, action):
        assert self.action_space.contains(np.float32(action)), action
        self.position = moved(self.position, action)
        success = np.linalg.norm(self.position - self.goal) < 0.2
        return self.observe(), 0.0, success, False, {'success': success}


class Dictionary(Point):
    """As in Gymnasium-Robotics: the goal is part of the observation, here its last two columns."""

    observation_space = spaces.Dict(
        observation=spaces.Box(-1, 1, (3,)), achieved_goal=Point.observation_space, desired_goal=Point.observation_space
    )

    def reset(self, **options):
        return super().reset(**options)[0], {}

    def observe(self):
        observation = np.float32([self.position.prod(), *self.position])
        return {'observation': observation, 'achieved_goal': self.position, 'desired_goal': self.goal}

    def step(self, action):
        *result, info = super().step(action)
        return *result, {'is_success': info['success']}


class Sideways(Point):
    """Its goal is only the second coordinate, which `reset` also takes as an option."""

    def reset(self, *, seed=None, options=None):
        observation, _ = super().reset(seed=seed)
        self.goal[1] = (options or {}).get('y', self.goal[1])
        return observation, {'goal': self.goal[1:]}

    def step(self, action):
        observation = super().step(action)[0]
        return observation, 0.0, False, False, {'success': abs(observation[1] - self.goal[1]) < 0.2}


class Aimless(Point):
    def reset(self, **options):
        return super().reset(**options)[0], {}


class Jittery(Point):
    """Draws from NumPy's global generator and from its action space, as OGBench's environments do."""

    def step(self, action):
        return super().step(np.clip((action + self.action_space.sample()) / 2 + np.random.normal(size=2), LOW, HIGH))


class WithoutJax(Point):
    def step(self, action):
        return self.position, 0.0, True, False, {'success': not {'jax', 'jaxlib', 'flax'} & sys.modules.keys()}


class Faulty(Point):
    """Mid-episode, it takes a file from the folder $FAULTS, and does as the file's name says."""

    steps = 0

    def step(self, action):
        self.steps += 1
        for fault in sorted(Path(os.environ['FAULTS']).glob('*'))[: self.steps == 30]:
            fault.unlink()
            if fault.stem == 'die':
                os._exit(9)
            if fault.stem == 'raise':
                raise ZeroDivisionError('the simulator broke')
            time.sleep(3600)
        return super().step(action)


class Mapped(Dictionary):
    """It gives map coordinates, which float32 cannot hold."""

    def observe(self):
        return {key: x.astype(np.float64) / 10 + MAP_ORIGIN for key, x in super().observe().items()}


class Wide(Point):
    def __init__(self):
        self.action_space = spaces.Box(-10, 10, (2,))


class Silent(Point):
    def step(self, action):
        return *super().step(action)[:4], {}


class Endless(Point):
    def step(self, action):
        return self.position, 0.0, False, False, {'success': False}


class Growing(Endless):
    steps = 0

    def step(self, action):
        self.steps += 1
        return np.zeros(2 + (self.steps >= 9)), *super().step(action)[1:]


class Broken(Point):
    def step(self, action):
        return 1 / 0


class Unmade(Point):
    def __init__(self):
        import a_simulator_that_is_not_installed  # noqa: F401


for kind in (Point, Dictionary, Aimless, Jittery, WithoutJax, Faulty, Mapped, Wide, Silent, Growing, Broken, Unmade):
    gymnasium.register(f'{kind.__name__}-v0', kind, max_episode_steps=25)
gymnasium.register('Sideways-v0', Sideways, max_episode_steps=25)
gymnasium.register('Endless-v0', Endless)
