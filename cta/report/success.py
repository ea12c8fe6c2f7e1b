"""The main table, with the published figures, their sources, and how the runs differ from their protocol."""

from collections.abc import Mapping
from typing import NamedTuple

from cta.report import published, scores
from cta.report.results import FOREIGN, UNSET, WHOLE_GOALS, text
from cta.report.rows import Grid, Row, group, label_of
from cta.report.section import NOTHING, Section, Table
from utils.data.catalog import TABLE1

SAME = 'none found'
WORDING = {  # How to say that a condition is not the published one.
    'goals': 'goals: {} (published: {})',
    'data': 'the data is {} (published: {})',
    'dataset_episodes': '{} episodes of data',
    'dataset_shards': 'shards of data: {} (published: {})',
    'preset': 'the {} preset',
    'precision': 'trained in {} (published: {})',
    'mujoco': 'MuJoCo {} (published: {})',
    'train_steps': '{} updates (published: {})',
    'eval_episodes': '{} episodes per task (published: {})',
    'eval_tasks': 'only the first {} tasks',
    'dual_steps': '{} more updates in a first stage',
    'batch_size': 'a batch of {} (published: {})',
}


class _Quote(NamedTuple):
    """A row of published figures."""

    label: str
    figures: Mapping[str, published.Figure]  # By dataset.
    cells: list[str]


def success_section(grid: Grid, quote: bool = True) -> Section:
    """`quote` adds the published figures."""
    quotes = _quotes(grid) if quote else {}
    rules = group((run for *_, cell in grid.cells for run in cell.finished), lambda run: len(run.score_steps))
    groups = sorted({cell.conditions['run_group'] for *_, cell in grid.cells})
    paragraphs = [
        f"A run's score is the mean of its last three evaluations (runs here: {len(rules.get(3, []))}); at the "
        'published lengths, of those at 800K, 900K and 1M updates on states, or 300K, 400K and 500K on pixels. Without '
        f'three from 60% of training on, it is the last evaluation (runs here: {len(rules.get(1, []))}). It is never '
        'the best checkpoint. Unfinished runs are not counted. The standard deviation is that of a sample, with n − 1.',
        f'Runs are pooled only if they differ in nothing but the seed. Run groups: {", ".join(groups)}.',
    ]
    if any(row.marks for row in grid.rows):
        paragraphs.append(
            'In a row marked goals=, the goal is a part of the state, which tells the agent what matters. '
            'Such a row does not compare with those whose goal is a whole observation.'
        )
    tables = [_main(grid, quotes), *([_departures(grid), _sources(grid, quotes)] if quotes else [])]
    return Section('success', 'Success', paragraphs, tables, paper=_paper(grid.finished(), quote))


def _quotes(grid: Grid) -> dict[Row, _Quote]:
    """By the row that each stands under, which is its agent's last."""
    quotes = {}
    for agent, rows in group(grid.rows, lambda row: row.agent).items():
        figures = {x: figure for x in grid.datasets if (figure := published.figure(agent, x))}
        if any(x in figures for row in rows for x in row.cells):
            name = next((row.title for row in rows if row.title and [*row.differences] == row.marks), rows[-1].name)
            quotes[agent] = rows[-1], name, figures
    result = {}
    for agent, (row, name, figures) in quotes.items():
        if (other := published.compared_with(agent)) == agent:
            goals = sorted({figure.source.protocol['goals'] for figure in figures.values()} - {WHOLE_GOALS})
            label = label_of(f'published {name}', [f'goals={x}' for x in goals])
        elif other in quotes:
            continue  # These figures are shown already.
        else:
            label = f'published {other} (none for {name})'
        cells = [figures[x].text if x in figures else NOTHING for x in grid.datasets]
        means: list[float | None] = [figures[x].mean if x in figures else None for x in grid.datasets]
        if set(grid.datasets) == set(TABLE1) and other in published.MEANS:
            means = [published.MEANS[other]]  # The source's own rounding.
        result[row] = _Quote(label, figures, cells + [scores.mean(means)] * (len(cells) > 1))
    return result


def _note(grid: Grid, quotes: Mapping[Row, _Quote]) -> str:
    """What a caption says of the published rows."""
    if not quotes:
        return ''
    names = dict.fromkeys(figure.source.name for quote in quotes.values() for figure in quote.figures.values())
    note = f' Published rows are from {"; ".join(names)}.'
    note += ' Brackets hold 95% intervals.' * any('[' in cell for quote in quotes.values() for cell in quote.cells)
    differs = any(row[-1] != SAME for row in _departures(grid).rows)
    return note + ' The protocol here differs from the published one.' * differs


