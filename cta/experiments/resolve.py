"""From options to an `Experiment`. Reads no data, and refuses what could not work or would have no effect."""

import dataclasses
import glob
import hashlib
import importlib.util
import json
import re
from pathlib import Path
from typing import Any

import agents
from agents.parts import first_stage, published, settings
from agents.parts.config import typed
from agents.parts.resolve import implied_settings
from cta.experiments import goals
from cta.experiments.code import Code, code_of
from cta.experiments.experiment import Experiment, Parent
from cta.experiments.source import ARRAYS, Source, check_source, is_sharded
from cta.options import PRECISIONS, REPLACE_INTERVAL, EvaluationOptions, TrainOptions, parse_goal_columns, parse_seeds
from utils.data.catalog import DATASETS, DatasetSpec
from utils.environments.evaluation import EvaluationSettings
from utils.errors import UserError, unknown
from utils.generation.generate import default_episodes
from utils.runs.checkpoints import Checkpoints
from utils.runs.folder import read_flags
from utils.runs.run import Schedule
from utils.runs.sinks import PACKAGES
from utils.workers import usable_cores

PAPER = {
    'train_steps': 1_000_000,
    'log_interval': 5000,
    'eval_interval': 100_000,
    'eval_episodes': 50,
    'eval_temperature': 0.0,
    'eval_on_cpu': True,
    'dataset_episodes': None,
    'dual_steps': None,
    'dual_gc_negative': None,
}
UNRECORDED = ('agent', 'settings', 'seeds', 'dry_run', 'profile', 'save_dir', 'dataset_dir', 'dataset_url', 'workers')


def resolve(options: TrainOptions) -> Experiment:
    """The agent's defaults, then the dataset's published settings, then the preset, then the options."""
    options, dataset_spec = goals.resolved(options)
    if options.preset not in settings.PRESETS:
        raise unknown('preset', options.preset, settings.PRESETS)
    if options.precision not in PRECISIONS:
        raise unknown('precision', options.precision, PRECISIONS)
    agent = agents.find(options.agent)
    kind, own = agent.kind, agent.module.get_config()
    given = {key: typed(own, key, value) for key, value in options.settings.items()}
    implied = implied_settings(agent.module, kind, agent.original, options.preset, dataset_spec)
    idle = {
        'standardize': given.get('encoder', implied.get('encoder')),
        'dataset_episodes': options.dataset != 'generated',
        'dual_steps': not kind.has_dual,
        'dual_gc_negative': not kind.has_dual,
    }
    defaults = {key: x if idle.get(key) else implied.get(key, x) for key, x in (own.to_dict() | PAPER).items()}
    config = {key: defaults[key] for key in own} | given
    kind.check_config(config)
    if config['encoder'] and not kind.reads_pixels:
        raise UserError(f'{agent.name} reads states, and cannot read images. Choose another agent.')
    for key, reason in kind.unused_settings(config, trains_dual=not (options.dual_from or options.freeze_dual)).items():
        if config.get(key) != defaults.get(key):
            raise UserError(f'--agent.{key} has no effect here: {reason}.')
    options = _filled(options, defaults, dataset_spec)
    _check(options, kind.has_dual, config, dataset_spec)
    if options.dual_steps:
        first_stage.check_stands_for(kind)
        if options.dual_gc_negative == first_stage.config_for(config)['gc_negative']:
            options = dataclasses.replace(options, dual_gc_negative=None)  # One experiment has one name.
    borrowed = published.borrowed(kind.settings_from, dataset_spec) if dataset_spec else None
    return _experiment(options, agent, config, {'defaults': defaults, 'borrowed_settings': borrowed})


def _filled(options: TrainOptions, defaults: dict[str, Any], dataset_spec: DatasetSpec | None) -> TrainOptions:
    """The options with every default filled in, and every path absolute."""
    filled = {key: defaults[key] for key in PAPER if getattr(options, key) is None}
    if options.dual_steps == 0 or (options.dual_steps is None and (options.dual_from or options.restore_path)):
        filled['dual_steps'] = None  # Either stands in for a preset's first stage.
    if not filled.get('dual_steps', options.dual_steps):
        if options.dual_gc_negative is not None:
            raise UserError('--dual_gc_negative has no effect without --dual_steps.')
        filled['dual_gc_negative'] = None
    if not options.env_name:
        if options.eval_episodes:
            raise UserError('--eval_episodes has no effect without --env_name.')
        filled['eval_episodes'] = 0
    if dataset_spec and options.dataset == 'generated':
        filled['dataset_episodes'] = (
            options.dataset_episodes
            or filled.get('dataset_episodes')
            or default_episodes(dataset_spec, options.dataset_shards)
        )
    if is_sharded(options.dataset, options.dataset_shards):
        filled['dataset_replace_interval'] = options.dataset_replace_interval or REPLACE_INTERVAL
    return dataclasses.replace(options, **filled, **_absolute_paths(options))


