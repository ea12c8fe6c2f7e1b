"""Find run folders and read their results: this project's, and those that OGBench's trainer writes."""

import contextlib
import csv
import dataclasses
import io
import itertools
import json
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cta.options import REPLACE_INTERVAL
from utils.data.catalog import DATASETS
from utils.runs.folder import FORMAT, eval_mujoco

OVERALL = 'overall'
UNSET = str(None)
Values = dict[str, float]
FOREIGN = 'ogbench'  # The `trainer` of a folder that this project did not write.
WHOLE_GOALS = 'state'  # The `goals` of a run whose goals are whole observations.
STATE_STEPS, PIXEL_STEPS = (800_000, 900_000, 1_000_000), (300_000, 400_000, 500_000)  # Behind published scores.
FLAGS = (  # Those that can change a run's score.
    *('dataset_episodes', 'dataset_shards', 'dataset_replace_interval'),
    *('train_steps', 'dual_steps', 'dual_gc_negative', 'dual_from', 'restore_path', 'restore_epoch'),
    *('eval_interval', 'eval_episodes', 'eval_tasks', 'eval_temperature', 'eval_gaussian', 'run_group'),
)


def text(value: Any) -> str:
    """A setting as one printable line, which is the same for equal values."""
    if isinstance(value, list | tuple):
        return ','.join(map(text, value))
    plain = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return plain if plain.isprintable() else ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in plain)


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    folder: Path
    agent: str
    dataset: str
    seed: int
    conditions: Mapping[str, str]  # What any two runs can be compared by: data, simulator, length and evaluation.
    settings: Mapping[str, str]  # The agent's own.
    values: Mapping[str, Any]  # Both, in their own types. A setting's key is `agent.KEY`.
    defaults: Mapping[str, str]  # What both would have been with no flag given, where the folder says so.
    code: Mapping[str, str]  # Hashes of the code that defines the run. Unedited built-in code has no entry.
    fingerprint: str
    parameters: int | None
    device: str | None
    train_steps: int
    last_due: int  # The step of the last evaluation that the run is to make.
    success: Mapping[int, Mapping[str, float]]  # Percent, by step and then by task.
    seconds: Mapping[int, float]  # Wall time, by step.
    inherited_seconds: float | None  # Spent on the weights that it started from. None where that is not recorded.

    @property
    def marks(self) -> list[str]:
        """What every label of this run must say, whatever the other runs are and whatever the user names it."""
        return [f'goals={self.conditions["goals"]}'] * (self.conditions['goals'] != WHOLE_GOALS)

    @property
    def evaluated(self) -> bool:
        return self.conditions['eval_episodes'] != '0'

    @property
    def finished(self) -> bool:
        return self.last_due in self.success

    @property
    def reached(self) -> int:
        return max([0, *self.success, *self.seconds])

    @property
    def score_steps(self) -> tuple[int, ...]:
        """The steps of the last three evaluations, or of the published three if the run has their length.

        Where the three would reach back before 60% of training, it is the last alone. It is never the best.
        """
        published = PIXEL_STEPS if self.dataset in DATASETS and DATASETS[self.dataset].pixels else STATE_STEPS
        if self.train_steps == published[-1] and self.success.keys() >= set(published):
            return published
        last = tuple(sorted(self.success)[-3:])
        return last if len(last) == 3 and 5 * last[0] >= 3 * last[-1] else last[-1:]

    def seconds_at(self, step: int) -> float:
        """Wall time up to a step, with that of the weights that it started from. NaN past the end of `train.csv`."""
        steps, times = np.transpose(sorted({0: 0.0, **self.seconds}.items()))
        return (self.inherited_seconds or 0) + float(np.interp(step, steps, times, right=np.nan))

    def score(self, task: str = OVERALL) -> float:
        # Rounded, so that equal scores tie in whichever order they were summed.
        return round(float(np.mean([self.success[step].get(task, np.nan) for step in self.score_steps])), 9)


def find(roots: Sequence[Path]) -> Iterator[Path]:
    """Each run folder once, however many of `roots` or links lead to it."""
    seen = set()
    for root in roots:
        for name, folders, files in os.walk(root, followlinks=True):
            folder = Path(name)
            new, is_run = folder.resolve() not in seen, not {'flags.json', 'eval.csv', 'train.csv'}.isdisjoint(files)
            seen.add(folder.resolve())
            folders[:] = sorted(set(folders) - {'checkpoints'} if is_run else folders) if new else []
            if new and is_run:
                yield folder


def read_all(roots: Sequence[Path]) -> tuple[list[Result], dict[Path, str]]:
    """The runs that could be read, and why each of the others could not."""
    results, damaged = [], {}
    for folder in find(roots):
        try:
            results.append(read(folder))
        except OSError as error:
            damaged[folder] = f'cannot read {Path(error.filename or folder).name}: {error.strerror}'
        except ValueError as error:
            damaged[folder] = text(error)
    return results, damaged


def read(folder: Path) -> Result:
    """Raises `ValueError` with the name of the file that is damaged."""
    name = 'flags.json'
    try:
        flags = json.loads((folder / name).read_bytes())
        facts = _facts(flags)
        name = 'eval.csv'
        success = _log(folder / name, r'evaluation/(.+)_success', 1, _overall_is_the_mean)
        # A run may be resumed under another MuJoCo version. Only the evaluations under its latest version count.
        mujoco = eval_mujoco(flags, max(success, default=0))
        facts['conditions']['mujoco'], facts['values']['mujoco'] = text(mujoco), mujoco
        counted = [step for step in success if eval_mujoco(flags, step) == mujoco]
        percent = {step: {task: 100 * x for task, x in success[step].items()} for step in counted}
        if not all(OVERALL in tasks for tasks in percent.values()):
            raise KeyError(f'evaluation/{OVERALL}_success')
        name = 'train.csv'
        times = _log(folder / name, r'time/total_(time)', 1e300, lambda now, last: now['time'] >= last.get('time', 0))
    except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError, csv.Error) as error:
        cause = f'it has no {error}' if isinstance(error, KeyError) else error
        raise ValueError(f'{name} is damaged ({cause})') from None
    seconds = {step: row['time'] for step, row in times.items() if row}
    return Result(folder, **facts, success=percent, seconds=seconds)


