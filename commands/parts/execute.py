"""Carry out a plan: claim the folders, get the data, start or resume each seed, train, and print the scores."""

import contextlib
import threading
from collections.abc import Sequence
from pathlib import Path

import jax

from agents.parts.agent import Spec
from agents.parts.learner import Learner
from agents.parts.policy import Policy
from commands.parts import inherit, record
from commands.parts.plan import Plan, check_encoder, scoring_of
from commands.parts.saved import Saved, restore
from commands.parts.scores import print_scores
from utils.console import say
from utils.data.fit import fit
from utils.data.source import Data
from utils.errors import UserError
from utils.rollout.scoring import Abandoned, Scorer
from utils.runs.checkpoints import Checkpoints
from utils.runs.folder import claim, read_flags
from utils.runs.run import Run
from utils.runs.sinks import PACKAGES, Sinks
from utils.training.compilation import cache_compilations, jit_once
from utils.training.loop import Loop
from utils.training.signals import deferred_signals
from utils.training.state import Arrays, State, section
from utils.training.trainer import Trainer


def execute(plan: Plan, data: Data | None = None, wait: bool = False) -> list[Path]:
    """Returns the run folders. With `wait`, a folder that another process holds is waited for, not refused."""
    flags = plan.flags
    with contextlib.ExitStack() as stack:
        _claim(plan, stack, wait)
        # OGBench's own data is known to fit, so its environment is needed only to score or to count actions.
        fits = flags.dataset in ('official', 'generated') and not plan.config['discrete']
        scorer = None
        if flags.env_name and (plan.schedule.scored or not fits):
            scorer = stack.enter_context(contextlib.closing(Scorer(flags.env_name, plan.workers)))
        cache_compilations()
        parent = inherit.open_parent(plan)
        if scorer:
            scorer.tasks(scoring_of(flags))
        data = data or plan.source.load(plan.config['discrete'], plan.workers)
        say(data.train.describe())
        check_encoder(data.train.name, data.train.pixels, plan.config['encoder'])
        action_dim, constants = fit(data.train, data.validation, scorer.spaces if scorer else None)
        spec = Spec(data.train.observations.shape[1:], action_dim, plan.frozen)

        parents: dict[int, Saved | None] = dict.fromkeys(plan.seeds, parent)
        if flags.dual_steps and not all(Checkpoints(plan.folder(seed)).steps() for seed in plan.seeds):
            first = plan.first_stage()
            with contextlib.ExitStack() as first_stack:
                _claim(first, first_stack, wait=True)
                shape = Spec(spec.observation_shape, action_dim)
                runs = _train(first, first_stack, data, shape, constants, dict.fromkeys(plan.seeds), None)
            _raise_failures(runs)
            parents = {seed: Saved.open(first.folder(seed), flags.dual_steps) for seed in plan.seeds}
        runs = _train(plan, stack, data, spec, constants, parents, scorer)

    finished = [run for run in runs if not run.failure]
    if plan.schedule.scored and finished:
        print_scores(plan.schedule.steps, {run.folder.name: run.eval_log.rows[-1] for run in finished})
    for run in finished:
        print(f'Run: {run.folder}')
    _raise_failures(runs)
    return [run.folder for run in runs]


def _claim(plan: Plan, stack: contextlib.ExitStack, wait: bool) -> None:
    for seed in sorted(plan.seeds):  # In one order, so that two processes never wait for each other.
        stack.enter_context(claim(plan.folder(seed), wait))
        if Checkpoints(plan.folder(seed)).steps():
            read_flags(plan.folder(seed))


def _raise_failures(runs: Sequence[Run]) -> None:
    if failures := [run.failure for run in runs if run.failure]:
        raise UserError('\n'.join(failures))


def _train(
    plan: Plan,
    stack: contextlib.ExitStack,
    data: Data,
    spec: Spec,
    constants: Arrays,
    parents: dict[int, Saved | None],
    scorer: Scorer | None,
) -> list[Run]:
    flags, schedule = plan.flags, plan.schedule
    learner = Learner(plan.entry.build(plan.config, spec), schedule.steps)
    constants = constants | learner.constants(data.train)
    init, states = jit_once(learner.init), {}
    _announce(plan)
    for seed, parent in parents.items():
        folder = plan.folder(seed)
        record.check_same_data(folder, data)
        if stored := Checkpoints(folder).newest():
            state = restore(learner, stored, folder)
        else:
            state = init(seed, constants)
            state = inherit.inherit(learner, state, parent) if parent else state
        inherited = inherit.fingerprint(parent, plan.frozen) if parent else None
        written = record.reconcile(folder, record.describe(plan, learner, data, state, inherited), int(state.step))
        sinks = Sinks([name for name in PACKAGES if getattr(flags, name)], folder, written)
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
        return Trainer(learner, group, data.train, data.validation, plan.frozen, block)

    if flags.profile:
        _profile(make_trainer([next(iter(states.values()))], 1), plan.folder(plan.seeds[0]) / 'profile')
    with deferred_signals() as stop:
        Loop(schedule, make_trainer, lambda run, step: _score(plan, learner, scorer, run, step, stop), stop).run(states)
    return list(states)


def _score(plan: Plan, learner: Learner, scorer: Scorer | None, run: Run, step: int, stop: threading.Event) -> None:
    assert scorer
    stored, scoring = run.checkpoints.load(step), scoring_of(plan.flags)
    parts = {part: section(stored, part) for part in ('params', 'fixed', 'constants')}
    state = State(step, stored['seed'], optimizer=None, **parts)
    policy, seed = Policy(learner, state, plan.flags.eval_on_cpu), int(state.seed)
    with contextlib.suppress(Abandoned):
        scores = scorer.score(policy, seed, scoring, stop)
        run.log_evaluation(step, scores)
        say(f'{run.folder.name} step {step:,}: {scores["overall"]:.1%} success')
        scorer.film(policy, seed, scoring, run.folder / 'videos', step, stop)


def _announce(plan: Plan) -> None:
    settings = ' '.join(f'{key}={value}'.replace(' ', '') for key, value in plan.config.items())
    say(f'{plan.entry.name}, preset {plan.flags.preset}, {plan.schedule.steps:,} updates: {settings}')
    if plan.borrowed:
        say(f'No settings were published for {plan.entry.name} here. Borrowed: those of {plan.borrowed}.')


def _profile(trainer: Trainer, folder: Path) -> None:
    """On a copy of the state, so that the run is the same with and without it."""
    trainer.advance(2)
    with jax.profiler.trace(folder, create_perfetto_trace=True):
        trainer.advance(10)
    say(f'Trace of 10 updates: {folder}')
