"""From flags to everything that a run will use. Reads no data, and refuses what could not work or has no effect."""

import dataclasses
import glob
import hashlib
import importlib.util
import json
import re
from pathlib import Path
from typing import Any

import agents
from agents.parts import config as configs
from agents.parts import extraction, settings
from commands.parts.flags import ScoringFlags, parse_seeds
from commands.train import Flags
from utils.data.catalog import DATASETS, Named, lookup
from utils.data.generate import check_can_generate
from utils.data.source import Source
from utils.errors import UserError, unknown
from utils.rollout.scoring import Scoring
from utils.rollout.workers import usable_cores
from utils.runs.checkpoints import Checkpoints
from utils.runs.folder import read_flags
from utils.runs.run import Schedule
from utils.runs.sinks import PACKAGES

ARRAYS = 'arrays'  # In place of a path, for data that a program passes in.
PAPER = {
    'train_steps': 1_000_000,
    'log_interval': 5000,
    'eval_interval': 100_000,
    'eval_episodes': 50,
    'eval_temperature': 0.0,
    'dataset_episodes': None,
    'dual_steps': None,
}
UNRECORDED = ('agent', 'settings', 'seeds', 'dry_run', 'profile', 'save_dir', 'dataset_dir', 'dataset_url', 'workers')


@dataclasses.dataclass(frozen=True)
class Plan:
    flags: Flags  # With every default filled in, and every path absolute.
    entry: agents.Entry
    config: dict[str, Any]
    seeds: tuple[int, ...]
    borrowed: str | None = None
    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def named(self) -> Named | None:
        return DATASETS.get(self.flags.env_name or '')

    @property
    def workers(self) -> int:
        return self.flags.workers or usable_cores()

    @property
    def frozen(self) -> bool:
        return bool(self.flags.dual_steps or self.flags.dual_from)

    @property
    def source(self) -> Source:
        """Generated data depends on the MuJoCo version, so a run that has started keeps the file that it started on."""
        flags, stages = self.flags, [self, self.first_stage()] if self.flags.dual_steps else [self]
        folders = (stage.folder(seed) for stage in stages for seed in self.seeds)
        started = next((read_flags(folder) for folder in folders if Checkpoints(folder).steps()), None)
        mujoco = started['data']['provenance'].get('mujoco') if started else None
        directory = flags.dataset_dir.expanduser()
        return Source(flags.dataset, self.named, flags.dataset_episodes, directory, flags.dataset_url, mujoco)

    @property
    def schedule(self) -> Schedule:
        flags: Any = self.flags
        intervals = flags.log_interval, flags.eval_interval, flags.save_interval, flags.save_seconds
        return Schedule(flags.train_steps, *intervals, scored=flags.eval_episodes > 0)

    def record(self, seed: int) -> dict[str, Any]:
        """The settings as `flags.json` holds them."""
        flags = {key: value for key, value in vars(self.flags).items() if key not in UNRECORDED}
        agent = {'agent': {'agent_name': self.entry.name, **self.config}, 'agent_file': self.entry.file}
        agent |= {'defaults': self.defaults}
        return dict(
            json.loads(json.dumps(agent | flags | {'seed': seed, 'borrowed_settings': self.borrowed}, default=str))
        )

    def folder(self, seed: int) -> Path:
        """Its hash covers every setting, but the seed, that changes the weights at a given step."""
        record, flags = self.record(seed), self.flags
        keys = ['agent', 'agent_file', 'env_name', 'dataset', 'dataset_episodes', 'dual_steps', 'dual_from']
        keys += ['restore_path', 'restore_epoch', *['train_steps'] * (self.config['lr_schedule'] != 'constant')]
        digest = hashlib.sha256(json.dumps({key: record[key] for key in keys}, sort_keys=True).encode()).hexdigest()
        problem = re.sub(r'[^\w.-]', '_', flags.env_name or Path(flags.dataset).stem)
        return (
            flags.save_dir.expanduser() / flags.run_group / problem / f'{self.entry.name}-{digest[:8]}' / f'sd{seed:03}'
        )

    def first_stage(self) -> 'Plan':
        """The run that `--dual_steps` asks for. Agents whose representations would be the same share it."""
        unscored: Any = {'eval_episodes': 0, 'video_episodes': 0, 'save_interval': None, 'profile': False}
        flags = dataclasses.replace(self.flags, train_steps=self.flags.dual_steps, dual_steps=None, **unscored)
        plan = Plan(flags, agents.extraction(), extraction.config_for(self.config), self.seeds)
        # The length is part of the name here: a second stage needs exactly that step.
        return dataclasses.replace(plan, config=plan.config | {'dual_steps': flags.train_steps})


def scoring_of(flags: ScoringFlags) -> Scoring:
    options = flags.eval_tasks, flags.eval_temperature or 0.0, flags.eval_gaussian or None
    return Scoring(flags.eval_episodes or 0, *options, flags.video_episodes, flags.video_frame_skip)


