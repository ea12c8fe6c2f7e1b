"""Play a run's episodes, and write one HTML page on how they fail: objects, videos, values, subgoals and losses.

cta diagnose RUN_DIR --tasks=2,4
"""

from cta.options import DiagnoseOptions

Flags = DiagnoseOptions


def run(flags: Flags) -> None:
    from cta.diagnosis.diagnose import diagnose

    print(f'Diagnosis: {diagnose(flags)}')
