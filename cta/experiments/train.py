"""Carry out an experiment: claim the folders, get the data, start or resume each seed, train, and print the results."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import jax

from agents.parts.agent import Spec
from cta.experiments import inherit, record
from cta.experiments.evaluate import print_success
from cta.experiments.experiment import Experiment
from cta.experiments.preflight import check_acts, check_precision
from cta.experiments.prepare import Prepared, prepare
from cta.experiments.resolve import check_encoder
from cta.experiments.saved import SavedRun, restore
from cta.experiments.source import Data
from cta.options import REPLACE_INTERVAL
from cta.policy import Policy
from utils import gpus
from utils.console import say
from utils.data.units import units_in
from utils.environments.episodes import Spaces
from utils.environments.evaluation import Abandoned, Evaluator
from utils.errors import UserError
from utils.failures import user_errors
from utils.runs.checkpoints import Checkpoints
from utils.runs.folder import claim, read_flags
from utils.runs.run import Run
from utils.runs.sinks import Sinks
from utils.training.compilation import cache_compilations, jit_once
from utils.training.devices import require_requested_gpu
from utils.training.learner import Learner
from utils.training.loop import Loop
from utils.training.rotation import Rotation
from utils.training.signals import deferred_signals
from utils.training.state import Arrays, State, section
from utils.training.trainer import Trainer


@user_errors()
def train(experiment: Experiment, data: Data | None = None, wait: bool = False) -> list[Path]:
    """Returns the run folders. With `wait`, a folder that another process holds is waited for, not refused."""
    gpus.select_by_index()
    require_requested_gpu()
    with contextlib.ExitStack() as stack:
        _claim(experiment, stack, wait)
        # OGBench's own data is known to fit, so its environment is needed only to evaluate or to count actions.
        fits = experiment.source.dataset in ('official', 'generated') and not experiment.config['discrete']
        evaluator = None
        if experiment.env_name and (experiment.schedule.evaluated or not fits):
            evaluator = stack.enter_context(contextlib.closing(Evaluator(experiment.env_name, experiment.workers)))
        cache_compilations()
        parent = inherit.open_parent(experiment)
        if evaluator:
            evaluator.tasks(experiment.evaluation)
            if experiment.schedule.evaluated and evaluator.spaces.fault:
                raise UserError(evaluator.spaces.fault)
        data = data or experiment.source.load(experiment.config['discrete'], experiment.workers)
        say((data.shards or data.train).describe())
        check_encoder(data.train.name, data.train.pixels, experiment.config['encoder'])
        prepare_data = functools.partial(_prepare, experiment, data, evaluator.spaces if evaluator else None)

        parents: dict[int, SavedRun | None] = dict.fromkeys(experiment.folders, parent)
        if (first := experiment.first_stage) and not all(Checkpoints(x).steps() for x in experiment.folders.values()):
            with contextlib.ExitStack() as first_stack:
                _claim(first, first_stack, wait=True)
                runs = _train(first, first_stack, data, prepare_data, dict.fromkeys(experiment.folders), None)
            _raise_failures(runs)
            parents = {seed: SavedRun.open(folder, first.schedule.steps) for seed, folder in first.folders.items()}
        runs = _train(experiment, stack, data, prepare_data, parents, evaluator)

    finished = [run for run in runs if not run.failure]
    if experiment.schedule.evaluated and finished:
        print_success(experiment.schedule.steps, {run.folder.name: run.eval_log.rows[-1] for run in finished})
    for run in finished:
        print(f'Run: {run.folder}')
    _raise_failures(runs)
    return [run.folder for run in runs]


def _claim(experiment: Experiment, stack: contextlib.ExitStack, wait: bool) -> None:
    for folder in sorted(experiment.folders.values()):  # In one order, so that two processes never wait for each other.
        stack.enter_context(claim(folder, wait))


def _raise_failures(runs: Sequence[Run]) -> None:
    if failures := [run.failure for run in runs if run.failure]:
        raise UserError('\n'.join(failures))


def _prepare(
    experiment: Experiment, data: Data, spaces: Spaces | None, earlier: Sequence[Arrays], started: bool
) -> Prepared:
    try:
        return prepare(experiment, data, spaces, earlier, started)
    except UserError:
        if shards := data.shards:  # The message is about their sample. Find the shard at fault, and its own row.
            for file in shards.files:
                prepare(experiment, dataclasses.replace(data, train=shards.load(file)), spaces, earlier, started)
        raise


def _check_same_shards(folder: Path, data: Data) -> None:
    if data.shards and Checkpoints(folder).steps():
        before, now = read_flags(folder)['data'].get('shards', {}), data.record()['shards']
        for name in before | now:
            if before.get(name) != now.get(name):
                what = 'has gone' if name not in now else 'has changed' if name in before else 'has been added'
                raise UserError(
                    f'The shard {Path(data.train.name, name)} {what} since {folder} was started. '
                    f'Put the old data back, {record.ELSEWHERE}'
                )


def _rotation(experiment: Experiment, data: Data, prepared: Prepared) -> Rotation | None:
    if not data.shards:
        return None
    interval = experiment.source.replace_interval or REPLACE_INTERVAL
    rotation, steps = Rotation(data.shards, interval, units_in(prepared.constants)), experiment.schedule.steps
    if (reached := 1 + int((rotation.turn_ends < steps).sum())) < len(data.shards.files):
        say(
            f'{steps:,} updates reach only {reached:,} of the {len(data.shards.files):,} shards. '
            'To train on all, lower --dataset_replace_interval.'
        )
    return rotation


def _train(
    experiment: Experiment,
    stack: contextlib.ExitStack,
    data: Data,
    prepare_data: Callable[..., Prepared],
    parents: dict[int, SavedRun | None],
    evaluator: Evaluator | None,
) -> list[Run]:
    schedule = experiment.schedule
    for folder in experiment.folders.values():
        _check_same_shards(folder, data)
        record.check_same_data(folder, data)
    checkpoints = {seed: Checkpoints(folder).newest() for seed, folder in experiment.folders.items()}
    earlier = [checkpoints[seed] or (parent and parent.stored) for seed, parent in parents.items()]
    prepared = prepare_data([section(x, 'constants') for x in earlier if x], started=all(checkpoints.values()))
    spec = Spec(prepared.train.observations.shape[1:], prepared.action_dim, experiment.frozen, prepared.goal_columns)
    learner = Learner(experiment.agent.build(experiment.config, spec), schedule.steps, experiment.precision)
    constants = prepared.constants | learner.constants(prepared.train)
    init, states = jit_once(learner.init), dict[Run, State]()
    _announce(experiment)
    rotation = _rotation(experiment, data, prepared)
    for seed, parent in parents.items():
        folder = experiment.folders[seed]
        if stored := checkpoints[seed]:
            state = restore(learner, stored, folder)
        else:
            state = init(seed, constants)
            state = inherit.inherit(learner, state, parent, experiment.restores) if parent else state
        if not states:
            check_precision(learner, state)
            if evaluator and schedule.evaluated:
                check_acts(learner, state)
        inherited = inherit.fingerprint(parent, experiment.restores) if parent else None
        flags = record.describe(experiment, learner, data, state, inherited)
        flags['inherited_seconds'] = inherit.seconds(parent) if parent else None
        flags['mixed_rewards'] = inherit.mixes_rewards(experiment, parent) if parent else False
        written = record.reconcile(folder, flags, int(state.step))
        sinks = Sinks(experiment.sinks, folder, written)
        run = Run(folder, schedule, stored, stack.enter_context(contextlib.closing(sinks)))
        states[run] = state
        where = (
            'Already trained'
            if run.step == schedule.steps
            else f'Resuming at step {run.step:,}'
            if run.step
            else 'Starting'
        )
        say(f'{where}: {folder} ({written["parameters"]:,} parameters, on {written["device"]})')

    def make_trainer(group: Sequence[State], block: int) -> Trainer:
        return Trainer(learner, group, prepared.train, prepared.validation, experiment.frozen, block, rotation)

    if experiment.profile:
        _profile(make_trainer([next(iter(states.values()))], 1), next(iter(states)).folder / 'profile')
    with deferred_signals() as stop:
        Loop(
            schedule, make_trainer, lambda run, step: _evaluate(experiment, learner, evaluator, run, step, stop), stop
        ).run(states)
    return list(states)


def _evaluate(
    experiment: Experiment, learner: Learner, evaluator: Evaluator | None, run: Run, step: int, stop: threading.Event
) -> None:
    assert evaluator
    stored, evaluation = run.checkpoints.load(step), experiment.evaluation
    parts = {part: section(stored, part) for part in ('params', 'fixed')}
    parts['constants'] = learner.agent.migrate(section(stored, 'constants'))
    state = State(step, stored['seed'], optimizer=None, **parts)
    policy, seed = Policy(learner, state, experiment.eval_on_cpu), int(state.seed)
    starts = record.evaluation_seed(read_flags(run.folder), seed, step)
    with contextlib.suppress(Abandoned):
        success = evaluator.evaluate(policy, starts, evaluation, stop)
        run.log_evaluation(step, success)
        say(f'{run.folder.name} step {step:,}: {success["overall"]:.1%} success')
        evaluator.record_videos(policy, starts, evaluation, run.folder / 'videos', step, stop)


def _announce(experiment: Experiment) -> None:
    settings = ' '.join(f'{key}={value}'.replace(' ', '') for key, value in experiment.config.items())
    name, preset = experiment.agent.name, experiment.record['preset']
    say(f'{name}, preset {preset}, {experiment.schedule.steps:,} updates: {settings}')
    if borrowed := experiment.record['borrowed_settings']:
        say(f'No settings were published for {experiment.agent.name} here. Borrowed: those of {borrowed}.')


def _profile(trainer: Trainer, folder: Path) -> None:
    """On a copy of the state, so that the run is the same with and without it."""
    trainer.advance(2)
    with jax.profiler.trace(folder, create_perfetto_trace=True):
        trainer.advance(10)
    say(f'Trace of 10 updates: {folder}')
