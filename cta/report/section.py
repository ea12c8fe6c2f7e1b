"""What a report is made of. All of it is plain text: each output format escapes it in its own way."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOTHING = '–'  # In a cell that has no value.


class Best(str):
    """A cell that a paper's table sets in bold."""


class Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # Each as long as the header.
    quoted: Collection[int] = ()  # The rows that hold published figures, which are set apart.
    records: bool = False  # Whether programs read it, so that its CSV file keeps every column.

    def trimmed(self) -> 'Table':
        """Without the rows and columns that hold no value. A row's first cell is its name."""
        rows = {i: row for i, row in enumerate(self.rows) if len(row) == 1 or set(row[1:]) != {NOTHING}}
        columns = [j for j in range(len(self.header)) if any(row[j] != NOTHING for row in rows.values())]
        return self._replace(
            header=[self.header[j] for j in columns],
            rows=[[row[j] for j in columns] for row in rows.values()],
            quoted=[new for new, old in enumerate(rows) if old in self.quoted],
        )


class Plot(NamedTuple):
    name: str  # Names its PDF and its PNG.
    caption: str
    figure: 'Figure'


class Video(NamedTuple):
    caption: str
    path: Path


class Section(NamedTuple):
    name: str  # Names the section's files and its anchor in the page, as `success` does `success.csv`.
    title: str
    paragraphs: Sequence[str]
    tables: Sequence[Table]
    plots: Sequence[Plot] = ()
    videos: Sequence[Video] = ()
    paper: Table | None = None  # Its first table as a paper prints it.