def _facts(flags: dict[str, Any]) -> dict[str, Any]:
    ours, settings, data = 'format_version' in flags, dict(flags['agent']), flags.get('data', {})
    if ours and flags['format_version'] > FORMAT:
        raise ValueError(f'its format, {flags["format_version"]}, is newer than this release reads: upgrade')
    dataset = text(flags['env_name'] or flags['dataset'])
    conditions = {
        'goals': _goals(flags),
        'trainer': 'cta' if ours else FOREIGN,
        'preset': flags.get('preset', 'paper'),
        'precision': flags.get('precision', 'float32'),
        'freeze_dual': flags.get('freeze_dual', False),
        'data': data.get('origin', 'official'),
        'mujoco': eval_mujoco(flags, 0),
    } | {key: flags.get(key) for key in FLAGS}
    for key in ('dual_from', 'restore_path'):  # Each seed may start from its own seed of one parent.
        conditions[key] = conditions[key] and re.sub(r'/sd\d+[^/]*/?$', '', str(conditions[key]))
    conditions['dataset_replace_interval'] = conditions['dataset_replace_interval'] or REPLACE_INTERVAL
    inherits = any(conditions[key] for key in ('dual_steps', 'dual_from', 'restore_path'))
    inherited = flags.get('inherited_seconds') if inherits else 0
    steps = int(flags['train_steps'])
    return {
        'agent': text(settings.pop('agent_name')),
        'dataset': dataset if ours else dataset.replace('-oraclerep-', '-'),
        'seed': int(flags['seed']),
        'conditions': _texts(conditions),
        'settings': _texts(settings | {'agent_file': flags.get('agent_file')}),
        'values': conditions | {f'agent.{key}': _hashable(x) for key, x in settings.items()},
        'inherited_seconds': None if inherited is None else float(inherited),
        'defaults': _texts(flags.get('defaults', {})),
        'code': _texts(flags.get('code') or {}),
        'fingerprint': text(data.get('fingerprint', '')),
        'parameters': int(flags['parameters']) if 'parameters' in flags else None,
        'device': text(flags['device']) if 'device' in flags else None,
        'train_steps': steps,
        # OGBench's trainer evaluates step 1 and the multiples of the interval, which need not include the last step.
        'last_due': steps if ours else max(steps - steps % int(flags['eval_interval']), 1),
    }


def _goals(flags: dict[str, Any]) -> str:
    """What the agent was given as its goal. A part of the state tells it what matters, which makes the task easier."""
    if flags.get('oracle_goals') or '-oraclerep-' in (flags['env_name'] or ''):
        return 'oracle'
    if (columns := flags.get('spec', {}).get('goal_columns')) is None:
        return WHOLE_GOALS
    return f'columns {text(columns)}' if flags.get('goal_columns') else 'achieved_goal'


def _hashable(value: Any) -> Any:
    return (
        tuple(map(_hashable, value)) if isinstance(value, list) else text(value) if isinstance(value, dict) else value
    )


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {text(key): text(value) for key, value in values.items()}


def _overall_is_the_mean(success: Values, _: Values) -> bool:
    tasks = [x for task, x in success.items() if task != OVERALL] or [success[OVERALL]]
    return math.isclose(success[OVERALL], np.mean(tasks), abs_tol=1e-6)


def _log(path: Path, pattern: str, limit: float, is_whole: Callable[[Values, Values], bool]) -> dict[int, Values]:
    """The columns that match `pattern`, by step. Their values must be from 0 to `limit`.

    A last row with no line end was either saved by a spreadsheet or cut off, perhaps within a number. It counts only
    if `is_whole` holds for its values and those of the row before.
    """
    content = path.read_text('utf-8-sig') if path.exists() else ''
    reader = csv.reader(io.StringIO(content))
    if not (lines := [(reader.line_num, row) for row in reader if ''.join(row).strip()]):
        return {}
    (_, header), *rows = lines
    if 'step' not in header:
        raise KeyError('step')
    found = [(text(match[1]), i) for i, name in enumerate(header) if (match := re.fullmatch(pattern, name))]
    # Tasks with one name are numbered. Trainers write the overall success last, so that column keeps its name.
    columns = {name: i for name, i in found if name == OVERALL}
    for name, i in found:
        numbered = (name + f' ({n})' * (n > 1) for n in itertools.count(1))
        columns[next(x for x in numbered if columns.get(x, i) == i)] = i
    log, line_ends = dict[int, Values](), content.count('\n')
    for number, row in rows:
        ended, last = number <= line_ends, next(reversed(log), 0)
        with contextlib.nullcontext() if ended else contextlib.suppress(ValueError, KeyError):
            if len(row) != len(header):
                raise ValueError(f'line {number} has {len(row)} cells, not {len(header)}')
            step = int(float(row[header.index('step')]))
            values = {name: float(row[i]) for name, i in columns.items() if row[i]}
            if not all(0 <= x <= limit for x in values.values()):
                raise ValueError(f'line {number} has a number out of range')
            if ended or (step > last and is_whole(values, log.get(last, {}))):
                log[step] = values
    return log
