"""Show what a run's analogies hold: their map, what can be read from them, their neighbours, and the learned value.

cta analogies RUN_DIR
"""

from cta.options import AnalogiesOptions

Flags = AnalogiesOptions


def run(flags: Flags) -> None:
    from cta.studies.analogies.survey import Survey

    Survey(flags).write()
