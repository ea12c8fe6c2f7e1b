"""Several episodes in progress, each in an environment of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from utils.environments.describe import describe
from utils.environments.episodes import Episode, Outcome, Spaces, View
from utils.environments.make import keep_action_space, make_env
from utils.environments.playing import Playing
from utils.environments.task_check import check_task
from utils.environments.tasks import Task


class EnvPool:
    def __init__(self, env_id: str, renders: bool, env: Any = None) -> None:
        """With `env`, that object plays every episode, one at a time, and `env_id` only names it in messages."""
        self._id, self._renders = env_id, renders
        self._idle: list[Any] = [] if env is None else [env]
        # OGBench's environments are known to work, and are slow to reset.
        self._thorough = env is None and not env_id.startswith('ogbench:') and not renders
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
        return describe(env, self._id, self._thorough)

    def check_tasks(self, tasks: Sequence[Task]) -> None:
        env = self._env()
        self._idle.append(env)
        for task in tasks:
            check_task(env, task)


class InProcess:
    """Stands in for a worker, with a user's environment object. `close` undoes what seeding the episodes changed."""

    def __init__(self, env: Any, name: str) -> None:
        self._env, self._kind, self._pool = env, type(env.unwrapped), EnvPool(name, False, env)
        self._numpy = np.random.get_bit_generator(), np.random.get_state(legacy=False)  # type: ignore[attr-defined]
        keep_action_space(env, self._kind, env.unwrapped.action_space)

    def send(self, method: str, *args: Any) -> None:
        self._request = method, *args

    def receive(self) -> Any:
        return self.call(*self._request)

    def call(self, method: str, *args: Any) -> Any:
        return getattr(self._pool, method)(*args)

    def close(self) -> None:
        self._env.unwrapped.__class__ = self._kind
        np.random.set_bit_generator(self._numpy[0])  # type: ignore[attr-defined]
        np.random.set_state(self._numpy[1])
