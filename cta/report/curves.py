"""Learning curves, by updates and by wall time."""

import numpy as np

from cta.report import plots
from cta.report.results import OVERALL
from cta.report.rows import Cell, Grid
from cta.report.section import Plot, Section


def curves_section(grid: Grid) -> Section:
    longest = max((max(run.seconds.values(), default=0) for *_, cell in grid.cells for run in cell.runs), default=0)
    unit, length = ('hours', 3600) if longest > 7200 else ('minutes', 60) if longest > 120 else ('seconds', 1)
    figures = []
    for name, axis, seconds in (('updates', 'updates', None), ('time', f'wall time ({unit})', length)):
        found = [(dataset, row.label, _curve(cell, seconds)) for row, dataset, cell in grid.cells]
        panels = {x: {label: curve for at, label, curve in found if at == x and curve} for x in grid.datasets}
        if any(panels.values()):
            figure = plots.curves(panels, [row.label for row in grid.rows], axis)
            figures.append(Plot(f'curves-{name}', f'Success by {axis}.', figure))
    paragraph = (
        'A line is the mean over finished seeds, and its band one standard deviation. Where no seed has finished, the '
        'line is dotted and ends where the slowest seed is. Wall time depends on the device, and on how many seeds '
        'shared it.'
    )
    return Section('curves', 'Learning curves', [paragraph] * bool(figures), [], figures)


def _curve(cell: Cell, seconds: float | None) -> plots.Curve | None:
    """By updates, or by wall time in units of `seconds`. Every point is a mean over the same seeds."""
    runs = cell.finished or [run for run in cell.runs if run.success]
    steps = sorted(set.intersection(*(set(run.success) for run in runs))) if runs else []
    if not steps or (seconds and not all(run.seconds for run in runs)):
        return None
    x = np.array(steps, float)
    if seconds:
        clocks = [np.transpose(sorted({0: 0.0, **run.seconds}.items())) for run in runs]
        x = np.mean([np.interp(steps, at, time, right=np.nan) for at, time in clocks], 0) / seconds
    success = np.array([[run.success[step][OVERALL] for step in steps] for run in runs])
    return plots.Curve(x, success.mean(0), success.std(0, ddof=min(len(runs) - 1, 1)), bool(cell.finished))
