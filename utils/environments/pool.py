"""Several episodes in progress, each in an environment of its own. This module is for worker processes only."""

from typing import Any

import numpy as np

from utils.environments.describe import describe
from utils.environments.episodes import Episode, Outcome, Spaces, View
from utils.environments.make import make_env
from utils.environments.playing import Playing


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
        self._idle.append(env)
        # OGBench's environments are known to work, and are slow to reset.
        return describe(env, self._id, thorough=not self._id.startswith('ogbench:') and not self._renders)
