"""Train every combination of agents, datasets, seeds and settings. The same command again finishes what is left.

  cta sweep --agents=cta,hiql --env_names=table1 --seeds=0-7 --agent.lr=3e-4,1e-3

A setting applies to the agents that have it. List layer sizes as "(256,256),(512,512)".
"""

import shlex
import sys

from cta.commands.flags import spell
from cta.options import SweepOptions

Flags = SweepOptions


def run(flags: Flags) -> None:
    from cta.experiments.sweep import cross, sweep, unfinished

    if not flags.dry_run:
        return sweep(flags, lambda job: shlex.join(['cta', *spell(job)]))
    program = [sys.executable, sys.argv[0]] if sys.argv[0].endswith('.py') else ['cta']
    for job in unfinished(cross(flags), flags.seeds_per_job):
        print(shlex.join([*program, *spell(job.options)]))