def _experiment(options: Any, agent: agents.Entry, config: dict[str, Any], notes: dict[str, Any]) -> Experiment:
    code = code_of(agent, options.env_name if agent != agents.first_stage() else None)
    record = {'agent': {'agent_name': agent.name, **config}, 'agent_file': agent.file, **notes}
    record |= {'code': code.hashes, 'code_files': code.files}
    record |= {key: value for key, value in vars(options).items() if key not in UNRECORDED}
    columns = parse_goal_columns(options.goal_columns) if options.goal_columns else None
    record |= {'goal_columns': columns, 'oracle_goals': goals.are_oracle(columns, options.env_name)}
    record = json.loads(json.dumps(record, default=str))
    seeds = parse_seeds(options.seeds) if options.seeds is not None else (options.seed or 0,)
    folder = _folder(options, record, code)
    folders = {seed: folder / f'sd{seed:03}' for seed in seeds}
    first = _first_stage(options, config) if options.dual_steps else None
    # Generated data depends on the MuJoCo version, so a run that has started keeps the file that it started on.
    started = next((read_flags(folder) for folder in folders.values() if Checkpoints(folder).steps()), None)
    mujoco = started['data']['provenance'].get('mujoco') if started else first.source.mujoco if first else None
    data = options.dataset, DATASETS.get(options.env_name), options.dataset_episodes, options.dataset_dir.expanduser()
    intervals = options.log_interval, options.eval_interval, options.save_interval, options.save_seconds
    parent = options.dual_from or options.restore_path
    return Experiment(
        agent=agent,
        config=config,
        folders=folders,
        source=Source(*data, options.dataset_url, mujoco, options.dataset_shards, options.dataset_replace_interval),
        env_name=options.env_name,
        goal_columns=columns,
        precision=options.precision,
        schedule=Schedule(options.train_steps, *intervals, evaluated=options.eval_episodes > 0),
        evaluation=evaluation_settings(options),
        eval_on_cpu=options.eval_on_cpu,
        workers=options.workers or usable_cores(),
        frozen=bool(options.dual_steps or options.dual_from or options.freeze_dual),
        first_stage=first,
        parent=Parent(Path(parent), options.restore_epoch, whole=not options.dual_from) if parent else None,
        sinks=tuple(sink for sink in PACKAGES if getattr(options, sink)),
        profile=options.profile,
        record=record,
    )


def _folder(options: TrainOptions, record: dict[str, Any], code: Code) -> Path:
    """Its hash covers the user's code, and every setting but the seed that changes the weights at a given step."""
    keys = ['agent', 'agent_file', 'env_name', 'dataset', 'dataset_episodes', 'dual_steps', 'dual_from']
    keys += ['restore_path', 'restore_epoch', *['train_steps'] * (record['agent']['lr_schedule'] != 'constant')]
    keys += [
        key for key in ('dataset_shards', 'dataset_replace_interval', 'goal_columns', 'freeze_dual') if record[key]
    ]
    keys += ['precision'] * (options.precision != TrainOptions.precision)
    keys += ['dual_gc_negative'] * (options.dual_gc_negative is not None)
    problem = re.sub(r'[^\w.-]', '_', options.env_name or Path(options.dataset).stem)
    parent = options.save_dir.expanduser() / options.run_group / problem

    def named_by(keys: list[str]) -> Path:
        digest = hashlib.sha256(json.dumps({key: record[key] for key in keys}, sort_keys=True).encode()).hexdigest()
        return parent / f'{record["agent"]["agent_name"]}-{digest[:8]}'

    if not code.hashes:
        return named_by(keys)
    # Format 1 left the code out of the folder's name.
    earlier = [read_flags(path.parent) for path in named_by(keys).glob('sd*/flags.json')]
    return named_by(keys if earlier and all(map(code.made, earlier)) else [*keys, 'code'])


def _first_stage(options: TrainOptions, config: dict[str, Any]) -> Experiment:
    """The run that `--dual_steps` asks for. Agents whose representations would be the same share it."""
    silent: dict[str, Any] = {'eval_episodes': 0, 'video_episodes': 0, 'save_interval': None, 'profile': False}
    stage = dataclasses.replace(
        options, train_steps=options.dual_steps, dual_steps=None, dual_gc_negative=None, **silent
    )
    # The length is part of the name here, because a second stage needs exactly that step.
    config = first_stage.config_for(config) | {'dual_steps': options.dual_steps}
    if options.dual_gc_negative is not None:
        config['gc_negative'] = options.dual_gc_negative
    return _experiment(stage, agents.first_stage(), config, {'defaults': {}, 'borrowed_settings': None})


