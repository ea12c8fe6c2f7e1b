"""Read every run under some folders, and arrange those that the user asks for."""

from pathlib import Path

from agents import FIRST_STAGE
from cta.options import ReportOptions
from cta.report import ooc_section, results
from cta.report.choose import choose
from cta.report.published import renamed
from cta.report.rows import Grid, arrange
from utils.console import say
from utils.errors import UserError


def load(options: ReportOptions, or_studies: bool = False) -> tuple[Grid, dict[Path, str]]:
    """Also gives why each skipped folder was. With `or_studies`, an out-of-combination study may be all there is."""
    roots = [path.expanduser() for path in options.dirs]
    for root in roots:
        if not root.is_dir():
            raise UserError(f'{root} is not a folder. Name the one that holds the runs, such as exp/.')
    found, skipped = results.read_all(roots)
    runs = [renamed(run) for run in found if run.agent != FIRST_STAGE]
    grid = arrange([run for run in runs if run.evaluated])
    studied = {run for run in runs if any(run.folder.glob(ooc_section.PATTERN))}
    skipped |= {x.folder: 'it was trained without evaluation' for x in runs if not x.evaluated and x not in studied}
    skipped |= grid.repeats
    for folder, reason in skipped.items():
        say(results.text(f'Skipped {folder}: {reason}.'))
    if not grid.rows and not (or_studies and studied):
        raise nothing_found(options)
    return choose(grid, options.agents, options.env_names), skipped


def nothing_found(options: ReportOptions) -> UserError:
    return UserError(
        f'No evaluated run was found in {", ".join(map(str, options.dirs))}. '
        'Name the --save_dir of runs that were trained with --eval_episodes above 0.'
    )
