"""From a sweep's flags to its runs, each with checked flags and the command that trains it."""

import csv
import dataclasses
import itertools
import re
from collections.abc import Sequence
from typing import Any

from ml_collections import ConfigDict

import agents
from commands import sweep, train
from commands.parts.flags import parse
from commands.parts.plan import Plan, resolve
from commands.parts.record import SCORING
from utils.data import catalog
from utils.errors import UserError, unknown
from utils.runs.checkpoints import Checkpoints
from utils.runs.folder import read_flags

MAX_CELLS = 10_000


@dataclasses.dataclass(frozen=True)
class Cell:
    """One agent, dataset and choice of settings."""

    plan: Plan
    flags: Sequence[str]  # All but the seeds.

    def arguments(self, seeds: Sequence[int]) -> list[str]:
        return [*self.flags, f'--seeds={",".join(map(str, seeds))}']

    def finished(self, seed: int) -> bool:
        """Whether the last step is saved, and scored as asked. It only reads, so the run may be live."""
        folder, schedule = self.plan.folder(seed), self.plan.schedule
        if Checkpoints(folder).steps()[-1:] != [schedule.steps]:
            return False
        if not schedule.scored:
            return True
        try:
            stored = read_flags(folder)
            rows = list(csv.DictReader((folder / 'eval.csv').read_text('utf-8-sig', errors='replace').splitlines()))
        except (UserError, OSError, csv.Error):
            return False
        scored = any(row.get('step') == str(schedule.steps) and all(row.values()) for row in rows)
        return scored and all(stored.get(key) == getattr(self.plan.flags, key) for key in SCORING)

    def unfinished(self, size: int) -> list[list[int]]:
        """The seeds that are left, in groups of at most `size`."""
        seeds = [seed for seed in self.plan.seeds if not self.finished(seed)]
        return [seeds[start : start + size] for start in range(0, len(seeds), size)]


def names(flag: str, text: str, table1: Sequence[str]) -> list[str]:
    words = [word.strip() for word in text.split(',') if word.strip()]
    if not words:
        raise UserError(f'--{flag} names nothing.')
    return [name for word in words for name in (table1 if word.lower() == 'table1' else [word])]


def choices(defaults: ConfigDict, key: str, text: str) -> list[str]:
    """The values in `1e-3,3e-4` or in `(64,64),(128,128)`. For layer sizes, `64,64` is one value."""
    if defaults.get_type(key) is not tuple:
        return text.strip('[]').split(',')
    groups = re.findall(r'[(\[][^()\[\]]*[)\]]', text)
    return groups if groups and not re.sub(r'[(\[][^()\[\]]*[)\]]', '', text).strip('()[], ') else [text]


def share_out(listed: str, flags: train.SharedFlags) -> dict[str, dict[str, Any]]:
    """For each agent listed, the `settings` and `dual_steps` that it can take. What none can take is refused."""
    keys = {name: set(agents.find(name).module.get_config()) for name in names('agents', listed, agents.TABLE1)}
    known = set().union(*keys.values())
    for key in flags.settings.keys() - known:
        raise unknown('setting', f'--agent.{key}', (f'--agent.{valid}' for valid in known))
    if flags.dual_steps and 'dual_dim' not in known:
        raise UserError('--dual_steps has no effect: these agents have no dual representation.')
    return {
        name: {
            'settings': {key: value for key, value in flags.settings.items() if key in own},
            'dual_steps': flags.dual_steps if 'dual_dim' in own else None,
        }
        for name, own in keys.items()
    }


def cross(flags: sweep.Flags) -> list[Cell]:
    if flags.env_name and flags.env_names:
        raise UserError('Give --env_names or --env_name, not both.')
    listed = flags.env_names or flags.env_name
    datasets = [[f'--env_name={name}' for name in names('env_names', listed, catalog.TABLE1)]] if listed else []
    shared = [
        f'--{field.name}={getattr(flags, field.name)}'
        for field in dataclasses.fields(train.SharedFlags)
        if field.name not in ('settings', 'env_name', 'seeds', 'dual_steps', 'dry_run')
        and getattr(flags, field.name) != field.default
    ]
    cells: dict[Any, Cell] = {}
    for name, own in share_out(flags.agents, flags).items():
        config = agents.find(name).module.get_config()
        stages = [] if own['dual_steps'] is None else [f'--dual_steps={own["dual_steps"]}']
        settings = [
            [f'--agent.{key}={value.strip()}' for value in choices(config, key, text)]
            for key, text in own['settings'].items()
        ]
        for count, chosen in enumerate(itertools.product(*datasets, *settings), len(cells)):
            if count == MAX_CELLS:
                raise UserError(f'A sweep takes up to {MAX_CELLS:,} combinations of agent, dataset and settings.')
            arguments = [f'--agent={name}', *chosen, *stages, *shared]
            plan = resolve(parse(train.Flags, [*arguments, f'--seeds={flags.seeds or 0}']))
            cells.setdefault(plan.folder(0), Cell(plan, arguments))
    return list(cells.values())
