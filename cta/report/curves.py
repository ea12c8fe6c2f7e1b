"""Learning curves, by updates and by wall time."""

import numpy as np

from cta.report import plots
from cta.report.results import OVERALL
from cta.report.rows import Cell, Grid
from cta.report.section import Plot, Section


def curves_section(grid: Grid, width: float = plots.COLUMN) -> Section:
    runs = [run for *_, cell in grid.cells for run in cell.runs]
    longest = max((run.seconds_at(max(run.seconds)) for run in runs if run.seconds), default=0)
    unit, length = ('hours', 3600) if longest > 7200 else ('minutes', 60) if longest > 120 else ('seconds', 1)
    figures = []
    for name, axis, seconds in (('updates', 'updates', None), ('time', f'wall time ({unit})', length)):
        found = [(dataset, row.label, _curve(cell, seconds)) for row, dataset, cell in grid.cells]
        panels = {
            title: {label: curve for at, label, curve in found if at == dataset and curve}
            for dataset, title in grid.datasets.items()
        }
        if any(panels.values()):
            figure = plots.curves(panels, [row.label for row in grid.rows], axis, width)
            figures.append(Plot(f'curves-{name}', f'Success by {axis}.', figure))
    paragraph = (
        'A line is the mean over finished seeds, and its band one standard deviation. Where no seed has finished, the '
        'line is dotted and ends where the slowest seed is. Wall time depends on the device, and on how many seeds '
        'shared it.'
    )
    if any(run.inherited_seconds != 0 for run in runs):
        paragraph += (
            ' It includes a first stage, or the run that weights were taken from. The count of updates does not.'
        )
    if unknown := [row.label for row, _, cell in grid.cells if any(x.inherited_seconds is None for x in cell.runs)]:
        paragraph += f' That time is not recorded, and so is missing, for: {"; ".join(dict.fromkeys(unknown))}.'
    return Section('curves', 'Learning curves', [paragraph] * bool(figures), [], figures)


def _curve(cell: Cell, seconds: float | None) -> plots.Curve | None:
    """By updates, or by wall time in units of `seconds`. Every point is a mean over the same seeds."""
    runs = cell.finished or [run for run in cell.runs if run.success]
    steps = sorted(set.intersection(*(set(run.success) for run in runs))) if runs else []
    if not steps or (seconds and not all(run.seconds for run in runs)):
        return None
    x = np.array(steps, float)
    if seconds:
        x = np.mean([[run.seconds_at(step) for step in steps] for run in runs], 0) / seconds
    success = np.array([[run.success[step][OVERALL] for step in steps] for run in runs])
    return plots.Curve(x, success.mean(0), success.std(0, ddof=min(len(runs) - 1, 1)), bool(cell.finished))
