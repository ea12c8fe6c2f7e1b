"""Rows compared across datasets: the interquartile mean, and the probability of improvement."""

import functools

from cta.report import plots
from cta.report.rows import Grid, Row
from cta.report.section import NOTHING, Plot, Section, Table
from cta.report.statistics import RESAMPLES, Estimate, improvement, interquartile_mean

RIVALS = 12  # Columns of the table of improvement, which would otherwise grow with the square of the rows.


def comparison_section(grid: Grid, width: float = plots.COLUMN) -> Section:
    scores = {row: {name: cell.scores for name, cell in row.cells.items() if cell.scores} for row in grid.rows}
    means = {row: interquartile_mean(list(samples.values())) for row, samples in scores.items() if samples}
    if not means:
        return Section('comparison', 'Across datasets', [], [])
    ranked = sorted(means, key=lambda row: (-len(scores[row]), list(scores[row]), -means[row].value))
    covers = {row: grid.names(scores[row]) if len(scores[row]) < len(grid.datasets) else 'all' for row in ranked}

    @functools.cache
    def beats(ours: Row, theirs: Row) -> Estimate | None:
        shared = [dataset for dataset in scores[ours] if dataset in scores[theirs]]
        if ours is theirs:
            return None
        if ranked.index(ours) > ranked.index(theirs) and (reverse := beats(theirs, ours)):
            interval = reverse.interval and (100 - reverse.interval[1], 100 - reverse.interval[0])
            return Estimate(100 - reverse.value, interval)
        return improvement([scores[ours][x] for x in shared], [scores[theirs][x] for x in shared])

    caption = 'Interquartile mean of success, in percent, with its 95% interval.'
    lines = [[row.label, str(means[row]), str(sum(map(len, scores[row].values()))), covers[row]] for row in ranked]
    tables = [Table(caption, ['agent', 'interquartile mean', 'runs', 'datasets'], lines)]
    if len(ranked) > 1:
        shortened = f' Columns are the first {RIVALS} rows.' * (len(ranked) > RIVALS)
        about = (
            "Probability, in percent, that a run of the row's agent beats a run of the column's, on the datasets that "
            f'both have. A tie counts half. Both need two seeds on each of those datasets.{shortened}'
        )
        lines = [[row.label, *(str(beats(row, rival) or NOTHING) for rival in ranked[:RIVALS])] for row in ranked]
        tables.append(Table(about, ['agent', *(row.label for row in ranked[:RIVALS])], lines))
    paragraph = (
        'The interquartile mean is the mean of the middle half of all runs, so rows compare only where their datasets '
        f'are the same. Intervals are percentiles of {RESAMPLES:,} bootstrap resamples of the seeds within each '
        'dataset (Agarwal et al., 2021). A dataset with one seed gives no interval, and with few they are too narrow.'
    )
    total = len(grid.datasets)
    partial = {row: f', on {len(scores[row])} of {total} datasets' * (len(scores[row]) < total) for row in ranked}
    figure = plots.intervals({row.label + partial[row]: means[row] for row in ranked}, 'interquartile mean (%)', width)
    return Section('comparison', 'Across datasets', [paragraph], tables, [Plot('iqm', caption, figure)])
