"""Train an agent and evaluate it. The same command again resumes.

  cta --agent=agents/cta.py --env_name=scene-play-v0

--agent.KEY=VALUE changes one of the agent's settings; --dry_run lists them.
"""

import json

from cta.options import TrainOptions

Flags = TrainOptions


def run(flags: Flags) -> None:
    from cta.experiments.resolve import resolve

    experiment = resolve(flags)
    if flags.dry_run:
        print(json.dumps(experiment.summary | {'run_dirs': list(map(str, experiment.folders.values()))}, indent=2))
        return
    from cta.experiments.train import train

    train(experiment)
