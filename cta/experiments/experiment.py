"""An experiment: everything that its runs will use, as one plain value. `resolve` makes it."""

import dataclasses
from pathlib import Path
from typing import Any

from agents import Entry
from cta.experiments.source import Source
from utils.environments.evaluation import EvaluationSettings
from utils.runs.run import Schedule


@dataclasses.dataclass(frozen=True)
class Parent:
    """The run that `--dual_from` or `--restore_path` takes weights from."""

    folder: Path
    step: int | None
    whole: bool  # Whether it gives all of its weights, or only its dual representation.


@dataclasses.dataclass(frozen=True)
class Experiment:
    agent: Entry
    config: dict[str, Any]
    folders: dict[int, Path]  # By seed.
    source: Source
    env_name: str | None
    goal_columns: tuple[int, ...] | None  # Those that the user asked for. A dictionary environment has its own.
    precision: str
    schedule: Schedule
    evaluation: EvaluationSettings
    eval_on_cpu: bool
    workers: int
    frozen: bool  # Whether the dual representation comes from `first_stage` or from `parent`, and is not trained.
    first_stage: 'Experiment | None'
    parent: Parent | None
    sinks: tuple[str, ...]  # Where logs go beside the CSV files.
    profile: bool
    record: dict[str, Any]  # The settings as `flags.json` holds them, but for the seed.

    @property
    def restores(self) -> bool:
        """Whether all weights start as another run's."""
        return bool(self.parent and self.parent.whole)

    @property
    def summary(self) -> dict[str, Any]:
        """What `--dry_run` prints."""
        return self.record | {'seed': next(iter(self.folders)), 'seeds': list(self.folders)}
