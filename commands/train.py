"""Train an agent and score it. The same command again resumes.

  cta --agent=agents/cta.py --env_name=scene-play-v0

--agent.KEY=VALUE changes one of the agent's settings; --dry_run lists them.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any

from commands.parts.flags import DataFlags, ScoringFlags, flag


@dataclasses.dataclass(frozen=True, kw_only=True)
class SharedFlags(ScoringFlags, DataFlags):
    """What a run shares with the others of a sweep."""

    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    dataset: str = flag('official', 'official, generated, or the path of your own data')
    dataset_url: str = flag('https://rail.eecs.berkeley.edu/datasets/ogbench', 'where official data comes from')
    preset: str = flag('paper', 'paper; quick: tiny networks, for mazes; laptop: small ones, for manipulation')
    seeds: str | None = flag(None, 'several seeds in one compiled program: 0-7 or 0,3,5')
    save_dir: Path = flag(Path('exp'), 'where runs are kept')
    run_group: str = flag('Debug', 'a folder within it')
    train_steps: int | None = flag(None, 'updates (paper: 1,000,000; on pixels 500,000)', 1)
    log_interval: int | None = flag(None, 'updates between rows of train.csv (paper: 5,000)', 1)
    eval_interval: int | None = flag(None, 'updates between scorings, each with a checkpoint (paper: 100,000)', 1)
    save_interval: int | None = flag(None, 'updates between checkpoints that are kept for good', 1)
    save_seconds: float = flag(300.0, 'longest time between checkpoints; the newest two are kept', 0)
    dual_steps: int | None = flag(None, 'updates that train the dual representation first; 0 trains it jointly', 0)
    wandb: bool = flag(False, 'also log to Weights & Biases')
    tensorboard: bool = flag(False, 'also log for TensorBoard')
    dry_run: bool = flag(False, 'check the flags, print what would run, and stop')


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(SharedFlags):
    agent: str = flag('cta', "an agent's name, or the path of its file")
    seed: int | None = flag(None, 'the seed (default: 0)', 0)
    dual_from: Path | None = flag(None, "freeze this run's dual representation in place of training one")
    restore_path: str | None = flag(None, "start from this run's weights; may be a glob")
    restore_epoch: int | None = flag(None, 'the step of that checkpoint (default: the newest)', 1)
    profile: bool = flag(False, 'write a JAX trace of a few updates into the run folder')


def run(flags: Flags) -> None:
    from commands.parts.plan import resolve

    plan = resolve(flags)
    if flags.dry_run:
        folders = [str(plan.folder(seed)) for seed in plan.seeds]
        print(json.dumps(plan.record(plan.seeds[0]) | {'seeds': plan.seeds, 'run_dirs': folders}, indent=2))
        return
    from commands.parts.execute import execute

    execute(plan)
