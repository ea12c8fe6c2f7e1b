"""Which tasks are evaluated: an environment's own, some of them, or those of a user's file."""

import collections
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from utils.errors import UserError


@dataclasses.dataclass(frozen=True)
class Task:
    number: int  # It counts from 1, and seeds the task's episodes.
    name: str
    options: dict[str, Any] | None  # These are passed to `reset`.


def check_names(names: Sequence[Any], where: str) -> None:
    for name, count in collections.Counter(names).items():
        if name is None or name == 'overall' or count > 1:
            raise UserError(
                f'{where} has {count} of its tasks with the task_name {name!r}. Each task is a column of the '
                "results, beside 'overall', so give each another name of its own."
            )


def own_tasks(names: Sequence[str]) -> tuple[Task, ...]:
    """An environment's tasks. One that names none has a single task, whose goal `reset` draws."""
    return tuple(Task(i, name, {'task_id': i}) for i, name in enumerate(names, 1)) or (Task(1, 'task1', None),)


def read_tasks(path: Path, as_task_info: bool) -> tuple[Task, ...]:
    """A JSON list of objects. `reset` gets each as OGBench's `task_info`, or else its keys but the name as options."""
    try:
        entries = json.loads(path.expanduser().read_bytes(), object_hook=_with_arrays, parse_constant=_not_finite)
    except OSError as error:
        raise UserError(f'Cannot read {path} ({error.strerror}). Check --task_file.') from None
    except ValueError as error:
        raise UserError(f'{path} is not valid JSON ({error}).') from None
    if not (isinstance(entries, list) and entries and all(isinstance(entry, dict) for entry in entries)):
        raise UserError(f'{path} must hold a list of tasks, as in [{{"task_name": "far", "goal_ij": [6, 6], ...}}].')
    names = [str(entry.pop('task_name', f'task{i}')) for i, entry in enumerate(entries, 1)]
    check_names(names, str(path))
    return tuple(
        Task(i, name, {'task_info': {'task_name': name, **entry}} if as_task_info else entry)
        for i, (name, entry) in enumerate(zip(names, entries, strict=True), 1)
    )


def _with_arrays(entry: dict[str, Any]) -> dict[str, Any]:
    """Lists of numbers become arrays, as in OGBench's tasks."""

    def numeric(x: Any) -> bool:
        return all(map(numeric, x)) if isinstance(x, list) else isinstance(x, int | float)

    return {key: np.array(x) if isinstance(x, list) and numeric(x) else x for key, x in entry.items()}


def _not_finite(text: str) -> None:
    raise ValueError(f'{text} is not a finite number')


def choose(tasks: Sequence[Task], wanted: str) -> tuple[Task, ...]:
    """The tasks whose names or numbers `wanted` lists, with commas between."""
    known = {str(task.number): task for task in tasks} | {task.name: task for task in tasks}
    words = [wanted] if wanted in known else [word.strip() for word in wanted.split(',')]
    for word in words:
        if word not in known:
            listed = ', '.join(f'{task.number} ({task.name})' for task in tasks)
            raise UserError(f'--tasks names {word!r}, but the tasks are {listed}.')
    return tuple({known[word].number: known[word] for word in words}.values())
