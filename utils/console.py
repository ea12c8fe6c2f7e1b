"""Progress and notes: bars in a terminal or a notebook, and plain lines in a log file."""

import sys
import time
from collections.abc import Sequence
from typing import Any, Self

from tqdm import tqdm

LINE_SECONDS, NOTEBOOK_SECONDS = 30, 0.5


def _notebook() -> Any:
    """IPython's display module, if this is a notebook's kernel. Nothing is imported to find that out."""
    shell = sys.modules['IPython'].get_ipython() if 'IPython' in sys.modules else None
    return sys.modules['IPython'].display if hasattr(shell, 'kernel') else None


def say(message: str) -> None:
    """On standard error, but for a notebook, which would show that as a failure."""
    tqdm.write(message, file=sys.stdout if _notebook() else sys.stderr)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as aligned text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return '\n'.join('  '.join(map(str.ljust, row, widths)).rstrip() for row in rows)


class Progress:
    """Work done, with speed and time left. In a notebook it is one line that is redrawn, and needs no widgets."""

    def __init__(self, title: str, total: int | None, unit: str, done: int = 0) -> None:
        self._style: dict[str, Any] = {'unit': unit, 'unit_scale': unit == 'B', 'initial': done}
        self._title, self._total, self._done = title, total, done
        self._start = self._last_line = time.monotonic()
        notebook = _notebook()
        self._output = notebook and notebook.display({'text/plain': self._line(80)}, raw=True, display_id=True)
        self._bar = tqdm(desc=title, total=total, disable=True if notebook else None, leave=False, **self._style)

    def _line(self, width: int) -> str:
        """A width of 0 leaves out the bar itself."""
        elapsed = time.monotonic() - self._start
        return str(tqdm.format_meter(self._done, self._total, elapsed, width, self._title, **self._style))

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        self._bar.update(amount)
        now = time.monotonic()
        if self._bar.disable and now - self._last_line >= (NOTEBOOK_SECONDS if self._output else LINE_SECONDS):
            self._last_line = now
            if self._output:
                self._output.update({'text/plain': self._line(80)}, raw=True)
            else:
                say(self._line(0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self._bar.close()
        if self._output:
            self._output.update({'text/plain': self._line(80)}, raw=True)
