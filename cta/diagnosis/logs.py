"""A run's logs as figures: each training loss beside its validation loss, and success."""

import csv
from pathlib import Path

import numpy as np

from cta.diagnosis import plots
from utils.errors import UserError


def read_log(path: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each column's steps and values. A last row that is still being written is left out."""
    text = path.read_text('utf-8-sig', errors='replace') if path.exists() else ''
    reader = csv.DictReader(text[: text.rfind('\n') + 1].splitlines())
    try:
        rows = list(reader)
        points = {key: [(float(x['step']), float(x[key])) for x in rows if x[key]] for key in reader.fieldnames or ()}
    except (ValueError, KeyError, csv.Error):
        raise UserError(f'{path} is damaged. Fix it, or move it away.') from None
    return {key: tuple(np.transpose(x)) for key, x in points.items() if x}


def log_figures(folder: Path, step: int) -> dict[str, bytes]:
    """By title. `step` is that of the checkpoint."""
    train, figures = read_log(folder / 'train.csv'), {}
    if success := read_log(folder / 'eval.csv').get('evaluation/overall_success'):
        figures['success (%)'] = plots.curves(
            'success (%)', {'overall': (success[0], 100 * success[1])}, step, ylim=(-3, 103)
        )
    for key in train:
        if key.startswith('training/') and key.endswith('_loss'):
            name = key.removeprefix('training/')
            lines = {kind: train[f'{kind}/{name}'] for kind in ('training', 'validation') if f'{kind}/{name}' in train}
            figures[name] = plots.curves(name, lines, step)
    return figures
