"""Evaluate a saved run. Its logs are left as they are; flags that are not given are the run's own.

cta evaluate RUN_DIR --eval_episodes=50 --video_episodes=1
"""

from cta.options import EvaluateOptions

Flags = EvaluateOptions


def run(flags: Flags) -> None:
    from cta.experiments.evaluate import evaluate

    evaluate(flags)
