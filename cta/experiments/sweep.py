"""A sweep: cross agents, datasets and settings, and train the runs that are not finished."""

import csv
import dataclasses
import functools
import itertools
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ml_collections import ConfigDict

import agents
from agents.parts.authors import unknown_setting
from cta.experiments import jobs
from cta.experiments.experiment import Experiment
from cta.experiments.record import EVALUATION, check_fingerprint
from cta.experiments.resolve import resolve
from cta.options import SweepOptions, TrainOptions
from utils.console import say, table
from utils.data import catalog
from utils.errors import UserError
from utils.runs.checkpoints import Checkpoints
from utils.runs.folder import read_flags

MAX_CELLS = 10_000
SLURM_ONLY = ('slurm_minutes', 'slurm_gpus', 'slurm_cpus', 'slurm_memory_gb', 'slurm_account')


class Cell(NamedTuple):
    """One agent, dataset and choice of settings, with some seeds."""

    options: TrainOptions
    experiment: Experiment


def sweep(options: SweepOptions, describe: Callable[[TrainOptions], str]) -> None:
    """`describe` gives the first line of a job's log."""
    cells = cross(options)
    todo, launch = unfinished(cells, options.seeds_per_job), jobs.launcher(options)
    total = sum(len(cell.experiment.folders) for cell in cells)
    left = sum(not finished(experiment, seed) for _, experiment in todo for seed in experiment.folders)
    say(f'{total} runs: {total - left} finished already, {left} to do in {len(todo)} jobs.')
    for source, workers in {cell.experiment.source: cell.experiment.workers for cell in todo}.items():
        source.prepare(workers)
    results = launch([jobs.Job(cell.options, describe(cell.options)) for cell in todo]) if todo else []
    ends = {folder: end for cell, end in zip(todo, results, strict=True) for folder in cell.experiment.folders.values()}

    rows, causes = [['state', 'run', 'log']], []
    for _, experiment in cells:
        for seed, folder in experiment.folders.items():
            end, done = ends.get(folder), finished(experiment, seed)
            rows.append(['finished' if done else 'FAILED', str(folder), str(end.log) if end else ''])
            if not done:
                causes.append(end.failure if end and end.failure else 'A job was stopped. See its log.')
    print(table(rows))
    if causes:
        summary = f'{len(causes)} of {total} runs failed. The same command tries them again.'
        raise UserError('\n'.join([summary, *dict.fromkeys(causes)]))
    print(f'All {total} runs finished. Next: cta report {shlex.quote(str(options.save_dir / options.run_group))}')


def finished(experiment: Experiment, seed: int) -> bool:
    """Whether the last step is saved, and evaluated as asked. It only reads, so the run may be live."""
    folder, schedule = experiment.folders[seed], experiment.schedule
    if Checkpoints(folder).steps()[-1:] != [schedule.steps]:
        return False
    if not schedule.evaluated:
        return True
    try:
        stored = read_flags(folder)
        rows = list(csv.DictReader((folder / 'eval.csv').read_text('utf-8-sig', errors='replace').splitlines()))
    except (UserError, OSError, csv.Error):
        return False
    evaluated = any(row.get('step') == str(schedule.steps) and all(row.values()) for row in rows)
    return evaluated and all(stored.get(key) == experiment.record[key] for key in EVALUATION)


def unfinished(cells: Sequence[Cell], size: int) -> list[Cell]:
    """The runs that are left, as jobs of at most `size` seeds. It refuses runs whose dataset file has changed."""
    load = functools.cache(lambda source, discrete: source.load(discrete, 1).train.fingerprint)
    for _, experiment in cells:
        source, started = experiment.source, [x for x in experiment.folders.values() if Checkpoints(x).steps()]
        if started and source.dataset not in ('official', 'generated') and Path(source.dataset).exists():
            for folder in started:
                check_fingerprint(folder, source.dataset, load(source, experiment.config['discrete']))
    return [
        Cell(
            dataclasses.replace(options, seeds=','.join(map(str, seeds))),
            dataclasses.replace(experiment, folders={seed: experiment.folders[seed] for seed in seeds}),
        )
        for options, experiment in cells
        for seeds in itertools.batched(experiment.folders, size)
        # A job keeps its finished seeds, because a program for fewer seeds would round differently.
        if not all(finished(experiment, seed) for seed in seeds)
    ]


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


def per_agent(listed: str, options: TrainOptions) -> list[TrainOptions]:
    """For each agent listed, the options with the settings and the first stage that it can take."""
    entries = {agents.find(name): name for name in names('agents', listed, agents.TABLE1)}
    keys = {entry: set(entry.module.get_config()) for entry in entries}
    known = set().union(*keys.values())
    for key in options.settings.keys() - known:
        raise unknown_setting(key, known)
    if not any(entry.kind.has_dual for entry in entries):
        for flag, given in (
            ('dual_steps', options.dual_steps),
            ('dual_gc_negative', options.dual_gc_negative is not None),
        ):
            if given:
                raise UserError(f'--{flag} has no effect: these agents have no dual representation.')
    return [
        dataclasses.replace(
            options,
            agent=name,
            settings={key: value for key, value in options.settings.items() if key in keys[entry]},
            dual_steps=options.dual_steps if entry.kind.has_dual else None,
            dual_gc_negative=options.dual_gc_negative if entry.kind.has_dual else None,
        )
        for entry, name in entries.items()
    ]


def cross(options: SweepOptions) -> list[Cell]:
    for name in SLURM_ONLY:
        if not options.slurm_partition and getattr(options, name) != getattr(SweepOptions, name):
            raise UserError(f'--{name} has no effect without --slurm_partition.')
    if options.env_name and options.env_names:
        raise UserError('Give --env_names or --env_name, not both.')
    listed = options.env_names or options.env_name
    datasets: Sequence[str | None] = names('env_names', listed, catalog.TABLE1) if listed else [None]
    cells: dict[object, Cell] = {}
    for agent in per_agent(options.agents, options.to(TrainOptions, dry_run=False)):
        config = agents.find(agent.agent).module.get_config()
        values = [[value.strip() for value in choices(config, key, text)] for key, text in agent.settings.items()]
        for count, (env_name, *chosen) in enumerate(itertools.product(datasets, *values), len(cells)):
            if count == MAX_CELLS:
                raise UserError(f'A sweep takes up to {MAX_CELLS:,} combinations of agent, dataset and settings.')
            cell = dataclasses.replace(
                agent, env_name=env_name, settings=dict(zip(agent.settings, chosen, strict=True))
            )
            experiment = resolve(cell)
            cells.setdefault(tuple(experiment.folders.values()), Cell(cell, experiment))
    return list(cells.values())