def evaluation_settings(options: EvaluationOptions) -> EvaluationSettings:
    policy = options.eval_tasks, options.eval_temperature or 0.0, options.eval_gaussian or None
    return EvaluationSettings(options.eval_episodes or 0, *policy, options.video_episodes, options.video_frame_skip)


def _absolute_paths(options: TrainOptions) -> dict[str, Any]:
    paths: dict[str, Any] = {}
    if options.dataset not in ('official', 'generated', ARRAYS):
        paths['dataset'] = str(Path(options.dataset).expanduser().resolve())
    if options.dual_from:
        paths['dual_from'] = options.dual_from.expanduser().resolve()
    if options.restore_path:
        path = Path(options.restore_path).expanduser()
        matches = [str(path)] if path.exists() else glob.glob(str(path)) or [str(path)]  # noqa: PTH207
        if len(matches) > 1:
            raise UserError(f'--restore_path={options.restore_path} matches {len(matches)} folders; it needs one.')
        paths['restore_path'] = str(Path(matches[0]).resolve())
    return paths


def check_evaluation(options: EvaluationOptions, discrete: bool) -> None:
    if discrete and options.eval_gaussian:
        raise UserError('--eval_gaussian has no effect on discrete actions. Use --eval_temperature.')
    if options.video_frame_skip != EvaluationOptions.video_frame_skip and not options.video_episodes:
        raise UserError('--video_frame_skip has no effect without --video_episodes.')
    if options.video_episodes and not options.eval_episodes:
        raise UserError('--video_episodes replays evaluated episodes, and none are evaluated.')


def _check(options: TrainOptions, has_dual: bool, config: dict[str, Any], dataset_spec: DatasetSpec | None) -> None:
    check_evaluation(options, config['discrete'])
    stages = [f'--{key}' for key in ('dual_steps', 'dual_from', 'restore_path') if getattr(options, key)]
    group = Path(options.run_group)
    for wrong, message in (
        (
            not dataset_spec and options.dataset in ('official', 'generated'),
            "Name one of OGBench's datasets, as in --env_name=scene-play-v0, or your own data with --dataset=PATH.",
        ),
        (
            dataset_spec and not dataset_spec.official and options.dataset == 'official',
            f'{options.env_name} has no official data. Pass --dataset=generated, which takes seconds.',
        ),
        (
            options.dataset != 'official' and options.dataset_url != TrainOptions.dataset_url,
            '--dataset_url has no effect without --dataset=official.',
        ),
        (options.goal_columns and config['encoder'], '--goal_columns needs states: images have no columns.'),
        (options.seed is not None and options.seeds is not None, 'Give --seed or --seeds, not both.'),
        (len(stages) > 1, f'Give only one of {" and ".join(stages)}.'),
        (options.restore_epoch and not options.restore_path, '--restore_epoch has no effect without --restore_path.'),
        (options.freeze_dual and not options.restore_path, '--freeze_dual has no effect without --restore_path.'),
        (
            options.freeze_dual and not has_dual,
            f'--freeze_dual has no effect: {options.agent} has no dual representation.',
        ),
        (
            (options.dual_steps or options.dual_from) and not has_dual,
            f'{"".join(stages)} has no effect: {options.agent} has no dual representation.',
        ),
        (
            group.is_absolute() or '..' in group.parts or not group.parts,
            '--run_group must name a folder within --save_dir.',
        ),
    ):
        if wrong:
            raise UserError(message)
    for sink, package in PACKAGES.items():
        if getattr(options, sink) and not importlib.util.find_spec(package):
            raise UserError(f'--{sink} needs {package}: run `uv pip install ".[{sink}]"` in the checkout.')
    check_source(options.dataset, dataset_spec, options.dataset_shards, options.dataset_replace_interval)
    if dataset_spec:
        check_encoder(dataset_spec.name, dataset_spec.pixels, config['encoder'])
        if config['discrete'] != dataset_spec.discrete:
            raise UserError(f'{dataset_spec.name} needs --agent.discrete={dataset_spec.discrete}.')


def check_encoder(data: str, pixels: bool, encoder: str | None) -> None:
    if pixels and not encoder:
        raise UserError(f"{data}: 'observations' are images, which need an encoder. Pass --agent.encoder=impala_small.")
    if encoder and not pixels:
        raise UserError(f"{data}: 'observations' are states, but --agent.encoder={encoder} reads images. Leave it out.")
