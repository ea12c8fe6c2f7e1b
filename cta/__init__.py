"""CTA in a program: train from arrays, load, evaluate or export a run's policy, and read results.

JAX is imported on the first call, so that `cta report` and `--help` start without it.
"""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cta.options import EpisodeOptions, EvaluateOptions, ExportOptions, Names, ReportOptions, TrainOptions
from utils.errors import UserError
from utils.failures import user_errors

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike
    from pandas import DataFrame

    from cta.evaluation import Evaluation
    from cta.policy import Policy

__all__ = ['Policy', 'UserError', 'curves', 'evaluate', 'export', 'figures', 'load', 'results', 'train']

PathLike = str | os.PathLike[str]


def train(
    data: Mapping[str, 'ArrayLike'],
    validation: Mapping[str, 'ArrayLike'] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Path:
    """Train one seed on `observations`, `actions` and `terminals`, and give the run's folder.

    `options` are the command line's flags, and `settings` its `--agent.KEY`. The same call again resumes.
    """
    from cta.experiments.resolve import resolve
    from cta.experiments.source import ARRAYS, Data
    from cta.experiments.train import train

    for name in options.keys() & {'dataset', 'dataset_episodes', 'seeds', 'dry_run'}:
        raise UserError(f'train() takes no {name}. Use the command line for that.')
    texts = {key: str(value) for key, value in (settings or {}).items()}
    experiment = resolve(dataclasses.replace(TrainOptions.of(**options), dataset=ARRAYS, settings=texts))
    return train(experiment, Data.of_arrays(data, validation, experiment.config['discrete']))[0]


def load(run_dir: PathLike, step: int | None = None, agent: PathLike | None = None) -> 'Policy':
    """A run's policy, at `step` or at its newest checkpoint. `agent` names its agent's file, if that has moved."""
    from cta.experiments.saved import SavedRun

    return SavedRun.open(Path(run_dir), step).policy(str(agent) if agent else None)


def evaluate(policy: 'Policy | PathLike', env: Any = None, **options: Any) -> 'Evaluation':
    """Evaluate a policy, or the run in a folder. `options` are the flags of `cta evaluate`.

    `env` is a Gymnasium environment, which plays in this process, or a name as in `--env_name`, or None for the run's.
    """
    from cta.experiments.evaluate import evaluate
    from cta.policy import Policy

    if env is not None and 'env_name' in options:
        raise UserError('Give env or env_name, not both.')
    if isinstance(env, str):
        env, options = None, options | {'env_name': env}
    with user_errors():
        if isinstance(policy, Policy):
            return evaluate(EpisodeOptions.of(**options), policy, env)
        if not isinstance(policy, str | os.PathLike):
            raise UserError(f"evaluate() takes a run's folder or what load() gives, not a {type(policy).__name__}.")
        return evaluate(EvaluateOptions.of(run_dir=policy, **options), env=env)


def export(run_dir: PathLike, out: PathLike, **options: Any) -> None:
    """Write a run's policy as one file that runs with JAX alone. `options` are the flags of `cta export`."""
    from cta.experiments.export import export

    with user_errors():
        export(ExportOptions.of(run_dir=run_dir, out=out, **options))


def results(*dirs: PathLike, agents: str | Names | None = None, env_names: str | Names | None = None) -> 'DataFrame':
    """One row for each run under `dirs`, with its score in percent and its settings. Pool only rows of one `label`."""
    from cta.report import frames

    return frames.results(_report_options(dirs, agents, env_names))


def curves(*dirs: PathLike, agents: str | Names | None = None, env_names: str | Names | None = None) -> 'DataFrame':
    """One row for each evaluation of each run under `dirs`, with its step, wall time and success in percent."""
    from cta.report import frames

    return frames.curves(_report_options(dirs, agents, env_names))


def figures(
    *dirs: PathLike,
    agents: str | Names | None = None,
    env_names: str | Names | None = None,
    ablation: str | None = None,
    figure_width: float | None = None,
) -> dict[str, 'Figure']:
    """The figures of `cta report`, by the names of their files. Nothing is written."""
    from cta.report.report import figures

    return figures(_report_options(dirs, agents, env_names, ablation=ablation, figure_width=figure_width))


def _report_options(
    dirs: Sequence[PathLike], agents: str | Names | None, env_names: str | Names | None, **options: Any
) -> ReportOptions:
    if not dirs or not all(isinstance(path, str | os.PathLike) for path in dirs):
        raise UserError("Name each folder that holds runs as an argument of its own, as in ('exp', 'old_runs').")
    given = ReportOptions.of(dirs=dirs[0], **options)
    return dataclasses.replace(given, dirs=list(map(Path, dirs)), agents=agents, env_names=env_names)


def __getattr__(name: str) -> Any:
    if name != 'Policy':
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    from cta.policy import Policy

    return Policy
