"""One seed's run while it trains: what is written, in which order, and what a restart picks up."""

import dataclasses
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import numpy as np

from utils.runs.checkpoints import Checkpoints, Stored
from utils.runs.folder import read_flags, write_flags
from utils.runs.logs import CsvLog, Row
from utils.runs.sinks import Sinks


@dataclasses.dataclass(frozen=True)
class Schedule:
    steps: int
    log_interval: int
    eval_interval: int
    save_interval: int | None  # These checkpoints are kept for good.
    save_seconds: float
    evaluated: bool

    @property
    def intervals(self) -> tuple[int, ...]:
        return self.steps, self.log_interval, self.eval_interval, self.save_interval or self.steps

    def next_event(self, step: int) -> int:
        return min((step // interval + 1) * interval for interval in self.intervals)

    def logs(self, step: int) -> bool:
        return step % self.log_interval == 0 or step == self.steps

    def saves(self, step: int) -> bool:
        return step % self.eval_interval == 0 or step % (self.save_interval or self.steps) == 0 or step == self.steps

    def evaluates(self, step: int) -> bool:
        return self.evaluated and (step % self.eval_interval == 0 or step == self.steps)


class Run:
    """A step's log row comes before its checkpoint, and its evaluation after. So a restart from any checkpoint drops
    later rows, runs the missing evaluations, and ends with the logs of a run that was never disturbed."""

    def __init__(self, folder: Path, schedule: Schedule, stored: Stored | None, sinks: Sinks) -> None:
        self.folder, self._schedule, self._sinks = folder, schedule, sinks
        self.step = int(stored['step']) if stored else 0
        self.seconds = float(stored['seconds']) if stored else 0.0
        self.failure: str | None = None
        self.checkpoints = Checkpoints(folder)
        self.train_log, self.eval_log = (CsvLog(folder / name, self.step) for name in ('train.csv', 'eval.csv'))
        self.checkpoints.set_aside_after(self.step)

    def log(self, log: CsvLog, row: Row) -> None:
        log.append(row)
        self._sinks.write(row)

    def log_evaluation(self, step: int, success: Mapping[str, float]) -> None:
        """The MuJoCo version is written first, so that no row of `eval.csv` is ever without one."""
        flags = read_flags(self.folder)
        write_flags(self.folder, flags | {'eval_mujoco': flags.get('eval_mujoco', {}) | {str(step): version('mujoco')}})
        self.log(self.eval_log, {'step': step} | {f'evaluation/{task}_success': x for task, x in success.items()})

    def save(self, arrays: Stored) -> None:
        self.checkpoints.save(self.step, arrays | {'seconds': np.array(self.seconds)})
        if self._schedule.save_interval and self.step % self._schedule.save_interval == 0:
            self._pin(self.step).touch()
        self.prune()

    def unevaluated(self) -> list[int]:
        """The steps whose checkpoints are due for an evaluation and have not had it yet."""
        return [
            step
            for step in self.checkpoints.steps()
            if self._schedule.evaluates(step) and step > self.eval_log.last_step
        ]

    def prune(self) -> None:
        unevaluated, interval = self.unevaluated(), self._schedule.save_interval
        self.checkpoints.prune(
            lambda step: step in unevaluated or self._pin(step).exists() or bool(interval and step % interval == 0)
        )

    def _pin(self, step: int) -> Path:
        """Marks a checkpoint that the user asked for, so that a restart with other flags does not delete it."""
        return self.folder / 'checkpoints' / f'{step}.keep'