def resolve(flags: Flags) -> Plan:
    """The agent's defaults, then the dataset's published settings, then the preset, then the flags."""
    named = lookup(flags.env_name) if flags.env_name and ':' not in flags.env_name else None
    if flags.preset not in settings.PRESETS:
        raise unknown('preset', flags.preset, settings.PRESETS)
    entry = agents.find(flags.agent)
    source, defaults = entry.kind.settings_from, entry.module.get_config()
    layers = settings.published(source, named) if named else {}
    layers |= getattr(entry.module, 'get_settings', settings.get_settings)(flags.preset, named)
    given = {key: configs.typed(defaults, key, value) for key, value in flags.settings.items()}
    if given.get('encoder', layers.get('encoder')):
        layers.pop('standardize', None)
    if flags.dataset != 'generated':
        layers.pop('dataset_episodes', None)
    if 'dual_dim' not in defaults:
        layers.pop('dual_steps', None)
    implied = {key: layers.get(key, value) for key, value in defaults.to_dict().items()}
    config = implied | given
    configs.check(config)
    if config['encoder'] and not entry.kind.reads_pixels:
        raise UserError(f'{entry.name} reads states, and cannot read images. Choose another agent.')
    for key, reason in configs.idle(config, flags.dual_from is not None):
        if config[key] != implied[key]:
            raise UserError(f'--agent.{key} has no effect here: {reason}.')

    filled: dict[str, Any] = {
        key: layers.get(key, paper) for key, paper in PAPER.items() if getattr(flags, key) is None
    }
    if flags.dual_steps == 0 or (flags.dual_steps is None and (flags.dual_from or flags.restore_path)):
        filled['dual_steps'] = None  # Either stands in for a preset's first stage.
    if not flags.env_name:
        if flags.eval_episodes:
            raise UserError('--eval_episodes has no effect without --env_name.')
        filled['eval_episodes'] = 0
    if named and flags.dataset == 'generated':
        filled['dataset_episodes'] = flags.dataset_episodes or filled['dataset_episodes'] or named.episodes
    flags = dataclasses.replace(flags, **filled, **_absolute_paths(flags))
    _check_flags(flags, config, named)
    seeds = parse_seeds(flags.seeds) if flags.seeds is not None else (flags.seed or 0,)
    implied |= {key: layers.get(key, paper) for key, paper in PAPER.items()}
    return Plan(flags, entry, config, seeds, settings.borrowed(entry.name, source, named) if named else None, implied)


def _absolute_paths(flags: Flags) -> dict[str, Any]:
    paths: dict[str, Any] = {}
    if flags.dataset not in ('official', 'generated', ARRAYS):
        paths['dataset'] = str(Path(flags.dataset).expanduser().resolve())
    if flags.dual_from:
        paths['dual_from'] = flags.dual_from.expanduser().resolve()
    if flags.restore_path:
        path = Path(flags.restore_path).expanduser()
        matches = [str(path)] if path.exists() else glob.glob(str(path)) or [str(path)]  # noqa: PTH207
        if len(matches) > 1:
            raise UserError(f'--restore_path={flags.restore_path} matches {len(matches)} folders; it needs one.')
        paths['restore_path'] = str(Path(matches[0]).resolve())
    return paths


def check_scoring(flags: ScoringFlags, discrete: bool) -> None:
    if discrete and flags.eval_gaussian:
        raise UserError('--eval_gaussian has no effect on discrete actions. Use --eval_temperature.')
    if flags.video_frame_skip != ScoringFlags.video_frame_skip and not flags.video_episodes:
        raise UserError('--video_frame_skip has no effect without --video_episodes.')
    if flags.video_episodes and not flags.eval_episodes:
        raise UserError('--video_episodes replays scored episodes, and none are scored.')


def _check_flags(flags: Flags, config: dict[str, Any], named: Named | None) -> None:
    check_scoring(flags, config['discrete'])
    stages = [f'--{key}' for key in ('dual_steps', 'dual_from', 'restore_path') if getattr(flags, key)]
    group = Path(flags.run_group)
    for wrong, message in (
        (
            not named and flags.dataset in ('official', 'generated'),
            "Name one of OGBench's datasets, as in --env_name=scene-play-v0, or your own data with --dataset=PATH.",
        ),
        (
            named and not named.official and flags.dataset == 'official',
            f'{flags.env_name} has no official data. Pass --dataset=generated, which takes seconds.',
        ),
        (
            flags.dataset != 'official' and flags.dataset_url != Flags.dataset_url,
            '--dataset_url has no effect without --dataset=official.',
        ),
        (flags.seed is not None and flags.seeds is not None, 'Give --seed or --seeds, not both.'),
        (len(stages) > 1, f'Give only one of {" and ".join(stages)}.'),
        (flags.restore_epoch and not flags.restore_path, '--restore_epoch has no effect without --restore_path.'),
        (
            (flags.dual_steps or flags.dual_from) and 'dual_dim' not in config,
            f'{"".join(stages)} has no effect: {flags.agent} has no dual representation.',
        ),
        (
            group.is_absolute() or '..' in group.parts or not group.parts,
            '--run_group must name a folder within --save_dir.',
        ),
    ):
        if wrong:
            raise UserError(message)
    for sink, package in PACKAGES.items():
        if getattr(flags, sink) and not importlib.util.find_spec(package):
            raise UserError(f'--{sink} needs {package}: run `uv pip install ".[{sink}]"` in the checkout.')
    if named:
        if flags.dataset == 'generated':
            check_can_generate(named)
        check_encoder(named.name, named.pixels, config['encoder'])
        if config['discrete'] != named.discrete:
            raise UserError(f'{named.name} needs --agent.discrete={named.discrete}.')


def check_encoder(data: str, pixels: bool, encoder: str | None) -> None:
    if pixels and not encoder:
        raise UserError(f"{data}: 'observations' are images, which need an encoder. Pass --agent.encoder=impala_small.")
    if encoder and not pixels:
        raise UserError(f"{data}: 'observations' are states, but --agent.encoder={encoder} reads images. Leave it out.")
