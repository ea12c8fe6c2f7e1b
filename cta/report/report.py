"""Read every run under some folders, and write the report."""

from collections.abc import Sequence
from pathlib import Path

from agents import FIRST_STAGE
from cta.report import details, ooc_section, results
from cta.report.comparison import comparison_section
from cta.report.curves import curves_section
from cta.report.published import renamed
from cta.report.rows import arrange
from cta.report.success import success_section
from cta.report.write import write
from utils.console import say, table
from utils.errors import UserError


def write_report(dirs: Sequence[Path], out: Path | None = None) -> Path:
    """Report on every run under `dirs`. Prints the main table and the page's path, and returns that path."""
    roots = [path.expanduser() for path in dirs]
    out = (out or roots[0] / 'report').expanduser()
    for root in roots:
        if not root.is_dir():
            raise UserError(f'{root} is not a folder. Name the one that holds the runs, such as exp/.')
    if out.is_file():
        raise UserError(f'{out} is a file. Name a folder with --out.')

    found, skipped = results.read_all(roots)
    runs = [renamed(run) for run in found if run.agent != FIRST_STAGE]
    grid = arrange([run for run in runs if run.evaluated])
    unevaluated = [run for run in runs if not run.evaluated and not any(run.folder.glob(ooc_section.PATTERN))]
    skipped |= {run.folder: 'it was trained without evaluation' for run in unevaluated} | dict(grid.repeats)
    for folder, reason in skipped.items():
        say(results.text(f'Skipped {folder}: {reason}.'))

    sections = []
    if grid.rows:
        sections += [success_section(grid), details.unfinished_section(grid)]
        sections += [comparison_section(grid), curves_section(grid), details.tasks_section(grid)]
        sections += [details.parameters_section(grid), details.videos_section(grid)]
        sections += [details.cells_section(grid), details.runs_section(grid)]
    sections += ooc_section.sections(roots)
    if not sections:
        raise UserError(
            f'No evaluated run was found in {", ".join(map(str, roots))}. '
            'Name the --save_dir of runs that were trained with --eval_episodes above 0.'
        )
    page = write([*sections, details.skipped_section(skipped)], out)
    main = sections[0].tables[0]
    print(f'{main.caption}\n{table([main.header, *main.rows])}\nReport: {page.resolve()}')
    return page
