"""Play episodes in worker processes. Each worker steps several at once, on one batched policy call per step."""

import collections
import contextlib
import dataclasses
import re
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from utils.console import Progress, say
from utils.data.catalog import DATASETS
from utils.environments.episodes import Episode, Outcome, Spaces, View, success_rates
from utils.environments.make import RENDERING_FIX
from utils.environments.pool import EnvPool, InProcess
from utils.environments.tasks import Task, own_tasks
from utils.errors import UserError
from utils.workers import Worker, WorkerLost

STOP_SECONDS = 0.2  # Between looks at whether to stop.


class Acts(Protocol):
    view: View
    memory_size: int

    def step(
        self, observations: np.ndarray, goals: np.ndarray, memory: np.ndarray, noise: np.ndarray, temperature: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """`noise` has two uint32 per row, from which that row's randomness is drawn."""


class Abandoned(Exception):
    """The evaluation was told to stop. No unfinished episode is ever counted."""


@dataclasses.dataclass(frozen=True)
class EvaluationSettings:
    """How a policy is evaluated."""

    episodes: int
    tasks: int | None = None
    temperature: float = 0.0
    gaussian: float | None = None
    video_episodes: int = 0
    video_frame_skip: int = 3
    chosen: tuple[Task, ...] = ()  # These stand in for the environment's tasks.


def _file_names(tasks: Sequence[Task]) -> dict[str, str]:
    """Each task's name as a part of a file's. They are numbered if two would be the same."""
    names = {task.name: re.sub(r'[^A-Za-z0-9_]', '_', task.name) for task in tasks}
    distinct = len({name.lower() for name in names.values()}) == len(names)
    return names if distinct else {task.name: f'{task.number}_{names[task.name]}' for task in tasks}


class Evaluator:
    def __init__(self, env: Any, workers: int, renders: bool = False) -> None:
        """`env` is a dataset's name or a Gymnasium id. Or it is an environment object, which plays in this process."""
        self._in_process = not isinstance(env, str)
        self._workers: list[Any]
        if self._in_process:
            self.env_name = env.spec.id if env.spec else type(env.unwrapped).__name__
            self._size, self._slots, self._workers = 1, 1, [InProcess(env, self.env_name)]
        else:
            dataset_spec = DATASETS.get(env)
            self.env_name, self._size = env, workers
            self._arguments = dataset_spec.env_id if dataset_spec else env, renders
            # A manipulation environment takes 160 MB. The batch never depends on `workers`, nor does any rounding.
            self._slots = 4 if dataset_spec and (dataset_spec.manipulation or dataset_spec.pixels) else 16
            self._workers = [Worker(EnvPool, *self._arguments)]
        self._workers[0].send('spaces')
        self._spaces: Spaces | None = None

    @property
    def spaces(self) -> Spaces:
        if self._spaces is None:
            self._spaces = self._workers[0].receive()
        return self._spaces

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def tasks(self, evaluation: EvaluationSettings) -> tuple[Task, ...]:
        tasks = evaluation.chosen or own_tasks(self.spaces.tasks)
        if (evaluation.tasks or 0) > len(tasks):
            raise UserError(f'--eval_tasks={evaluation.tasks}, but {self.env_name} has {len(tasks)}.')
        return tasks[: evaluation.tasks]

    def check_tasks(self, tasks: Sequence[Task]) -> None:
        """Refuse tasks of a user's own that the environment would not set up as they are written."""
        _ = self.spaces
        self._workers[0].call('check_tasks', tasks)

    def episodes(self, seed: tuple[int, int], evaluation: EvaluationSettings, count: int) -> list[tuple[str, Episode]]:
        """The first `count` episodes of each task, with the task's name."""
        return [
            (task.name, Episode((seed[0], task.number, i, *filter(None, seed[1:])), task.options, evaluation.gaussian))
            for task in self.tasks(evaluation)
            for i in range(count)
        ]

    def evaluate(
        self, policy: Acts, seed: tuple[int, int], evaluation: EvaluationSettings, stop: threading.Event | None = None
    ) -> dict[str, float]:
        """Success per task and `overall`, as fractions. `seed` is the run's seed, and the step of the checkpoint."""
        tasks, episodes = zip(*self.episodes(seed, evaluation, evaluation.episodes), strict=True)
        return success_rates(tasks, self.play(policy, episodes, evaluation.temperature, stop))

    def record_videos(
        self,
        policy: Acts,
        seed: tuple[int, int],
        evaluation: EvaluationSettings,
        folder: Path,
        step: int,
        stop: threading.Event | None = None,
    ) -> None:
        """Replay each task's first episodes into MP4s. A renderer that fails costs the videos and nothing else."""
        names = _file_names(self.tasks(evaluation))
        episodes = [
            dataclasses.replace(
                episode,
                video=folder / f'step{step}-{names[task]}-episode{episode.episode_seed[2]}.mp4',
                frame_skip=evaluation.video_frame_skip,
            )
            for task, episode in self.episodes(seed, evaluation, evaluation.video_episodes)
        ]
        if episodes:
            try:
                with contextlib.closing(Evaluator(self.env_name, self._size, renders=True)) as renderer:
                    renderer.play(policy, episodes, evaluation.temperature, stop)
                say(f'Videos: {folder}')
            except UserError as error:
                say(f'Going on without videos. {error}' + f' {RENDERING_FIX}' * (RENDERING_FIX not in str(error)))

    def play(
        self, policy: Acts, episodes: Sequence[Episode], temperature: float = 0.0, stop: threading.Event | None = None
    ) -> list[Outcome]:
        """Every episode's outcome. If a worker is lost, new ones replay the unfinished episodes, once."""
        _ = self.spaces
        outcomes: dict[int, Outcome] = {}
        try:
            self._play(policy, episodes, temperature, outcomes, stop)
        except WorkerLost as error:
            say(f'{error} Playing its episodes again.')
            try:
                self._play(policy, episodes, temperature, outcomes, stop)
            except WorkerLost as again:
                raise WorkerLost(
                    f'{again} That is twice, so these episodes have no result. '
                    'Check the environment and free memory, and run the same command again.'
                ) from None
        return [outcomes[number] for number in range(len(episodes))]

    def _play(
        self,
        policy: Acts,
        episodes: Sequence[Episode],
        temperature: float,
        outcomes: dict[int, Outcome],
        stop: threading.Event | None,
    ) -> None:
        todo = [number for number in range(len(episodes)) if number not in outcomes]
        if not todo:
            return
        # An episode always takes the same row of the batch, whichever worker plays it.
        queues = [collections.deque(n for n in todo if n % self._slots == slot) for slot in range(self._slots)]
        self._workers += [
            Worker(EnvPool, *self._arguments) for _ in range(len(self._workers), min(self._size, len(todo)))
        ]
        share, failed = -(-len(todo) // len(self._workers)), threading.Event()

        def drive(worker: Worker | InProcess) -> None:
            playing: dict[int, int] = {}
            memory = np.zeros((self._slots, policy.memory_size), np.float32)
            noise = np.zeros((self._slots, 2), np.uint32)  # The episode's key, and its step.
            inputs: list[np.ndarray] = []  # The observations, and the goals.
            while not failed.is_set():
                for slot, queue in enumerate(queues):
                    if slot not in playing and len(playing) < share:
                        try:
                            playing[slot] = queue.popleft()
                        except IndexError:
                            continue
                        episode = episodes[playing[slot]]
                        pair = worker.call('start', slot, episode, policy.view)
                        inputs = inputs or [np.repeat(x[None], self._slots, axis=0) for x in pair]
                        (inputs[0][slot], inputs[1][slot]), memory[slot] = pair, 0
                        noise[slot] = episode.policy_key, 0
                if not playing:
                    return
                actions, memory[:] = policy.step(inputs[0], inputs[1], memory, noise, temperature)
                noise[:, 1] += 1
                for slot, result in zip(list(playing), worker.call('step', list(playing), actions), strict=True):
                    if isinstance(result, Outcome):
                        outcomes[playing.pop(slot)] = result
                        progress.advance()
                    else:
                        inputs[0][slot] = result

        progress = Progress('evaluate', len(episodes), 'episode', len(outcomes))
        if self._in_process:  # In the caller's thread, which holds the environment's OpenGL context.
            with progress:
                return drive(self._workers[0])
        with progress, ThreadPoolExecutor(len(self._workers)) as pool:
            try:
                running = {pool.submit(drive, worker) for worker in self._workers}
                while running:
                    if stop and stop.is_set():  # Seen here, so that it does not wait for a worker that hangs.
                        raise Abandoned
                    done, running = wait(running, STOP_SECONDS, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
            except BaseException:
                failed.set()
                for worker in self._workers:
                    worker.dismiss()
                pool.shutdown()
                self.close()
                raise
