"""Put a report's sections together."""

from pathlib import Path

from matplotlib.figure import Figure

from cta.options import ReportOptions
from cta.report import details, ooc_section
from cta.report.ablation import ablation_section
from cta.report.comparison import comparison_section
from cta.report.curves import curves_section
from cta.report.load import load, nothing_found
from cta.report.rows import Grid
from cta.report.section import Section
from cta.report.success import success_section
from cta.report.write import write
from utils.console import table
from utils.errors import UserError


def write_report(options: ReportOptions) -> Path:
    """Prints the main table, any ablation, and the page's path, and returns that path."""
    roots = [path.expanduser() for path in options.dirs]
    out = (options.out or roots[0] / 'report').expanduser()
    if out.is_file():
        raise UserError(f'{out} is a file. Name a folder with --out.')
    grid, skipped = load(options, or_studies=True)
    sections = []
    if grid.rows or options.ablation:
        sections += [success_section(grid, options.published), details.unfinished_section(grid)]
        sections += [*_plotted(grid, options), details.tasks_section(grid)]
        sections += [details.parameters_section(grid), details.videos_section(grid)]
        sections += [details.cells_section(grid), details.runs_section(grid)]
    sections += ooc_section.sections(roots)
    if not sections:
        raise nothing_found(options)
    page = write([*sections, details.skipped_section(skipped)], out)
    for section in (sections[0], *(x for x in sections if x.name == 'ablation')):
        main = section.tables[0].trimmed()
        print(f'{main.caption}\n{table([main.header, *main.rows])}')
    print(f'Report: {page.resolve()}')
    return page


def figures(options: ReportOptions) -> dict[str, Figure]:
    grid, _ = load(options)
    return {plot.name: plot.figure for section in _plotted(grid, options) for plot in section.plots}


def _plotted(grid: Grid, options: ReportOptions) -> list[Section]:
    """The sections that have figures."""
    width = options.figure_width
    ablation = [] if options.ablation is None else [ablation_section(grid, options.ablation, width)]
    return [*ablation, comparison_section(grid, width), curves_section(grid, width)]
