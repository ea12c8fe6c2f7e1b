"""What happens between compiled calls: logging, saving, evaluation and stopping."""

import gc
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import jax

from utils.console import Progress, say
from utils.runs.run import Run, Schedule
from utils.training.state import State, to_arrays
from utils.training.trainer import Trainer, vmaps_seeds

CALL_SECONDS = 1.0  # How long one compiled call should take: about the time that a signal waits.
BLOCK = 50  # Updates in a scan on an accelerator, where each test of a loop's bound is a round trip to the host.


class Loop:
    def __init__(
        self,
        schedule: Schedule,
        make_trainer: Callable[[Sequence[State], int], Trainer],
        evaluate: Callable[[Run, int], None],
        stop: threading.Event,
        accelerated: bool | None = None,
    ) -> None:
        self._schedule, self._make_trainer, self._evaluate, self._stop = schedule, make_trainer, evaluate, stop
        self._accelerated = jax.default_backend() != 'cpu' if accelerated is None else accelerated
        self._evaluations = ThreadPoolExecutor(1)
        self._pending: list[Future[None]] = []

    def run(self, states: dict[Run, State]) -> None:
        """Train every run to the schedule's end. Those that are behind catch up, then all go on together."""
        runs, steps = list(states), self._schedule.steps
        try:
            for run in runs:
                for step in run.unevaluated():
                    self._request_evaluation(run, step)
            while not self._stop.is_set() and (live := [r for r in runs if not r.failure and r.step < steps]):
                start = min(run.step for run in live)
                until = min((run.step for run in live if run.step > start), default=steps)
                self._train([run for run in live if run.step == start], states, until)
            for future in self._pending:
                future.result()
        finally:
            self._stop.set()
            self._evaluations.shutdown(cancel_futures=True)
        for run in runs:
            run.prune()

    def _request_evaluation(self, run: Run, step: int) -> None:
        """An accelerator keeps training while the cores evaluate. A CPU does one, then the other."""

        def evaluate() -> None:
            # After a failure no later step is evaluated, because its row would hide the gap from a restart.
            if not self._stop.is_set():
                try:
                    self._evaluate(run, step)
                except BaseException:
                    self._stop.set()
                    raise

        if self._accelerated:
            self._pending.append(self._evaluations.submit(evaluate))
        else:
            evaluate()

    def _train(self, group: list[Run], states: dict[Run, State], until: int) -> None:
        """Train `group` until that step, a stop or a seed's failure, and bring `states` up to date."""
        schedule = self._schedule
        block = math.gcd(BLOCK, group[0].step, until, *schedule.intervals) if self._accelerated else 1
        gc.collect()  # An earlier trainer, and its copy of the data, are held by reference cycles.
        # A vmap over fewer seeds would round differently. So there every seed keeps its place on the seed axis, and
        # one that is ahead or has failed is replaced by a copy of another, whose results are dropped.
        places = list(states) if vmaps_seeds(jax.local_devices()) else group
        trainer = self._make_trainer([states[run if run in group else group[0]] for run in places], block)
        trainer.compile()

        def of_group[T](results: Sequence[T]) -> dict[Run, T]:
            return {run: result for run, result in zip(places, results, strict=True) if run in group}

        blocks, busy, updates = 1, 0.0, 0
        clock = saved_at = time.monotonic()
        with Progress('train', schedule.steps, 'update', trainer.step) as progress:
            while not self._stop.is_set():
                count = min(blocks * block, min(schedule.next_event(trainer.step), until) - trainer.step)
                began = time.monotonic()
                metrics = of_group(trainer.advance(count))
                now, step = time.monotonic(), trainer.step
                blocks = max(int(count / block * CALL_SECONDS / (now - began)), 1)
                busy, updates = busy + now - began, updates + count
                progress.advance(count)
                for run in group:
                    run.step, run.seconds = step, run.seconds + now - clock
                clock = now

                last = step == until or None in metrics.values()
                if schedule.logs(step):
                    for run, validation in of_group(trainer.validate()).items():
                        if training := metrics[run]:
                            row = _prefixed('training', training) | _prefixed('validation', validation)
                            times = {'time/epoch_time': busy / updates, 'time/total_time': run.seconds}
                            run.log(run.train_log, {'step': step, **row, **times})
                    busy, updates = 0.0, 0
                if last or self._stop.is_set() or schedule.saves(step) or now - saved_at >= schedule.save_seconds:
                    current = of_group(trainer.states())
                    self._save({run: current[run] if metrics[run] else None for run in group}, states)
                    saved_at = time.monotonic()
                if last or any(run.failure for run in group):
                    return
            if trainer.step and trainer.step not in group[0].checkpoints.steps():
                self._save(of_group(trainer.states()), states)

    def _save(self, current: dict[Run, State | None], states: dict[Run, State]) -> None:
        """Save each run's state. A run whose state is None has failed."""
        for run, state in current.items():
            if state is not None:
                states[run] = state
                run.save(to_arrays(state))
            else:
                kept = run.checkpoints.steps()
                run.failure = (
                    f'{run.folder}: a loss or weight was not finite by step {run.step:,}. '
                    + (f'The checkpoint of step {kept[-1]:,} is kept. ' if kept else '')
                    + 'Try a lower --agent.lr, or --agent.standardize=True.'
                )
                if len(states) > 1:
                    say(f'{run.folder.name} stopped on a number that is not finite; the other seeds go on.')
        for run in current:
            if not run.failure and self._schedule.evaluates(run.step):
                self._request_evaluation(run, run.step)


def _prefixed(prefix: str, values: dict[str, float]) -> dict[str, float]:
    return {f'{prefix}/{name}': value for name, value in values.items()}
