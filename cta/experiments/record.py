"""What `flags.json` says of a run, and what a restart may change in it."""

import dataclasses
import datetime
import importlib.metadata
import os
import tomllib
from pathlib import Path
from typing import Any

import jax

import agents
from cta.experiments.experiment import Experiment
from cta.experiments.source import Data
from utils.console import say
from utils.errors import UserError
from utils.files import atomic_write
from utils.runs.checkpoints import Checkpoints
from utils.runs.folder import eval_mujoco, read_flags, write_flags
from utils.runs.logs import CsvLog
from utils.training.learner import Learner
from utils.training.state import State

EVALUATION = ('eval_episodes', 'eval_tasks', 'eval_temperature', 'eval_gaussian')
ELSEWHERE = 'or choose another --run_group.'


def versions() -> dict[str, str]:
    project = agents.FOLDER.parent / 'pyproject.toml'
    ours = (
        tomllib.loads(project.read_text())['project']['version']
        if project.exists()
        else importlib.metadata.version('cta')
    )
    return {'cta': ours} | {
        name: importlib.metadata.version(name) for name in ('jax', 'ogbench', 'mujoco', 'dm_control')
    }


def describe(
    experiment: Experiment, learner: Learner, data: Data, state: State, inherited: str | None
) -> dict[str, Any]:
    return experiment.record | {
        'seed': int(state.seed),
        'data': data.record(),
        'inherited': inherited,
        'shared_episodes_until': 0,
        'spec': dataclasses.asdict(learner.agent.spec),
        'parameters': sum(x.size for x in state.params.values()),
        'versions': versions(),
        'device': jax.devices()[0].device_kind,
        'created': datetime.datetime.now(datetime.UTC).isoformat(timespec='seconds'),
    }


def evaluation_seed(flags: dict[str, Any], seed: int, step: int) -> tuple[int, int]:
    """Each checkpoint is evaluated on episodes of its own. Format 1 evaluated all on those that step 0 stands for."""
    return seed, step if step > flags.get('shared_episodes_until', step) else 0


def check_same_data(folder: Path, data: Data) -> None:
    if Checkpoints(folder).steps():
        check_fingerprint(folder, data.train.name, data.train.fingerprint)


def check_fingerprint(folder: Path, name: str, fingerprint: str) -> None:
    if read_flags(folder)['data']['fingerprint'] != fingerprint:
        raise UserError(f'{name} has changed since {folder} was started. Put the old data back, {ELSEWHERE}')


def reconcile(folder: Path, flags: dict[str, Any], step: int) -> dict[str, Any]:
    """Write `flags.json` for a run that is at `step`, unless that would mix two experiments in one folder."""
    if Checkpoints(folder).steps():
        old = read_flags(folder)
        if flags['inherited'] not in (None, old['inherited']):
            raise UserError(f'The run that {folder} took its weights from has changed since. Put it back, {ELSEWHERE}')
        if step > flags['train_steps']:
            raise UserError(
                f'{folder} is at step {step:,}, past --train_steps={flags["train_steps"]}. Raise that, {ELSEWHERE}'
            )
        flags = flags | {key: old.get(key) for key in ('inherited', 'inherited_seconds', 'mixed_rewards', 'created')}
        evaluated = [int(row['step']) for row in CsvLog(folder / 'eval.csv', step).rows]
        flags['shared_episodes_until'] = old.get('shared_episodes_until', max(evaluated, default=0))
        flags['eval_mujoco'] = {str(at): eval_mujoco(old, at) for at in evaluated}
        if step == flags['train_steps']:
            flags |= {key: old[key] for key in ('versions', 'device')}
        if not flags['eval_episodes']:
            flags |= {key: old[key] for key in EVALUATION}
        elif (folder / 'eval.csv').exists() and any(old[key] != flags[key] for key in EVALUATION):
            aside = folder / f'eval-{len(list(folder.glob("eval-*.csv"))) + 1}-of-{old["eval_episodes"]}-episodes.csv'
            (folder / 'eval.csv').rename(aside)
            flags |= {'eval_mujoco': {}, 'shared_episodes_until': 0}
            say(f'The evaluation flags have changed, so earlier results were moved to {aside}')
    _copy_code(folder / 'code', list(map(Path, flags['code_files'])))
    write_flags(folder, flags)
    return flags


def _copy_code(folder: Path, files: list[Path]) -> None:
    """Keep the user's code as it was when the run began, laid out as it was."""
    for file in files:
        copy = folder / file.relative_to(os.path.commonpath([file.parent for file in files]))
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(copy) as stream:
                stream.write(file.read_bytes())
