"""What a report is made of. All of it is plain text: each output format escapes it in its own way."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOTHING = '–'  # In a cell that has no value.


@dataclasses.dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # Each as long as the header.
    quoted: Collection[int] = ()  # The rows that hold published figures, which are set apart.


@dataclasses.dataclass(frozen=True)
class Plot:
    name: str  # Names its PDF and its PNG.
    caption: str
    figure: 'Figure'


@dataclasses.dataclass(frozen=True)
class Video:
    caption: str
    path: Path


@dataclasses.dataclass(frozen=True)
class Section:
    name: str  # Names the section's files and its anchor in the page, as `success` does `success.csv`.
    title: str
    paragraphs: Sequence[str]
    tables: Sequence[Table]
    plots: Sequence[Plot] = ()
    videos: Sequence[Video] = ()
