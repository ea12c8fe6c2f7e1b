"""Write sections as one HTML page, one Markdown page, CSV and LaTeX tables, and figure files."""

import base64
import csv
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2

from cta.report import escape
from cta.report.plots import render
from cta.report.section import NOTHING, Best, Section, Table
from utils.files import atomic_write, sole_maker, write_text

DPI = 300
COLUMN_CHARACTERS = 62  # As many as fit across a column of 3.25 inches in 9-point type, shrunk by a tenth.


def write(sections: Sequence[Section], out: Path) -> Path:
    """Returns the page's path. Empty rows, columns, tables and sections are left out."""
    files: dict[str, bytes] = {}
    for plot in (plot for section in sections for plot in section.plots):
        files |= {f'{plot.name}.{suffix}': content for suffix, content in render(plot.figure, DPI).items()}
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name('templates')),
        autoescape=jinja2.select_autoescape(['html.jinja']),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {'tex': escape.latex, 'md': escape.markdown, 'base64': lambda x: base64.b64encode(x).decode()}
    templates.tests['best'] = lambda cell: isinstance(cell, Best)
    templates.globals |= {'columns': _latex_columns, 'is_wide': _is_wide}
    shown = []
    for section in sections:
        tables = []
        for number, whole in enumerate(section.tables, 1):
            if (table := whole.trimmed()).rows:
                name = section.name + f'-{number}' * (number > 1)
                files[f'{name}.csv'] = _csv(whole if whole.records else table).encode('utf-8')
                files[f'{name}.tex'] = templates.get_template('table.tex.jinja').render(table=table).encode()
                tables.append(table)
        if section.paper and (table := section.paper.trimmed()).rows:
            paper = templates.get_template('paper.tex.jinja').render(table=table, name=section.name)
            files[f'{section.name}-paper.tex'] = paper.encode()
        if section.paragraphs or tables or section.plots or section.videos:
            shown.append(section._replace(tables=tables))
    for name in ('report.md', 'report.tex', 'report.html'):
        files[name] = templates.get_template(f'{name}.jinja').render(sections=shown, files=files).encode()
    with sole_maker(out / 'report'):
        listing = out / '.report.files'  # It lets the next report remove stale files, such as `unfinished.csv`.
        stale = set(listing.read_text().split() if listing.exists() else ()) - files.keys()
        for path in out.iterdir():
            if path.name in stale:
                path.unlink()
        write_text(listing, '\n'.join(files))
        for name, content in files.items():
            with atomic_write(out / name) as file:
                file.write(content)
    return out / 'report.html'


def _widths(table: Table) -> list[int]:
    """Each column's longest cell, in characters."""
    return [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]


def _latex_columns(table: Table) -> str:
    """A column of long cells wraps, so that the table need not shrink to fit a page."""
    return ''.join('l' if width <= 45 else 'p{20em}' for width in _widths(table))


def _is_wide(table: Table) -> bool:
    """Whether it takes both columns of a paper. The space between two cells is about two characters."""
    return sum(width + 2 for width in _widths(table)) > COLUMN_CHARACTERS


def _csv(table: Table) -> str:
    text = io.StringIO()
    rows = ([escape.spreadsheet(cell) * (cell != NOTHING) for cell in row] for row in (table.header, *table.rows))
    csv.writer(text, lineterminator='\n').writerows(rows)
    return text.getvalue()
