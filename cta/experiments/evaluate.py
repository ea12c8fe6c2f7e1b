"""Evaluate a saved run or a policy, in its own environment or in another. A run's own results are never written to."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import gymnasium

import agents
from cta.evaluation import Evaluation
from cta.experiments import goals
from cta.experiments.code import code_of
from cta.experiments.record import EVALUATION, evaluation_seed
from cta.experiments.resolve import PAPER, check_evaluation, evaluation_settings
from cta.experiments.saved import SavedRun
from cta.options import EpisodeOptions, EvaluateOptions
from cta.policy import Policy
from utils.console import say, table
from utils.environments.episodes import Episode
from utils.environments.evaluation import EvaluationSettings, Evaluator
from utils.environments.tasks import choose, read_tasks
from utils.errors import UserError
from utils.workers import usable_cores


@dataclasses.dataclass(frozen=True)
class Setup:
    """A policy and an environment that fit each other, and the episodes to play."""

    policy: Policy
    evaluator: Evaluator
    settings: EvaluationSettings
    seed: tuple[int, int]
    saved: SavedRun | None

    def episodes(self, record: bool = False) -> list[tuple[str, Episode]]:
        """Each with its task's name. An `episode_seed` starts with the seed, the task's number and the episode's."""
        episodes = self.evaluator.episodes(self.seed, self.settings, self.settings.episodes)
        return [(task, dataclasses.replace(episode, record=record)) for task, episode in episodes]


def evaluate(options: EpisodeOptions, policy: Policy | None = None, env: Any = None) -> Evaluation:
    """Evaluate `policy`, or else the run that the options name. `env` is an environment object, in place of a name."""
    elsewhere = policy or options.env_name or options.task_file
    if options.video_episodes and (env is not None or (elsewhere and not options.out)):
        raise UserError("--video_episodes needs --out here, and the environment's name in place of an object.")
    out = options.out and options.out.expanduser()
    if out:
        _check_out(out)
    with set_up(options, policy, env) as setup:
        episodes, step = setup.episodes(options.trajectories), int(setup.policy.state.step)
        outcomes = setup.evaluator.play(setup.policy, [x for _, x in episodes], setup.settings.temperature)
        evaluation = Evaluation.of(episodes, outcomes, _describe(setup, step))
        if out:
            out.mkdir(parents=True, exist_ok=True)
            evaluation.write(out)
        if folder := out or (setup.saved and setup.saved.folder):
            setup.evaluator.record_videos(setup.policy, setup.seed, setup.settings, folder / 'videos', step)
    return evaluation


@contextlib.contextmanager
def set_up(options: EpisodeOptions, policy: Policy | None = None, env: Any = None) -> Iterator[Setup]:
    """Refuse all that could not be evaluated. Options that are not given are the run's own, if there is a run."""
    saved = SavedRun.open(options.run_dir, options.restore_epoch) if isinstance(options, EvaluateOptions) else None
    own: dict[str, Any] = saved.flags if saved else dict.fromkeys(('env_name', *EVALUATION))
    env_name, oracle_columns = goals.named(options.env_name or own['env_name'])
    if env is None and not env_name:
        raise UserError(
            f'{saved.folder} was trained without an environment. Name one with --env_name.'
            if saved
            else 'A policy does not know its environment. Pass one, as in cta.evaluate(policy, env).'
        )
    if env is not None and not isinstance(env, gymnasium.Env):
        raise UserError(f'The environment must be one gymnasium.Env, or its name, not a {type(env).__name__}.')
    at_home = env is None and env_name == own['env_name']
    options = _filled(options, own, at_home)
    with contextlib.closing(
        Evaluator(env_name if env is None else env, options.workers or usable_cores())
    ) as evaluator:
        policy = saved.policy(vars(options)['agent'], bool(options.eval_on_cpu), acts=True) if saved else policy
        assert policy
        check_evaluation(options, policy.learner.agent.config.discrete)
        if oracle_columns and oracle_columns != policy.learner.agent.spec.goal_columns:
            raise UserError(f'This policy was not trained on oracle goals. Pass --env_name={env_name}')
        policy.check_fits(evaluator.spaces)
        if evaluator.spaces.fault and not at_home:
            raise UserError(evaluator.spaces.fault)
        settings = _with_tasks(options, evaluator)
        say(f'Evaluating in {evaluator.env_name}, under MuJoCo {version("mujoco")}.')
        recorded = at_home and own.get('code', {}).get('environment')
        if recorded and recorded != code_of(agents.first_stage(), env_name).hashes.get('environment'):
            say(
                "The environment's code has been edited since training, so this result is not comparable with eval.csv."
            )
        seed, step = int(policy.state.seed) if options.seed is None else options.seed, int(policy.state.step)
        yield Setup(policy, evaluator, settings, evaluation_seed(own, seed, step) if saved else (seed, step), saved)


