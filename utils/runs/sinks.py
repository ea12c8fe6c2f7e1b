"""Optional copies of the logs. The CSV files are the record, so a sink that fails is dropped and the run goes on."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from utils.console import say
from utils.runs.logs import Row

PACKAGES = {'tensorboard': 'tensorboardX', 'wandb': 'wandb'}


class TensorBoard:
    def __init__(self, folder: Path, flags: Mapping[str, Any]) -> None:
        # `SummaryWriter` is not used, because its thread dies on a full disk and its queue then blocks the run.
        from tensorboardX.event_file_writer import EventsWriter

        (folder / 'tensorboard').mkdir(exist_ok=True)
        self._writer = EventsWriter(str(folder.resolve() / 'tensorboard' / 'events'), f'.{time.time_ns()}')

    def write(self, row: Row) -> None:
        from tensorboardX.proto.event_pb2 import Event

        values = [{'tag': name, 'simple_value': value} for name, value in row.items() if name != 'step']
        self._writer.write_event(Event(wall_time=time.time(), step=int(row['step']), summary={'value': values}))
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


class Wandb:
    def __init__(self, folder: Path, flags: Mapping[str, Any]) -> None:
        import wandb

        self._run = wandb.init(
            project='CTA',
            group=flags['run_group'],
            name='/'.join(folder.parts[-3:]),
            id=hashlib.sha256(f'{folder.resolve()}{flags["created"]}'.encode()).hexdigest()[:16],
            resume='allow',
            reinit='create_new',
            dir=folder,
            config=dict(flags),
        )
        self._run.define_metric('*', step_metric='step')  # Evaluations can arrive after later training rows.

    def write(self, row: Row) -> None:
        self._run.log(dict(row))

    def close(self) -> None:
        self._run.finish()


class Sinks:
    def __init__(self, names: Iterable[str], folder: Path, flags: Mapping[str, Any]) -> None:
        self._sinks: dict[str, Any] = {name: {'tensorboard': TensorBoard, 'wandb': Wandb}[name] for name in names}
        self._lock = threading.Lock()  # On an accelerator, training and evaluation write from two threads.
        self._sinks = self._each(lambda kind: kind(folder, flags))

    def write(self, row: Row) -> None:
        with self._lock:
            self._each(lambda sink: sink.write(row))

    def close(self) -> None:
        self._each(lambda sink: sink.close())

    def _each(self, action: Callable[[Any], Any]) -> dict[str, Any]:
        results = {}
        for name, sink in list(self._sinks.items()):
            try:
                results[name] = action(sink)
            except Exception as error:
                say(f'Going on without {name}, which failed: {error}')
                self._sinks.pop(name, None)
        return results
