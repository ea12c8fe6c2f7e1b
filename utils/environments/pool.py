"""Several episodes in progress, each in an environment of its own. For worker processes only."""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from utils.data.dataset import flatten_observation
from utils.environments.episodes import Episode, Outcome, Spaces, View
from utils.environments.make import make_env, seed_episode
from utils.environments.video import VideoRecorder
from utils.errors import UserError

MAX_STEPS = 100_000


class Playing:
    """One episode, with its own stream of NumPy's global generator, which some environments draw from as they step."""

    def __init__(self, env: Any, episode: Episode, view: View) -> None:
        self._env, self._episode, self._view, self._steps = env, episode, view, 0
        options = {**(episode.options or {}), 'render_goal': True} if episode.video else episode.options
        observation, info = env.reset(seed=seed_episode(env, episode.episode_seed), options=options)
        self._numpy = np.random.get_bit_generator()  # type: ignore[attr-defined]
        self._noise = np.random.default_rng([*episode.episode_seed, 1])
        self._history = collections.deque(
            [self._see(observation)] * view.frame_stack, None if episode.record else view.frame_stack
        )
        if view.goal_bank is None:
            self.goal = np.concatenate([self._see(info['goal'])] * view.frame_stack, axis=-1)
        else:
            self.goal = view.whole_goal(np.asarray(observation['desired_goal'], np.float32))
        self._film = VideoRecorder(episode.video, env, info.get('goal_rendered')) if episode.video else None

    @property
    def observation(self) -> np.ndarray:
        return np.concatenate([self._history[i] for i in range(-self._view.frame_stack, 0)], axis=-1)

    def step(self, action: np.ndarray) -> np.ndarray | Outcome:
        episode, space = self._episode, self._env.action_space
        if isinstance(space, spaces.Discrete):
            action = action + space.start
        elif episode.action_noise:
            action = np.clip(self._noise.normal(action, episode.action_noise), space.low, space.high)
        np.random.set_bit_generator(self._numpy)  # type: ignore[attr-defined]
        observation, _, terminated, truncated, info = self._env.step(action)
        self._history.append(self._see(observation))
        self._steps += 1
        done = terminated or truncated
        if self._film and (done or self._steps % episode.frame_skip == 0):
            self._film.shoot()
        if not done:
            if self._steps >= MAX_STEPS:
                raise UserError(f'An episode had not ended after {MAX_STEPS:,} steps. Register max_episode_steps.')
            return self.observation
        if self._film:
            self._film.close()
        record = np.array(self._history)[self._view.frame_stack - 1 :] if episode.record else None
        return Outcome(_success(info), self._steps, record)

    def _see(self, observation: Any) -> np.ndarray:
        frame = self._view.frame(observation)
        return frame.astype(np.uint8 if frame.ndim == 3 else np.float32)


def _success(info: Mapping[str, Any]) -> bool:
    if 'success' not in info and 'is_success' not in info:
        raise UserError("The environment's last step gave neither info['success'] nor info['is_success'].")
    return bool(info.get('success', info.get('is_success')))


class EnvPool:
    def __init__(self, env_id: str, renders: bool) -> None:
        self._id, self._renders = env_id, renders
        self._idle: list[Any] = []
        self._playing: dict[int, tuple[Any, Playing]] = {}

    def _env(self) -> Any:
        options = {'render_mode': 'rgb_array'} if self._renders and not self._id.startswith('ogbench:') else {}
        return self._idle.pop() if self._idle else make_env(self._id, renders=self._renders, **options)

    def start(self, slot: int, episode: Episode, view: View) -> tuple[np.ndarray, np.ndarray]:
        env = self._env()
        playing = Playing(env, episode, view)
        self._playing[slot] = env, playing
        return playing.observation, playing.goal

    def step(self, slots: list[int], actions: np.ndarray) -> list[np.ndarray | Outcome]:
        results = [self._playing[slot][1].step(actions[slot]) for slot in slots]
        for slot, result in zip(slots, results, strict=True):
            if isinstance(result, Outcome):
                self._idle.append(self._playing.pop(slot)[0])
        return results

    def spaces(self) -> Spaces:
        env = self._env()
        observation, info = env.reset(seed=seed_episode(env, [0]))
        shape, space = flatten_observation(observation).shape, env.action_space
        if isinstance(space, spaces.Discrete):
            size, bounds = int(space.n), None
        elif isinstance(space, spaces.Box) and len(space.shape) == 1:
            size, bounds = space.shape[0], (space.low, space.high)
        else:
            raise UserError(f'{self._id} has the action space {space}. It must be Discrete, or a Box of one dimension.')
        tasks = tuple(task['task_name'] for task in getattr(env.unwrapped, 'task_infos', ()))
        goal: tuple[Any, ...] = ()
        if isinstance(observation, Mapping) and 'desired_goal' in observation:
            goal = len(observation['desired_goal']), _goal_columns(env)
        elif 'goal' not in info or flatten_observation(info['goal']).shape != shape:
            raise UserError(
                f"{self._id} gives no goal: `reset` needs an observation in info['goal'], "
                "or a dictionary observation with 'desired_goal'."
            )
        self._idle.append(env)
        return Spaces(shape, size, bounds, tasks, *goal)


def _goal_columns(env: Any) -> tuple[int, ...]:
    """The columns of `observation` that equal `achieved_goal` throughout a few random steps."""
    seen = []
    for seed in range(8):
        seen += [env.reset(seed=seed)[0], env.step(env.action_space.sample())[0]]
    equal = np.all([np.isclose(x['achieved_goal'][:, None], x['observation']) for x in seen], axis=0)
    return tuple(equal.argmax(1).tolist()) if equal.any(1).all() else ()