def _filled(options: EpisodeOptions, own: Mapping[str, Any], at_home: bool) -> EpisodeOptions:
    if options.tasks is not None and options.eval_tasks:
        raise UserError('Give --tasks or --eval_tasks, not both.')
    defaults = {key: own[key] for key in EVALUATION} | {'eval_episodes': own['eval_episodes'] or PAPER['eval_episodes']}
    if options.tasks is not None or options.task_file or not at_home:
        del defaults['eval_tasks']
    defaults['eval_on_cpu'] = own.get('defaults', {}).get('eval_on_cpu', True)
    filled: dict[str, Any] = {key: x for key, x in defaults.items() if getattr(options, key) is None}
    options = dataclasses.replace(options, **filled)
    if not options.eval_episodes:
        raise UserError('--eval_episodes must be at least 1 here.')
    return options


def _with_tasks(options: EpisodeOptions, evaluator: Evaluator) -> EvaluationSettings:
    from_file = read_tasks(options.task_file, bool(evaluator.spaces.tasks)) if options.task_file else ()
    settings = dataclasses.replace(evaluation_settings(options), chosen=from_file)
    if from_file and (settings.tasks or 0) > len(from_file):
        raise UserError(f'--eval_tasks={settings.tasks}, but {options.task_file} has {len(from_file)}.')
    tasks = evaluator.tasks(settings)
    tasks = tasks if options.tasks is None else choose(tasks, options.tasks)
    if from_file:
        evaluator.check_tasks(tasks)
    return dataclasses.replace(settings, chosen=tasks)


def _check_out(out: Path) -> None:
    if (out / 'flags.json').exists():
        raise UserError(f"{out} is a run's folder. Name one for this evaluation, as in --out={out / 'evaluation'}")
    for file in (out / 'episodes.csv', out / 'trajectories.npz'):
        if file.exists() and not (out / 'evaluation.json').exists():
            raise UserError(f"{file} is not an earlier evaluation's, and would be lost. Choose another --out.")
    try:
        tempfile.TemporaryFile(dir=next(path for path in (out, *out.absolute().parents) if path.exists())).close()
    except OSError as error:
        raise UserError(f'Cannot write to {out} ({error.strerror}). Choose another --out.') from None


def _describe(setup: Setup, step: int) -> dict[str, Any]:
    settings, columns = setup.settings, setup.policy.learner.agent.spec.goal_columns
    return {
        'run_dir': setup.saved and str(setup.saved.folder.resolve()),
        'step': step,
        'env_name': setup.evaluator.env_name,
        'goal_columns': columns and list(columns),
        'tasks': {task.name: task.options for task in settings.chosen},
        'seed': setup.seed[0],
        'eval_episodes': settings.episodes,
        'eval_temperature': settings.temperature,
        'eval_gaussian': settings.gaussian,
        'mujoco': version('mujoco'),
    }


def print_success(step: int, columns: Mapping[str, Mapping[str, float]]) -> None:
    """`columns` maps a heading to success per task, named as in `eval.csv` or plainly."""
    rows = [[f'success at step {step:,}', *columns, *['mean'] * (len(columns) > 1)]]
    for key in next(iter(columns.values())):
        if key != 'step':
            values = [success[key] for success in columns.values()]
            values += [sum(values) / len(values)] * (len(columns) > 1)
            rows.append([key.removeprefix('evaluation/').removesuffix('_success'), *(f'{x:.1%}' for x in values)])
    print(table(rows))
