"""Evaluate a saved run, and print success rates."""

import contextlib
import dataclasses
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import agents
from cta.experiments.code import code_of
from cta.experiments.record import EVALUATION, evaluation_seed
from cta.experiments.resolve import PAPER, check_evaluation, evaluation_settings
from cta.experiments.saved import SavedRun
from cta.options import EvaluateOptions
from utils.console import say, table
from utils.environments.evaluation import Evaluator
from utils.errors import UserError
from utils.workers import usable_cores


def evaluate(options: EvaluateOptions) -> None:
    saved = SavedRun.open(options.run_dir, options.restore_epoch)
    if not saved.flags['env_name']:
        raise UserError(f'{saved.folder} was trained without --env_name, so there is nowhere to evaluate it.')
    own = saved.flags | {'eval_episodes': saved.flags['eval_episodes'] or PAPER['eval_episodes']}
    filled: dict[str, Any] = {key: own[key] for key in EVALUATION if getattr(options, key) is None}
    options = dataclasses.replace(options, **filled)
    if not options.eval_episodes:
        raise UserError('--eval_episodes must be at least 1 here.')
    check_evaluation(options, saved.flags['agent']['discrete'])
    seed = evaluation_seed(saved.flags, saved.flags['seed'] if options.seed is None else options.seed, saved.step)
    evaluation = evaluation_settings(options)
    with contextlib.closing(Evaluator(saved.flags['env_name'], options.workers or usable_cores())) as evaluator:
        policy = saved.policy(options.agent, options.eval_on_cpu, acts=True)
        say(f'Evaluating in {saved.flags["env_name"]}, under MuJoCo {version("mujoco")}.')
        recorded = saved.flags.get('code', {}).get('environment')
        if recorded and recorded != code_of(agents.first_stage(), saved.flags['env_name']).hashes.get('environment'):
            say(
                "The environment's code has been edited since training, so this result is not comparable with eval.csv."
            )
        print_success(saved.step, {f'of {evaluation.episodes} per task': evaluator.evaluate(policy, seed, evaluation)})
        evaluator.record_videos(policy, seed, evaluation, Path(saved.folder, 'videos'), saved.step)


def print_success(step: int, columns: Mapping[str, Mapping[str, float]]) -> None:
    """`columns` maps a heading to success per task, named as in `eval.csv` or plainly."""
    rows = [[f'success at step {step:,}', *columns, *['mean'] * (len(columns) > 1)]]
    for key in next(iter(columns.values())):
        if key != 'step':
            values = [success[key] for success in columns.values()]
            values += [sum(values) / len(values)] * (len(columns) > 1)
            rows.append([key.removeprefix('evaluation/').removesuffix('_success'), *(f'{x:.1%}' for x in values)])
    print(table(rows))
