"""Carry out an out-of-combination study: cut the data, train each agent with and without the cut, and evaluate both."""

import contextlib
import dataclasses
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cta.experiments.experiment import Experiment
from cta.experiments.resolve import resolve
from cta.experiments.saved import SavedRun
from cta.experiments.source import Data, Source
from cta.experiments.sweep import per_agent
from cta.experiments.train import train
from cta.options import StudyOptions, TrainOptions
from cta.report import ooc_section
from cta.studies.events import detect
from cta.studies.layouts import layout_of
from cta.studies.ooc.cut import cut, write
from cta.studies.ooc.pairs import DEFAULTS, Study, read_study
from cta.studies.ooc.trials import Contexts, draw_trials, find_contexts, success_rates
from utils.console import say, table
from utils.data.catalog import DATASETS, lookup
from utils.data.npz import provenance, validation_path
from utils.environments.evaluation import Evaluator
from utils.environments.fit import fit
from utils.errors import UserError
from utils.files import sole_maker, write_text


def conduct(options: StudyOptions) -> None:
    study, agents = _study(options), _per_agent(options)
    uncut = list(map(resolve, agents))
    if options.dry_run:
        print(json.dumps(study.record() | {'uncut': options.uncut, 'runs': [x.summary for x in uncut]}, indent=2))
        return
    first = uncut[0]
    if first.source.sharded:
        raise UserError('The study cuts one file, and not a folder of shards. Name one of them with --dataset.')
    assert first.env_name
    with contextlib.closing(Evaluator(first.env_name, first.workers)) as evaluator:
        data = _source(study, first).load(False, first.workers)
        fit(data.train, data.validation, evaluator.spaces)
        path, contexts, record = _prepare(study, first, data)
        on_cut: dict[str, Any] = dict(dataset=str(path), dataset_episodes=None, dataset_url=StudyOptions.dataset_url)
        files = []
        for arm, changes in [('cut', on_cut), ('uncut', {})][: 1 + options.uncut]:
            for agent, experiment in zip(agents, uncut, strict=True):
                # The five usual tasks are not part of the study. `train` evaluates an uncut run on them later.
                training = resolve(dataclasses.replace(agent, eval_episodes=0, **changes))
                for folder in train(training, data if arm == 'uncut' else None, wait=True):
                    files.append(folder / f'{path.parent.name}.json')
                    _evaluate(study, contexts, evaluator, experiment, files[-1], {'study': record, 'trained_on': arm})
    (section,) = ooc_section.from_files(files)
    main = section.tables[0]
    print(f'\n{section.paragraphs[-1]}\n{main.caption}\n{table([main.header, *main.rows])}')
    print(f'Each pair on its own: cta report {options.save_dir}')


def _study(options: StudyOptions) -> Study:
    dataset_spec = lookup(options.env_name) if options.env_name and ':' not in options.env_name else None
    layout = layout_of(dataset_spec)
    if not dataset_spec or not layout:
        environments = dict.fromkeys(other.environment for other in DATASETS.values() if layout_of(other))
        raise UserError(
            f'The study needs events, which are read from the states of {", ".join(environments)}; not from '
            f'{options.env_name or "data alone"}. Pass, for example, --env_name=scene-play-v0.'
        )
    default = DEFAULTS / f'{dataset_spec.environment}.toml'
    if not options.pairs and not default.exists():
        raise UserError(
            f'{dataset_spec.environment} has no default pairs. Give yours with --pairs=FILE; '
            f'{DEFAULTS / "puzzle-4x4.toml"} is one.'
        )
    return read_study((options.pairs or default).expanduser(), layout)


def _per_agent(options: StudyOptions) -> list[TrainOptions]:
    """Each agent's run on the whole data. All get the same data, whatever amounts their presets ask for."""
    agents = per_agent(options.agents, options.to(TrainOptions))
    episodes = max(resolve(agent).source.episodes or 0 for agent in agents)
    return [dataclasses.replace(agent, dataset_episodes=episodes or None) for agent in agents]


