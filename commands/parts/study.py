"""Carry out an out-of-combination study: cut the data, train each agent with and without the cut, and score both."""

import contextlib
import dataclasses
import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from commands import ooc, train
from commands.parts.execute import execute
from commands.parts.grid import share_out
from commands.parts.plan import Plan, resolve, scoring_of
from commands.parts.published_ooc import PUBLISHED
from commands.parts.saved import Saved
from utils.analysis import ooc_section
from utils.console import say, table
from utils.data.fit import fit
from utils.data.npz import provenance, validation_path
from utils.data.source import Data, Source
from utils.errors import UserError
from utils.files import sole_maker, write_text
from utils.rollout.scoring import Scorer
from utils.study.cut import cut, write
from utils.study.events import detect
from utils.study.pairs import Study
from utils.study.trials import Contexts, draw_trials, find_contexts, tally


def plan_agents(flags: ooc.Flags) -> list[Plan]:
    """Each agent's run on the whole data."""
    shares = share_out(flags.agents, flags)
    shared = {field.name: getattr(flags, field.name) for field in dataclasses.fields(train.SharedFlags)}

    def plan(name: str, episodes: int | None) -> Plan:
        own: dict[str, Any] = shares[name] | {'dataset_episodes': episodes}
        return resolve(train.Flags(**shared | own, agent=name, seed=flags.seed))

    # All agents get the same data, also where their presets would ask for different amounts.
    episodes = max(plan(name, flags.dataset_episodes).flags.dataset_episodes or 0 for name in shares)
    plans = (plan(name, episodes or None) for name in shares)
    return list({plan.folder(0): plan for plan in plans}.values())


def conduct(study: Study, plans: Sequence[Plan], uncut: bool) -> None:
    first = plans[0]
    assert first.flags.env_name
    with contextlib.closing(Scorer(first.flags.env_name, first.workers)) as scorer:
        data = _source(study, first).load(False, first.workers)
        fit(data.train, data.validation, scorer.spaces)
        path, contexts, record = _prepare(study, first, data)
        arms = [('cut', _changed(plan, dataset=str(path), dataset_episodes=None)) for plan in plans]
        files = []
        for arm, plan in arms + [('uncut', plan) for plan in plans] * uncut:
            # The five usual tasks are no part of the study. `train` scores an uncut run on them without retraining.
            for folder in execute(_changed(plan, eval_episodes=0), data if arm == 'uncut' else None, wait=True):
                files.append(folder / f'{path.parent.name}.json')
                _score(study, contexts, scorer, plan, files[-1], {'study': record, 'trained_on': arm})
    (section,) = ooc_section.from_files(files, PUBLISHED)
    main = section.tables[0]
    print(f'\n{section.paragraphs[-1]}\n{main.caption}\n{table([main.header, *main.rows])}')
    print(f'Each pair on its own: cta report {first.flags.save_dir}')


def _source(study: Study, plan: Plan) -> Source:
    """A study that has started goes on with the generated file that it was cut from, whichever MuJoCo made it."""
    for path in sorted(plan.folder(0).parents[1].glob('ooc-*/cut.npz')):
        record = provenance(path).get('ooc', {})
        made = record.get('data', {}).get('provenance', {})
        if made.get('episodes') == plan.flags.dataset_episodes and record.get('margin') == study.margin:
            return dataclasses.replace(plan.source, mujoco=made.get('mujoco'))
    return plan.source


def _changed(plan: Plan, **flags: Any) -> Plan:
    return dataclasses.replace(plan, flags=dataclasses.replace(plan.flags, **flags))


def _prepare(study: Study, plan: Plan, data: Data) -> tuple[Path, Contexts, dict[str, Any]]:
    """Write the cut data, and say how much is gone. Gives its file, where to ask for each task, and a record."""
    whole, left = data.train, cut(study, data.train)
    if left is None:
        raise UserError(f'The cut leaves nothing of {whole.name}. Lower the margin, which is {study.margin}.')
    before, after = (detect(study.layout, x.observations, x.last_rows) for x in (whole, left))
    contexts = find_contexts(study, before, after)
    record: dict[str, Any] = study.record() | {
        'env_name': plan.flags.env_name,
        'data': data.record(),
        'transitions': [int(x.starts_transition.sum()) for x in (whole, left)],
    }
    rows = [['withheld pair', 'events before', 'after', 'same task in other contexts, after']]
    for pair, entry in zip(study.pairs, record['pairs'], strict=True):
        found, missed = (int(events.match(pair.task, pair.context).sum()) for events in (before, after))
        entry |= {'events_cut': found, 'events_elsewhere': int((after.tasks == pair.task).sum())}
        rows.append([pair.name, *(f'{x:,}' for x in (found, missed, entry['events_elsewhere']))])
    total, kept = record['transitions']
    print(
        f'{table(rows)}\nCut {total - kept:,} of {total:,} transitions ({1 - kept / total:.1%}). '
        f'{len(whole.last_rows):,} episodes became {len(left.last_rows):,}.',
        flush=True,
    )
    path = (plan.folder(0).parents[1] / f'ooc-{left.fingerprint[:8]}' / 'cut.npz').resolve()
    with sole_maker(path):
        if not path.exists():
            if validation := data.validation and cut(study, data.validation):
                write(validation, validation_path(path), {'ooc': record})
            write(left, path, {'ooc': record})
    return path, contexts, record


def _score(study: Study, contexts: Contexts, scorer: Scorer, plan: Plan, file: Path, about: dict[str, Any]) -> None:
    """At the last step, unless `file` holds that already."""
    scoring = scoring_of(plan.flags)
    asked: dict[str, Any] = {'eval_episodes': scoring.episodes, 'eval_temperature': scoring.temperature}
    asked |= {'eval_gaussian': scoring.gaussian, 'mujoco': version('mujoco')}
    about = about | {'scoring': {'updates': plan.schedule.steps, **asked}}
    with sole_maker(file):
        with contextlib.suppress(FileNotFoundError, ValueError):
            if about.items() <= json.loads(file.read_bytes()).items():
                return
        saved = Saved.open(file.parent, plan.schedule.steps)
        trials = draw_trials(study, contexts, saved.flags['seed'], scoring.episodes)
        episodes = [dataclasses.replace(trial.episode, action_noise=scoring.gaussian) for trial in trials]
        outcomes = scorer.play(saved.policy(on_cpu=plan.flags.eval_on_cpu), episodes, scoring.temperature)
        write_text(file, json.dumps(about | {'success': tally(study.layout, trials, outcomes)}, indent=2) + '\n')
    say(f'Scored {len(trials)} episodes: {file}')
