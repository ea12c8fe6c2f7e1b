"""One episode in progress."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from utils.data.dataset import flatten_observation
from utils.data.units import needs_float64
from utils.environments.episodes import Episode, Outcome, View
from utils.environments.make import seed_episode
from utils.environments.video import VideoRecorder
from utils.errors import UserError

MAX_STEPS = 100_000


class Playing:
    """One episode, with its own stream of NumPy's global generator, which some environments draw from as they step."""

    def __init__(self, env: Any, episode: Episode, view: View) -> None:
        self._env, self._episode, self._view, self._steps = env, episode, view, 0
        self._seed = seed_episode(env, episode.episode_seed)
        options = {**(episode.options or {}), 'render_goal': True} if episode.video else episode.options
        observation, info = env.reset(seed=self._seed, options=options)
        self._numpy = np.random.get_bit_generator()  # type: ignore[attr-defined]
        self._noise = np.random.default_rng([*episode.episode_seed, 1])
        self._shape = flatten_observation(observation).shape
        self._frames: list[np.ndarray] = []
        self._actions: list[np.ndarray] = []
        self._successes: list[bool] = []
        self._history = collections.deque([self._see(observation)] * view.frame_stack, view.frame_stack)
        goal = observation['desired_goal'] if has_desired_goal(observation) else info['goal']
        if not isinstance(goal, Mapping) and view.is_partial(np.asarray(goal)):
            self._goal = np.array(goal)
            self.goal = view.goal(self._goal)
        else:
            self._goal = self._frame(goal)
            self.goal = view.goal(np.concatenate([self._goal] * view.frame_stack, axis=-1))
        self._recorder = VideoRecorder(episode.video, env, info.get('goal_rendered')) if episode.video else None

    @property
    def observation(self) -> np.ndarray:
        return np.concatenate(self._history, axis=-1)

    def step(self, action: np.ndarray) -> np.ndarray | Outcome:
        episode, space = self._episode, self._env.action_space
        if episode.action_noise and not isinstance(space, spaces.Discrete):
            action = np.clip(self._noise.normal(action, episode.action_noise), space.low, space.high)
        if episode.record:
            self._actions.append(np.array(action))
        if isinstance(space, spaces.Discrete):
            action = action + space.start
        np.random.set_bit_generator(self._numpy)  # type: ignore[attr-defined]
        observation, _, terminated, truncated, info = self._env.step(action)
        self._steps += 1
        self._history.append(self._see(observation))
        done = terminated or truncated
        self._successes.append(_success(info, required=done))
        if self._recorder and (done or self._steps % episode.frame_skip == 0):
            self._recorder.shoot()
        if not done:
            if self._steps >= MAX_STEPS:
                raise UserError(f'An episode had not ended after {MAX_STEPS:,} steps. Register max_episode_steps.')
            return self.observation
        if self._recorder:
            self._recorder.close()
        return self._outcome()

    def _outcome(self) -> Outcome:
        outcome = Outcome(self._successes[-1], self._steps, ever_success=any(self._successes), seed=self._seed)
        if not self._episode.record:
            return outcome
        dtype = np.uint8 if self._goal.ndim == 3 else np.float64 if needs_float64(self._view.units) else np.float32
        return dataclasses.replace(
            outcome,
            observations=np.array(self._frames, dtype),
            actions=np.array(self._actions),
            successes=np.array(self._successes),
            goal=self._goal.astype(dtype),
        )

    def _see(self, observation: Any) -> np.ndarray:
        frame = self._frame(observation)
        if self._episode.record:
            self._frames.append(frame)
        return self._view.convert(frame)

    def _frame(self, observation: Any) -> np.ndarray:
        """A copy, because an environment may change its array in place."""
        if (shape := flatten_observation(observation).shape) != self._shape:
            raise UserError(
                f"The environment's observations change shape, from {self._shape} to {shape} at step {self._steps}. "
                'Give every observation and every goal the same shape.'
            )
        frame = self._view.frame(observation)
        return frame.astype(np.uint8 if frame.ndim == 3 else frame.dtype)


def has_desired_goal(observation: Any) -> bool:
    return isinstance(observation, Mapping) and 'desired_goal' in observation


def _success(info: Mapping[str, Any], required: bool) -> bool:
    if required and 'success' not in info and 'is_success' not in info:
        raise UserError("The environment's last step gave neither info['success'] nor info['is_success'].")
    return bool(info.get('success', info.get('is_success')))
