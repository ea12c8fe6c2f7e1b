"""CSV logs that survive a kill at any moment."""

import csv
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from utils.errors import UserError
from utils.files import naming, write_text

Row = Mapping[str, float]


def _text(columns: Sequence[str], rows: Sequence[Row], header: bool) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator='\n')
    if header:
        writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


class CsvLog:
    def __init__(self, path: Path, last_step: int) -> None:
        """Open a log to resume from `last_step`. Later rows, and a row that was cut off, are dropped."""
        self._path = path
        text = path.read_text('utf-8-sig', errors='replace') if path.exists() else ''
        try:
            self.rows: list[Row] = [
                {key: int(cell) if key == 'step' else float(cell) for key, cell in row.items() if cell}
                for row in csv.DictReader(io.StringIO(text[: text.rfind('\n') + 1]))
                if int(row['step']) <= last_step
            ]
        except (ValueError, KeyError, TypeError, csv.Error):
            raise UserError(f'{path} is damaged. Fix it, or move it away to resume without its rows.') from None
        self._columns = list(dict.fromkeys(key for row in self.rows for key in row))
        if not self.rows:
            path.unlink(missing_ok=True)
        elif text != _text(self._columns, self.rows, header=True):
            write_text(path, _text(self._columns, self.rows, header=True))

    @property
    def last_step(self) -> int:
        return int(self.rows[-1]['step']) if self.rows else 0

    def append(self, row: Row) -> None:
        if new := [key for key in row if key not in self._columns]:
            self._columns += new
            write_text(self._path, _text(self._columns, [*self.rows, row], header=True))
        else:
            with naming(self._path), self._path.open('a', encoding='utf-8') as file:
                file.write(_text(self._columns, [row], header=False))
                file.flush()
                os.fsync(file.fileno())
        self.rows.append(row)