def _problem_folder(experiment: Experiment) -> Path:
    return next(iter(experiment.folders.values())).parents[1]


def _source(study: Study, experiment: Experiment) -> Source:
    """A study that has started keeps the generated file that it was cut from, whichever MuJoCo version made it."""
    for path in sorted(_problem_folder(experiment).glob('ooc-*/cut.npz')):
        record = provenance(path).get('ooc', {})
        made = record.get('data', {}).get('provenance', {})
        if made.get('episodes') == experiment.source.episodes and record.get('margin') == study.margin:
            return dataclasses.replace(experiment.source, mujoco=made.get('mujoco'))
    return experiment.source


def _prepare(study: Study, experiment: Experiment, data: Data) -> tuple[Path, Contexts, dict[str, Any]]:
    """Write the cut data, and print how much was cut. Returns its file, the contexts to evaluate in, and a record."""
    whole, left = data.train, cut(study, data.train)
    if left is None:
        raise UserError(f'The cut leaves nothing of {whole.name}. Lower the margin, which is {study.margin}.')
    before, after = (detect(study.layout, x.observations, x.last_rows) for x in (whole, left))
    contexts = find_contexts(study, before, after)
    total, kept = (int(x.starts_transition.sum()) for x in (whole, left))
    record: dict[str, Any] = study.record() | {
        'env_name': experiment.env_name,
        'data': data.record(),
        'transitions': [total, kept],
    }
    rows = [['withheld pair', 'events before', 'after', 'same task in other contexts, after']]
    for pair, entry in zip(study.pairs, record['pairs'], strict=True):
        found, missed = (int(events.match(pair.task, pair.context).sum()) for events in (before, after))
        entry |= {'events_cut': found, 'events_elsewhere': int((after.tasks == pair.task).sum())}
        rows.append([pair.name, *(f'{x:,}' for x in (found, missed, entry['events_elsewhere']))])
    print(
        f'{table(rows)}\nCut {total - kept:,} of {total:,} transitions ({1 - kept / total:.1%}). '
        f'{len(whole.last_rows):,} episodes became {len(left.last_rows):,}.',
        flush=True,
    )
    path = (_problem_folder(experiment) / f'ooc-{left.fingerprint[:8]}' / 'cut.npz').resolve()
    with sole_maker(path):
        if not path.exists():
            if validation := data.validation and cut(study, data.validation):
                write(validation, validation_path(path), {'ooc': record})
            write(left, path, {'ooc': record})
    return path, contexts, record


def _evaluate(
    study: Study, contexts: Contexts, evaluator: Evaluator, experiment: Experiment, file: Path, about: dict[str, Any]
) -> None:
    """Evaluate the last checkpoint on the pairs, unless `file` already holds that result."""
    evaluation = experiment.evaluation
    asked: dict[str, Any] = {'eval_episodes': evaluation.episodes, 'eval_temperature': evaluation.temperature}
    asked |= {'eval_gaussian': evaluation.gaussian, 'mujoco': version('mujoco')}
    about = about | {'scoring': {'updates': experiment.schedule.steps, **asked}}  # The stored name of the evaluation.
    with sole_maker(file):
        with contextlib.suppress(FileNotFoundError, ValueError):
            if about.items() <= json.loads(file.read_bytes()).items():
                return
        saved = SavedRun.open(file.parent, experiment.schedule.steps)
        trials = draw_trials(study, contexts, saved.flags['seed'], evaluation.episodes)
        episodes = [dataclasses.replace(trial.episode, action_noise=evaluation.gaussian) for trial in trials]
        outcomes = evaluator.play(saved.policy(on_cpu=experiment.eval_on_cpu), episodes, evaluation.temperature)
        write_text(
            file, json.dumps(about | {'success': success_rates(study.layout, trials, outcomes)}, indent=2) + '\n'
        )
    say(f'Evaluated {len(trials)} episodes: {file}')
