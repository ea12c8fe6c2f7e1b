"""Time one command, count an update's arithmetic, and keep the figures."""

import csv
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from utils.files import write_text
from utils.workers import usable_cores

ROOT = Path(__file__).parents[1]
Figures = dict[str, Any]


def python(*arguments: object, limit: float | None = None) -> tuple[Figures, str]:
    """Wall time and the largest process's peak memory, and the output. At `limit` seconds it is asked to stop."""
    with tempfile.TemporaryFile('w+') as output:
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], cwd=ROOT, stdout=output, stderr=output)
        timer = threading.Timer(limit or threading.TIMEOUT_MAX, process.terminate)
        timer.daemon = True
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        timer.cancel()
        output.seek(0)
        text = output.read()
    stopped = bool(process.returncode and limit and seconds >= limit)
    if process.returncode and not stopped:
        sys.exit(f'{" ".join(map(str, arguments))} failed:\n{text}')
    peak = usage.ru_maxrss / 2 ** (20 if sys.platform == 'darwin' else 10)
    return {'seconds': round(seconds, 2), 'peak_mb': round(peak)} | ({'stopped': True} if stopped else {}), text


def cta(*arguments: object, limit: float | None = None) -> tuple[Figures, str]:
    return python('main.py', *arguments, limit=limit)


def run_dir(output: str) -> Path:
    return Path(output.rpartition('Run: ')[2].splitlines()[0])


def probe(name: str, *arguments: object) -> Figures:
    """Something in `benchmarks.probes`, in a process of its own so that this one never holds a device."""
    return dict(json.loads(python('-m', 'benchmarks.probes', name, *arguments)[1].splitlines()[-1]))


def updates(arguments: Sequence[object], interval: int) -> Figures:
    """The median of five intervals of a run's own log, after one that warms up."""
    figures, output = cta(*arguments, f'--train_steps={6 * interval}', f'--log_interval={interval}')
    rows = list(csv.DictReader((run_dir(output) / 'train.csv').read_text().splitlines()))
    return {
        'ms_per_update': round(1e3 * statistics.median(float(x['time/epoch_time']) for x in rows[1:]), 3),
        **figures,
    }


def machine() -> Figures:
    return {'platform': platform.platform(), 'cores': usable_cores(), **probe('matmul')}


def keep(path: Path, name: str, figures: Figures) -> None:
    """Print one result, and add it to those in the file."""
    print(f'{name:32}', '  '.join(f'{key}={value}' for key, value in figures.items()), flush=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, json.dumps(kept(path) | {name: figures}, indent=2) + '\n')


def kept(path: Path) -> dict[str, Figures]:
    return dict(json.loads(path.read_bytes())) if path.exists() else {}
