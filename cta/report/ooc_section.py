"""The out-of-combination study as sections of a report, from the `ooc-*.json` files in run folders."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cta.report import results
from cta.report.published import OOC
from cta.report.rows import code_differences, group, label_of, varying
from cta.report.section import NOTHING, Section, Table
from cta.report.statistics import mean_and_std
from utils.console import say

PATTERN = 'ooc-*.json'
COLUMNS = {  # By the data that was trained on, and the context that was asked for.
    ('cut', 'withheld'): 'withheld context',
    ('cut', 'seen'): 'seen context',
    ('uncut', 'withheld'): 'withheld, uncut data',
    ('uncut', 'seen'): 'seen, uncut data',
}


class _Study(NamedTuple):
    dataset: str
    about: str
    pairs: tuple[tuple[str, ...], ...]  # Name, task, context, events cut, events left.


class _Score(NamedTuple):
    study: _Study
    run: results.Result
    trained_on: str
    settings: Mapping[str, str]  # All that must be equal for two seeds to be pooled.
    percent: Mapping[str, np.ndarray]  # By context: (pairs, 2), direct and total.


def sections(roots: Sequence[Path]) -> list[Section]:
    """One for each study that has an evaluated run under `roots`."""
    return from_files(file for run in results.find(roots) for file in sorted(run.glob(PATTERN)))


def from_files(files: Iterable[Path]) -> list[Section]:
    scores = []
    for file in files:
        try:
            scores.append(_read(file))
        except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            say(results.text(f'Skipped {file}: it or its run is damaged ({type(error).__name__}: {error}).'))
    studies = group(scores, lambda score: score.study).items()
    return [_section('ooc' + f'_{number}' * (number > 1), *study) for number, study in enumerate(studies, 1)]


def _read(file: Path) -> _Score:
    record, run = json.loads(file.read_bytes()), results.read(file.parent)
    percent = {}
    for context in ('withheld', 'seen'):
        rates = (record['success'][context][pair['name']] for pair in record['study']['pairs'])
        percent[context] = 100 * np.array([[rate['direct'], rate['total']] for rate in rates], float)
    if not all(((x >= 0) & (x <= 100)).all() for x in percent.values()):
        raise ValueError('a success rate is out of range')
    evaluation = {key: results.text(value) for key, value in record['scoring'].items()}
    settings = {'updates': evaluation['updates'], 'eval_episodes': evaluation['eval_episodes']} | evaluation
    settings |= {key: run.conditions[key] for key in ('preset', 'precision', 'dual_steps', 'dual_gc_negative')}
    settings |= run.settings
    settings.setdefault('mujoco', run.conditions['mujoco'])
    return _Score(_study(record['study']), run, record['trained_on'], settings, percent)


def _study(record: dict[str, Any]) -> _Study:
    data, (total, kept) = record['data'], record['transitions']
    origin = {'file': "The user's own"}.get(data['origin'], data['origin'].title())
    about = (
        f'{origin} data: {data["episodes"]:,} episodes, fingerprint {data["fingerprint"]}. With a margin of '
        f'{record["margin"]}, the cut took {total - kept:,} of {total:,} transitions ({1 - kept / total:.1%}).'
    )
    keys = ('name', 'task', 'context', 'events_cut', 'events_elsewhere')
    pairs = tuple(tuple(results.text(pair[key]) for key in keys) for pair in record['pairs'])
    return _Study(results.text(record['env_name']), results.text(about), pairs)


def _rows(scores: Sequence[_Score]) -> dict[str, list[_Score]]:
    """By label: the agent, with what sets these runs apart from its others. A seed counts once."""
    rows, code = {}, code_differences([score.run for score in scores])
    for agent, family in group(scores, lambda score: score.run.agent).items():
        # Between two presets nearly every setting differs, so only the preset is named.
        presets = group(family, lambda score: score.settings['preset'])
        for preset, members in presets.items():
            keys = sorted(varying([score.settings for score in members]))
            for score in members:
                parts = [f'preset={preset}'] * (len(presets) > 1) + [f'{x}={score.settings.get(x)}' for x in keys]
                rows[label_of(agent, score.run.marks + code[score.run] + parts), score.trained_on, score.run.seed] = (
                    score
                )
    return {label: [rows[key] for key in keys] for label, keys in group(rows, lambda key: key[0]).items()}


def _cells(scores: Sequence[_Score], pairs: slice) -> list[str]:
    cells = []
    for data, context in COLUMNS:
        seeds = [score.percent[context][pairs].mean(0) for score in scores if score.trained_on == data]
        cells.append('{} ({})'.format(*map(mean_and_std, np.transpose(seeds))) if seeds else NOTHING)
    return cells


def _size(scores: Sequence[_Score]) -> list[str]:
    settings = scores[0].settings
    first = f' after {settings["dual_steps"]} dual' * (settings['dual_steps'] != 'None')
    cut, uncut = (sum(score.trained_on == data for score in scores) for data in ('cut', 'uncut'))
    seeds = f'{cut}' + f' ({uncut} uncut)' * (uncut not in (0, cut))
    return [f'{settings["preset"]}, {settings["updates"]}{first}', seeds, settings['eval_episodes']]


def _section(name: str, study: _Study, scores: Sequence[_Score]) -> Section:
    rows, published = _rows(scores), OOC.get(study.dataset, {})
    ours = [[label, *_cells(members, slice(None)), *_size(members)] for label, members in rows.items()]
    theirs = [[f'{agent}, published', cell, *[NOTHING] * 6] for agent, cell in published.items()]
    each = [
        [pair[0], label, *_cells(members, slice(i, i + 1))]
        for i, pair in enumerate(study.pairs)
        for label, members in rows.items()
    ]
    paragraphs = [
        'Each task was cut from the data in one context, and is then asked for in that context. Total success reaches '
        'the goal by any route. Direct success also does the task in the context that was asked for, and not only '
        'after changing it. The controls are the same tasks in contexts that the data still shows, and the same agent '
        'trained on uncut data. Each run is evaluated at its last step.',
        study.about,
    ]
    if published:
        paragraphs[1] += (
            " Published rows are the CTA paper's, on official data. Its cut, starts and test of directness are not "
            'public, and its pairs may differ, so the figures are not directly comparable.'
        )
    caption = 'Direct (total) success in percent: the mean over pairs, then mean ± standard deviation over seeds.'
    header = ['agent', *COLUMNS.values(), 'preset, updates', 'seeds', 'episodes per pair']
    counts = 'events cut', 'events left in other contexts'
    tables = [
        Table(caption, header, ours + theirs, range(len(ours), len(ours) + len(theirs))),
        Table('Direct (total) success on each pair.', ['pair', 'agent', *COLUMNS.values()], each),
        Table('The withheld pairs.', ['pair', 'task', 'context', *counts], study.pairs),
    ]
    return Section(name, f'Out of combination: {study.dataset}', paragraphs, tables)
