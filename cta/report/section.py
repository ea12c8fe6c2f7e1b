"""What a report is made of. All of it is plain text: each output format escapes it in its own way."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOTHING = '–'  # In a cell that has no value.


class Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # Each as long as the header.
    quoted: Collection[int] = ()  # The rows that hold published figures, which are set apart.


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
