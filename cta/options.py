"""What a user can ask for, as typed values. The command line and the Python API both build these dataclasses."""

import dataclasses
import math
import re
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from utils.errors import UserError, unknown

MAX_SEEDS, MAX_COLUMNS = 1024, 65_536
PRECISIONS = ('float32', 'bfloat16')
REPLACE_INTERVAL = 1000  # As in the trainer that OGBench's 100M datasets were made for.
Names = Sequence[str] | Mapping[str, str]  # In order. A mapping also gives each the name to show.


def option(default: Any, about: str, least: float | None = None, positional: bool = False) -> Any:
    return dataclasses.field(default=default, metadata={'about': about, 'least': least, 'positional': positional})


def argument(about: str) -> Any:
    return option(dataclasses.MISSING, about, positional=True)


def boolean(text: str) -> bool:
    return ('0', '1', 'false', 'true').index(text.lower()) % 2 == 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, least = getattr(self, field.name), field.metadata.get('least')
            if least is not None and value is not None and not (math.isfinite(value) and least <= value < 2**31):
                raise UserError(f'--{field.name} must be at least {least:g} and below {2**31:,}, not {value}.')

    @classmethod
    def readers(cls) -> dict[str, Callable[[str], Any]]:
        """For each option, the function that reads its value from text."""
        hints = typing.get_type_hints(cls)
        names = (field.name for field in dataclasses.fields(cls) if 'about' in field.metadata)
        types = {name: (typing.get_args(hints[name]) or [hints[name]])[0] for name in names}
        return {name: boolean if kind is bool else kind for name, kind in types.items()}

    @classmethod
    def of(cls, **given: Any) -> Self:
        """From a program's keywords, which may be text, paths, NumPy numbers or lists. None stands for the default."""
        values, readers = dict[str, Any](), cls.readers()
        for name, value in given.items():
            if name not in readers:
                raise unknown('option', name, readers)
            if isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, 'ndim', None) != 0:
                value = ','.join(map(str, value))
            try:
                values |= {} if value is None else {name: readers[name](str(value))}
            except ValueError:
                raise UserError(f'Invalid {readers[name].__name__} value for {name}: {value!r}.') from None
        return cls(**values)

    def to[T: 'Options'](self, kind: type[T], **changes: Any) -> T:
        """Options of another kind, with the values that the two kinds share."""
        shared = {field.name for field in dataclasses.fields(kind)} & vars(self).keys()
        return kind(**{name: getattr(self, name) for name in shared} | changes)