def _main(grid: Grid, quotes: Mapping[Row, _Quote]) -> Table:
    lines, quoted = [], []
    for row in grid.rows:
        lines.append([row.label, *scores.summaries(grid, row.cells), scores.episodes(list(row.cells.values()))])
        if quote := quotes.get(row):
            episodes = dict.fromkeys(text(x.source.protocol['eval_episodes']) for x in quote.figures.values())
            quoted.append(len(lines))
            lines.append([quote.label, *quote.cells, '/'.join(episodes)])
    header = ['agent', *scores.header(grid), 'episodes per task']
    return Table(scores.CAPTION + _note(grid, quotes), header, lines, quoted)


def _paper(grid: Grid, quote: bool) -> Table:
    quotes = _quotes(grid) if quote else {}
    lines = [scores.Line([row.label], row.cells, tuple(row.marks)) for row in grid.rows]
    among = ' among rows with the same goals' * (len({line.rivals for line in lines}) > 1)
    table = scores.paper_table(grid, ['agent'], lines, f'The highest measured mean{among} is in bold.')
    rows = [*table.rows, *([x.label, *x.cells] for x in quotes.values())]
    return Table(table.caption + _note(grid, quotes), table.header, rows, range(len(table.rows), len(rows)))


def _sources(grid: Grid, quotes: Mapping[Row, _Quote]) -> Table:
    uses = [(figure.source, row, x) for row, quote in quotes.items() for x, figure in quote.figures.items()]
    lines = []
    for source, used in group(uses, lambda use: use[0]).items():
        agents = ', '.join(dict.fromkeys(published.compared_with(row.agent) for _, row, _ in used))
        datasets = grid.names(dict.fromkeys(dataset for *_, dataset in used))
        lines.append([agents, datasets, f'{source.name}. {source.about}', _protocol(source)])
    return Table('Where the published figures come from.', ['agents', 'datasets', 'source', 'protocol'], lines)


def _protocol(source: published.Source) -> str:
    protocol = source.protocol
    parts = [
        f'{protocol["dataset_shards"]:,}M transitions' if protocol['dataset_shards'] else 'official data',
        'whole observations as goals' if protocol['goals'] == WHOLE_GOALS else f'{protocol["goals"]} goals',
        f'{source.seeds} seeds',
        f'{protocol["eval_episodes"]} episodes per task',
        f'evaluated after {", ".join(f"{step // 1000}K" for step in source.scored_at)} updates',
        f'MuJoCo {protocol.get("mujoco", "version unknown")}',
    ]
    return '; '.join(parts + [f'a batch of {protocol.get("batch_size")}'] * ('batch_size' in protocol))


def _departures(grid: Grid) -> Table:
    lines = []
    for row in grid.rows:
        figures = {x: published.figure(row.agent, x) for x in row.cells}
        compared = {x: _differences(row, x, figure.source) for x, figure in figures.items() if figure}
        for differences, datasets in group(compared, compared.__getitem__).items():
            every = len(datasets) == len(grid.datasets) > 1
            lines.append([row.label, 'all' if every else grid.names(datasets), differences])
    caption = "Where the protocol differs from the published one, as far as the runs' folders show."
    if not all(run.defaults for *_, cell in grid.cells for run in cell.runs):
        caption += ' Where a folder does not record its defaults, only the settings that agents share are checked.'
    return Table(caption, ['agent', 'datasets', 'differences'], lines)


def _differences(row: Row, dataset: str, source: published.Source) -> str:
    cell, found = row.cells[dataset], []
    ours = {**cell.runs[0].settings, **cell.conditions}
    if row.agent in published.STAND_INS:
        found.append(f'another agent than {published.compared_with(row.agent)}')
    if ours['trainer'] == FOREIGN:
        found.append("OGBench's trainer does not record the data or the MuJoCo version")
        del ours['mujoco']
    for key, value in source.protocol.items():
        if key in ours and ours[key] != text(value):
            values = ('none' if x == UNSET else x for x in (ours[key], text(value)))
            found.append(WORDING.get(key, key + '={}').format(*values))
    found += [f'{key}={value}' for key, value in cell.changed.items() if key not in source.protocol]
    found += [f'edited {key} code' for key in cell.runs[0].code]
    if len(cell.finished) != source.seeds:
        found.append(f'finished seeds: {len(cell.finished)} (published: {source.seeds})')
    if cell.finished and (steps := cell.finished[0].score_steps) != source.scored_at:
        found.append('only the last evaluation counts' if len(steps) == 1 else f'evaluations at {text(steps)} count')
    return '; '.join(found) or SAME
