"""One episode in progress. This module is for worker processes only."""

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from utils.data.dataset import flatten_observation
from utils.environments.episodes import Episode, Outcome, View
from utils.environments.make import seed_episode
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
        self._shape = flatten_observation(observation).shape
        self._history = collections.deque(
            [self._see(observation)] * view.frame_stack, None if episode.record else view.frame_stack
        )
        if view.goal_bank is None:
            self.goal = np.concatenate([self._see(info['goal'])] * view.frame_stack, axis=-1)
        else:
            self.goal = view.whole_goal(np.asarray(observation['desired_goal']))
        self._recorder = VideoRecorder(episode.video, env, info.get('goal_rendered')) if episode.video else None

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
        self._steps += 1
        self._history.append(self._see(observation))
        done = terminated or truncated
        if self._recorder and (done or self._steps % episode.frame_skip == 0):
            self._recorder.shoot()
        if not done:
            if self._steps >= MAX_STEPS:
                raise UserError(f'An episode had not ended after {MAX_STEPS:,} steps. Register max_episode_steps.')
            return self.observation
        if self._recorder:
            self._recorder.close()
        record = np.array(self._history)[self._view.frame_stack - 1 :] if episode.record else None
        return Outcome(_success(info), self._steps, record)

    def _see(self, observation: Any) -> np.ndarray:
        if (shape := flatten_observation(observation).shape) != self._shape:
            raise UserError(
                f"The environment's observations change shape, from {self._shape} to {shape} at step {self._steps}. "
                'Give every observation and every goal the same shape.'
            )
        frame = self._view.frame(observation)
        return frame.astype(np.uint8) if frame.ndim == 3 else self._view.convert(frame)


def _success(info: Mapping[str, Any]) -> bool:
    if 'success' not in info and 'is_success' not in info:
        raise UserError("The environment's last step gave neither info['success'] nor info['is_success'].")
    return bool(info.get('success', info.get('is_success')))
