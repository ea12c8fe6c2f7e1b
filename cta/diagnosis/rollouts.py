"""Evaluation episodes, kept with what the policy held in memory, so that they can be examined and replayed."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from cta.diagnosis.pictures import Video, frame_skip
from cta.policy import Policy
from utils.environments.episodes import Episode, Outcome, View
from utils.environments.evaluation import Evaluator
from utils.errors import UserError


@dataclasses.dataclass(frozen=True, eq=False)
class Rollout:
    """One episode of T steps, in the environment's units."""

    task: str
    episode: Episode
    success: bool
    ever_success: bool
    states: np.ndarray  # (T + 1, ...), of single frames.
    goal: np.ndarray  # Shaped as a state. Columns that a partial goal leaves open are NaN.
    given_goal: np.ndarray  # As the policy takes it.

    @classmethod
    def of(cls, task: str, episode: Episode, outcome: Outcome, view: View) -> Self:
        states, given = outcome.observations, outcome.goal
        assert states is not None
        assert given is not None
        if view.is_partial(given):
            goal = np.full_like(states[0], np.nan)
            goal[view.goal_columns] = given
        else:
            goal, given = given, np.concatenate([given] * view.frame_stack, -1)
        return cls(task, episode, outcome.success, outcome.ever_success, states, goal, given)

    @property
    def task_id(self) -> int:
        return self.episode.episode_seed[1]

    @property
    def number(self) -> int:
        """Within its task, from 0."""
        return self.episode.episode_seed[2]

    @property
    def steps(self) -> int:
        return len(self.states) - 1

    def observations(self, steps: np.ndarray, frame_stack: int) -> np.ndarray:
        """What the policy saw at these steps (N,)."""
        return np.concatenate([self.states[np.maximum(steps - lag, 0)] for lag in reversed(range(frame_stack))], -1)


class Tape:
    """It stands between the evaluator and a policy, and keeps each step's action and the memory after it."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self.view, self.memory_size = policy, policy.view, policy.memory_size
        self._kept: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] = {}  # By an episode's key, and its step.
        self.replaying = False  # If so, it repeats the kept actions exactly, where the policy might round otherwise.

    def step(
        self, observations: np.ndarray, goals: np.ndarray, memory: np.ndarray, noise: np.ndarray, temperature: float
    ) -> tuple[np.ndarray, np.ndarray]:
        moments = list(map(tuple, noise.tolist()))
        if self.replaying:
            idle = next(iter(self._kept.values()))
            return np.array([self._kept.get(moment, idle)[0] for moment in moments]), memory
        actions, memory = self._policy.step(observations, goals, memory, noise, temperature)
        self._kept.update(zip(moments, zip(np.array(actions), np.array(memory), strict=True), strict=True))
        return actions, memory

    def memory(self, rollout: Rollout) -> np.ndarray:
        """The memory (T + 1, memory_size) before each step, and after the last."""
        key = int(rollout.episode.policy_key)
        return np.array(
            [np.zeros(self.memory_size, np.float32), *(self._kept[key, t][1] for t in range(rollout.steps))]
        )


def replay_videos(env_name: str, tape: Tape, rollouts: Sequence[Rollout]) -> list[Video]:
    """Have the environment render each episode, as it is given the same seed and the same actions again."""
    tape.replaying = True
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Evaluator(env_name, 1, renders=True)) as renderer:
        files = [Path(folder, f'{i}.mp4') for i in range(len(rollouts))]
        episodes = [
            dataclasses.replace(x.episode, video=file, frame_skip=frame_skip(x.steps))
            for x, file in zip(rollouts, files, strict=True)
        ]
        for rollout, again in zip(rollouts, renderer.play(tape, episodes), strict=True):
            same = (again.success, again.steps) == (rollout.success, rollout.steps)
            if not same or not np.allclose(again.observations, rollout.states, 0, 1e-4 * np.ptp(rollout.states, 0)):
                raise UserError(f'{env_name} does not repeat an episode from its seed, so a video would show another.')
        return [Video(file.read_bytes()) for file in files]
