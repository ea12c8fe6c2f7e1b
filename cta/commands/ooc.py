"""The out-of-combination study: cut (task, context) pairs from the data, train, and ask for exactly those pairs.

  cta ooc --env_name=scene-play-v0 --agents=cta,hiql_analogy

The flags of training apply; --agent.KEY and --dual_steps apply to the agents that have them. The same command again
goes on where it stopped.
"""

from cta.options import StudyOptions

Flags = StudyOptions


def run(flags: Flags) -> None:
    from cta.studies.ooc.study import conduct

    conduct(flags)
