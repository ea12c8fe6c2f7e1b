"""Evaluate a saved run. Its logs are left as they are; flags that are not given are the run's own.

cta evaluate RUN_DIR --eval_episodes=50 --video_episodes=1
cta evaluate RUN_DIR --env_name=pointmaze-large-navigate-v0 --tasks=1,3 --out=large --trajectories
"""

from cta.options import EvaluateOptions
from utils.errors import UserError

Flags = EvaluateOptions


def run(flags: Flags) -> None:
    if flags.trajectories and not flags.out:
        raise UserError('--trajectories needs --out, the folder to write them to.')
    from cta.experiments.evaluate import evaluate, print_success

    result = evaluate(flags)
    print_success(result.settings['step'], {f'of {result.settings["eval_episodes"]} per task': result.success})
    if flags.out:
        print(f'Episodes: {flags.out / "episodes.csv"}')