@dataclasses.dataclass(frozen=True, kw_only=True)
class WorkerOptions(Options):
    workers: int | None = option(None, 'processes for evaluating and generating; default: the usable cores', 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataOptions(WorkerOptions):
    env_name: str | None = option(None, "a dataset's name, such as scene-play-v0, or a Gymnasium id, module:Name-v0")
    dataset_dir: Path = option(Path('~/.ogbench/data'), 'where datasets are kept')
    dataset_episodes: int | None = option(None, 'how many episodes to generate or to keep (of each shard)', 1)
    dataset_shards: int | None = option(
        None, 'how many shards to generate, or to take of a folder or a 100M dataset', 1
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluationOptions(WorkerOptions):
    eval_episodes: int | None = option(None, 'episodes per task; 0 skips evaluation (paper: 50)', 0)
    eval_tasks: int | None = option(None, 'evaluate only the first tasks', 1)
    eval_temperature: float | None = option(None, "the policy's temperature (0; on Powderworld 0.3)", 0)
    eval_gaussian: float | None = option(None, 'standard deviation of noise added to actions', 0)
    eval_on_cpu: bool | None = option(None, 'run the policy on the CPU (yes, but for sharsa and dqc at paper size)')
    video_episodes: int = option(0, 'episodes per task to write as MP4', 0)
    video_frame_skip: int = option(3, 'steps per video frame', 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    run_dir: Path = argument("a run's folder, which ends in, for example, sd000")
    restore_epoch: int | None = option(None, "the checkpoint's step (default: the newest)", 1)
    agent: str | None = option(None, "where the file of the run's agent is now, if it has moved or been edited")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SharedOptions(EvaluationOptions, DataOptions):
    """What a run shares with the others of a sweep."""

    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # The agent's, as `--agent.KEY` gives them.
    dataset: str = option('official', 'official, generated, or the path of your own data')
    dataset_replace_interval: int | None = option(None, 'updates on one shard before the next (default: 1,000)', 1)
    dataset_url: str = option('https://rail.eecs.berkeley.edu/datasets/ogbench', 'where official data comes from')
    goal_columns: str | None = option(None, 'the columns of an observation that make a goal: 0,2 or 19-21')
    preset: str = option('paper', 'paper; quick: tiny networks, for mazes; laptop: small ones, for manipulation')
    precision: str = option('float32', 'or bfloat16, for the matrix products of the backward pass')
    seeds: str | None = option(None, 'several seeds in one compiled program: 0-7 or 0,3,5')
    save_dir: Path = option(Path('exp'), 'where runs are kept')
    run_group: str = option('Debug', 'a folder within it')
    train_steps: int | None = option(None, 'updates (paper: 1,000,000; on pixels 500,000)', 1)
    log_interval: int | None = option(None, 'updates between rows of train.csv (paper: 5,000)', 1)
    eval_interval: int | None = option(None, 'updates between evaluations, each with a checkpoint (paper: 100,000)', 1)
    save_interval: int | None = option(None, 'updates between checkpoints that are kept for good', 1)
    save_seconds: float = option(300.0, 'longest time between checkpoints; the newest two are kept', 0)
    dual_steps: int | None = option(None, 'updates that train the dual representation first; 0 trains it jointly', 0)
    dual_gc_negative: bool | None = option(None, "that first stage's gc_negative, where it is not the agent's")
    wandb: bool = option(False, 'also log to Weights & Biases')
    tensorboard: bool = option(False, 'also log for TensorBoard')
    dry_run: bool = option(False, 'check the flags, print what would run, and stop')


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainOptions(SharedOptions):
    agent: str = option('cta', "an agent's name, or the path of its file")
    seed: int | None = option(None, 'the seed (default: 0)', 0)
    dual_from: Path | None = option(None, "freeze this run's dual representation in place of training one")
    restore_path: str | None = option(None, "start from this run's weights; may be a glob")
    restore_epoch: int | None = option(None, 'the step of that checkpoint (default: the newest)', 1)
    freeze_dual: bool = option(False, "keep that run's dual representation as it is, and train the rest")
    profile: bool = option(False, 'write a JAX trace of a few updates into the run folder')


@dataclasses.dataclass(frozen=True, kw_only=True)
class EpisodeOptions(EvaluationOptions):
    """Where a policy is evaluated, and what is kept of it."""

    env_name: str | None = option(None, "a dataset's name, or a Gymnasium id, module:Name-v0 (default: the run's)")
    tasks: str | None = option(None, 'the numbers or names of the tasks to evaluate, with commas between')
    task_file: Path | None = option(None, 'a JSON list of your own tasks, each with its start and goal')
    seed: int | None = option(None, "the seed of the episodes (default: the run's)", 0)
    out: Path | None = option(None, 'a folder for episodes.csv, with one row per episode, and for videos')
    trajectories: bool = option(False, 'also keep every observation and action')


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluateOptions(EpisodeOptions, RunOptions):
    pass


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportOptions(RunOptions):
    out: Path | None = option(None, 'the file to write (default: policy.jax in the run folder)')
    eval_temperature: float | None = option(None, "the policy's temperature (default: the run's)", 0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShareOptions(Options):
    run_dir: Path = argument("a run's folder, which ends in, for example, sd000")
    out: Path = argument('the new folder')
    restore_epoch: int | None = option(None, "the checkpoint's step (default: the newest)", 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DiagnoseOptions(EpisodeOptions, RunOptions):
    out: Path | None = option(None, 'the page to write (default: diagnosis.html in the run folder)')
    eval_episodes: int | None = option(10, 'episodes per task', 1)
    examples: int = option(1, 'failures to show for each task, and as many successes', 0)
    videos: bool = option(True, 'render the examples; without this, they have plots alone')
    dataset: Path | None = option(None, "the file whose states stand for subgoals (default: the run's, if it is here)")
    dataset_dir: Path = option(DataOptions.dataset_dir, 'where datasets are kept')
    # The page holds its own videos, so these are not flags here.
    trajectories: bool = False
    video_episodes: int = 0
    video_frame_skip: int = EvaluationOptions.video_frame_skip


@dataclasses.dataclass(frozen=True, kw_only=True)
class RenderOptions(Options):
    dataset: Path = argument('the file of a dataset, in any format that --dataset takes')
    episode: int = option(0, 'the episode, counted from 0', 0)
    start: int = option(0, 'the first step to show', 0)
    steps: int | None = option(None, "how many steps to show (default: to the episode's end)", 1)
    video_frame_skip: int = option(3, 'steps per video frame', 1)
    out: Path = option(Path('stretch.html'), 'a page that ends in .html, or a video that ends in .mp4')
    env_name: str | None = option(None, "a dataset of the same environment, if the file's name does not say")
    discrete: bool = option(False, 'whether the actions are discrete')
    dataset_dir: Path = option(DataOptions.dataset_dir, 'where large images are unpacked')


@dataclasses.dataclass(frozen=True, kw_only=True)
class AnalogiesOptions(WorkerOptions, RunOptions):
    out: Path | None = option(None, 'where to write (default: analogies/ in the run folder)')
    count: int = option(20_000, 'the most analogies to take', 10)
    steps: int | None = option(None, "from an analogy's state to its goal (default: CTA's subgoal_steps, or 10)", 1)
    row: int | None = option(None, 'show the nearest analogies to the one that starts at this row of the data', 0)
    seed: int = option(0, 'the seed of the sample and of t-SNE', 0)
    dataset: Path | None = option(None, "the file to take analogies from (default: the run's validation data)")
    dataset_dir: Path = option(DataOptions.dataset_dir, 'where datasets are kept')
    dataset_url: str = option(SharedOptions.dataset_url, 'where official data comes from')


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReportOptions(Options):
    dirs: Sequence[Path] = argument("folders to search for runs: this project's, or those of OGBench's trainer")
    out: Path | None = option(None, 'where to write (default: report/ in the first folder)')
    agents: str | Names | None = option(None, "the agents or rows to show, in order and with names: 'hiql,cta=Ours'")
    env_names: str | Names | None = option(None, "the datasets to show, likewise: 'scene-play-v0=Scene'")
    ablation: str | None = option(None, 'a setting or flag to tabulate and plot success against, such as subgoal_steps')
    published: bool = option(True, 'show published figures beside the results')
    figure_width: float = option(3.25, "the figures' width in inches, by default that of a paper's column", 2)


@dataclasses.dataclass(frozen=True, kw_only=True)
class StudyOptions(SharedOptions):
    agents: str = option('cta,hiql_analogy', "agents' names or files, with commas between")
    pairs: Path | None = option(None, 'a TOML file of the pairs to withhold (default: those for this environment)')
    uncut: bool = option(True, 'also train each agent on the whole data, as a control')
    seed: int | None = option(None, 'the seed (default: 0)', 0)
    eval_episodes: int | None = option(None, 'episodes per pair, withheld and again seen (paper: 50)', 1)
    eval_interval: int | None = option(None, 'updates between checkpoints; only the last is evaluated', 1)
    # The study cuts one file, sets its own tasks and whole goals, and records no video, so these are not flags here.
    goal_columns: str | None = None
    dataset_shards: int | None = None
    dataset_replace_interval: int | None = None
    eval_tasks: int | None = None
    video_episodes: int = 0
    video_frame_skip: int = SharedOptions.video_frame_skip


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepOptions(SharedOptions):
    agents: str = option('cta', "names or files, with commas between; table1 names the paper's twelve")
    env_names: str | None = option(None, "datasets, with commas between; table1 names the paper's eight")
    seeds_per_job: int = option(8, 'seeds that share one compiled program', 1)
    jobs: int | None = option(None, 'jobs at once (default: one per GPU, or per core up to 4; on Slurm, 256)', 1)
    slurm_partition: str | None = option(None, 'run the jobs as a Slurm array on this partition')
    slurm_minutes: int = option(240, "a job's time limit, at which it saves and is requeued", 3)
    slurm_gpus: int = option(1, 'GPUs per job', 0)
    slurm_cpus: int = option(8, 'cores per job', 1)
    slurm_memory_gb: int = option(32, 'memory per job', 1)
    slurm_account: str | None = option(None, 'the account to charge')


def _numbers(flag: str, noun: str, text: str, most: int) -> list[int]:
    """`0-7` or `0,3,5`, or both."""
    numbers: list[int] = []
    for part in text.replace(' ', '').split(','):
        match = re.fullmatch(r'(\d{1,9})(?:-(\d{1,9}))?', part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or len(numbers) + len(span) > most:
            raise UserError(f'--{flag} takes up to {most} {noun}, as 0-7 or 0,3,5; not {text!r}.')
        numbers += span
    return numbers


def parse_seeds(text: str) -> tuple[int, ...]:
    return tuple(dict.fromkeys(_numbers('seeds', 'seeds', text, MAX_SEEDS)))


def parse_goal_columns(text: str) -> tuple[int, ...]:
    columns = _numbers('goal_columns', 'columns, counted from 0', text, MAX_COLUMNS)
    if len(set(columns)) < len(columns):
        raise UserError(f'--goal_columns={text} names a column twice.')
    return tuple(columns)
