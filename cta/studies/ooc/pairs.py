"""The (task, context) pairs that a study withholds, and the TOML file that names them."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cta.studies.events import Events
from cta.studies.layouts import OFF_ON, Layout
from utils.errors import UserError, unknown

DEFAULTS = Path(__file__).with_name('defaults')  # One file for each environment that has default pairs.
EXAMPLE = 'Each pair is a [[pair]] line, then task = "...", then context = { OBJECT = "STATE", ... }.'


class Pair(NamedTuple):
    name: str
    task: int
    context: dict[int, int]  # The states of the objects that it names; any other may be in either state.


class Study(NamedTuple):
    layout: Layout
    pairs: tuple[Pair, ...]
    margin: int  # Steps that are cut on each side of a withheld event.

    def withheld(self, events: Events) -> np.ndarray:
        return np.any([events.match(pair.task, pair.context) for pair in self.pairs], axis=0)

    def record(self) -> dict[str, Any]:
        tasks, describe = self.layout.tasks, self.layout.describe
        pairs = [{'name': x.name, 'task': tasks[x.task].name, 'context': describe(x.context)} for x in self.pairs]
        return {'margin': self.margin, 'pairs': pairs}


def read_study(path: Path, layout: Layout) -> Study:
    try:
        table = _keyed(tomllib.loads(path.read_text('utf-8-sig')), 'key', ('pair', 'margin'))
        entries, margin = table.get('pair'), table.get('margin', layout.margin)
        if not entries or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise UserError(f'It lists no pairs. {EXAMPLE}')
        if type(margin) is not int or not 0 <= margin <= 10**6:
            raise UserError(f'margin must be a whole number of steps from 0 to 1,000,000, not {margin!r}.')
        pairs: list[Pair] = []
        for number, entry in enumerate(entries, 1):
            try:
                pairs.append(_pair(layout, entry, pairs))
            except UserError as error:
                raise UserError(f'Pair {number}: {error}') from None
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text, as TOML must be. Save it again as UTF-8.') from None
    except tomllib.TOMLDecodeError as error:
        hint = f'{EXAMPLE} Quotes must be straight, and spaces plain.'
        raise UserError(f'{path} is not valid TOML: {error}. {hint}') from None
    except UserError as error:
        raise UserError(f'{path}: {error}') from None
    return Study(layout, tuple(pairs), margin)


def _pair(layout: Layout, entry: dict[str, Any], earlier: Sequence[Pair]) -> Pair:
    entry = _keyed(entry, 'key', ('task', 'context', 'name'))
    if not isinstance(entry.get('task'), str) or not isinstance(entry.get('context'), dict):
        raise UserError(f'It needs a task and a context. {EXAMPLE}')
    tasks, objects = [task.name for task in layout.tasks], list(layout.objects)
    number = tasks.index(_choose('task', entry['task'], tasks))
    task, context = layout.tasks[number], {}
    for name, value in _keyed(entry['context'], 'object', objects).items():
        states = layout.objects[name]
        if states == OFF_ON and str(value).lower() in ('0', '1', 'false', 'true'):
            value = OFF_ON[str(value).lower() in ('1', 'true')]
        context[objects.index(name)] = states.index(_choose(f'state of {name}', str(value), states))
    context = dict(sorted(context.items()))
    if clash := {i: state for i, state in task.needs.items() if context.get(i, state) != state}:
        raise UserError(
            f'{task.name!r} is impossible with {layout.describe({i: context[i] for i in clash})}: '
            f'it needs {layout.describe(clash)}.'
        )
    if context.keys() <= task.needs.keys():
        raise UserError(f'This would withhold {task.name!r} in every context. Name the state of another object.')
    name = unicodedata.normalize('NFC', ' '.join(str(entry.get('name', '')).split()))
    pair = Pair(name or f'{task.name} ({layout.describe(context)})', number, context)
    for other_number, other in enumerate(earlier, 1):
        if other.name == pair.name or (other.task, task.needs | other.context) == (number, task.needs | context):
            raise UserError(f'It repeats pair {other_number}, {other.name!r}. Remove or change one of them.')
    return pair


def _plain(text: str) -> str:
    return ' '.join(word for word in re.split(r'[\s_-]+', text.casefold()) if word not in ('', 'the'))


def _choose(kind: str, text: str, valid: Iterable[str]) -> str:
    """The valid name that `text` spells, whatever its case, spacing and articles."""
    names = {_plain(name): name for name in valid}
    if _plain(text) not in names:
        raise UserError(f'{unknown(kind, text, names.values())} The choices: {", ".join(names.values())}.')
    return names[_plain(text)]


def _keyed(table: dict[str, Any], kind: str, valid: Sequence[str]) -> dict[str, Any]:
    keyed = {}
    for text, value in table.items():
        if (key := _choose(kind, text, valid)) in keyed:
            raise UserError(f'The {kind} {key!r} is spelt in two ways. Keep to one.')
        keyed[key] = value
    return keyed
