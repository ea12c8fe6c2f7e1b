"""Turn run folders into one HTML page, with Markdown, CSV and LaTeX tables, and PDF and PNG figures.

cta report exp/ --out=results
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from cta.options import Options, argument, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    dirs: Sequence[Path] = argument("folders to search for runs: this project's, or those of OGBench's trainer")
    out: Path | None = option(None, 'where to write (default: report/ in the first folder)')


def run(flags: Flags) -> None:
    from cta.report.report import write_report

    write_report(flags.dirs, flags.out)
