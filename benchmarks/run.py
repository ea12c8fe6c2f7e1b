"""Time every agent and every command, through the command line, on small and large inputs.

  python -m benchmarks.run --only='update/*,start,report/*'

Updates are timed on random numbers of the real sizes. Figures are printed, and kept in OUT/timings.json.
"""

import dataclasses
import functools
import sys
import tempfile
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

import agents
from benchmarks import measure
from benchmarks.commands import LARGE, SMALL, Commands
from benchmarks.measure import Figures, cta
from cta.commands.flags import parse
from cta.options import Options, option
from utils.errors import UserError, unknown

SCENE, PUZZLE_4X6, IMAGE = (40,), (115,), (64, 64, 3)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    only: str = option('*', 'patterns of the cases to time, with commas between')
    updates: int = option(5, 'in each of the five timed intervals; use 1000 on an accelerator', 1)
    episodes: int = option(4, 'per task to evaluate; five times as many are generated', 1)
    out: Path = option(Path('exp/benchmarks'), 'where the figures go')


@dataclasses.dataclass(frozen=True)
class Bench:
    flags: Flags
    folder: Path
    gflops: float

    def fresh(self, *arguments: object) -> list[object]:
        return [*arguments, f'--save_dir={tempfile.mkdtemp(dir=self.folder)}', f'--dataset_dir={self.folder}']

    def data(self, shape: tuple[int, ...], episodes: int) -> str:
        path = self.folder / f'{shape[0]}-{episodes}.npz'
        if not path.exists():  # Made elsewhere: a child's peak memory starts at this process's.
            measure.probe('random_data', path, episodes, *shape)
        return f'--dataset={path}'

    def update(self, *flags: str, shape: tuple[int, ...] = SCENE, episodes: int = 20, seeds: int = 1) -> Figures:
        flags = (*flags, self.data(shape, episodes))
        figures = measure.updates(self.fresh(*flags, f'--seeds=0-{seeds - 1}'), self.flags.updates)
        gflop = seeds * measure.probe('gflop', *flags)['gflop']
        return figures | {'gflop': gflop, 'of_matmul': f'{gflop / figures["ms_per_update"] * 1e3 / self.gflops:.0%}'}

    def start(self) -> Figures:
        """To the end of a run of one update, its checkpoint included, with the compilation cache warm."""
        return [cta(*self.fresh('--agent=cta', self.data(SCENE, 20), '--train_steps=1'))[0] for _ in range(2)][-1]

    def cases(self) -> dict[str, Callable[[], Figures]]:
        update, pixels = self.update, ('--agent.encoder=impala_small', '--agent.p_aug=0.5', '--agent.batch_size=256')
        cases = {f'update/{name}': functools.partial(update, f'--agent={name}') for name in agents.names()} | {
            'update/cta-frozen': lambda: update('--agent=cta', '--dual_steps=1'),
            'update/cta-bfloat16': lambda: update('--agent=cta', '--precision=bfloat16'),
            'update/quick-8-seeds': lambda: update('--agent=cta', '--preset=quick', seeds=8),
            'large/cta-8-seeds': lambda: update('--agent=cta', seeds=8),
            'large/cta-4x6-5M': lambda: update('--agent.batch_size=1024', shape=PUZZLE_4X6, episodes=5000),
            'large/gcbc-pixels': lambda: update('--agent=gcbc', *pixels, shape=IMAGE),
            'start': self.start,
        }
        for inputs in SMALL, LARGE:
            cases |= Commands(inputs, self.folder, self.flags.episodes).cases()
        return cases


def run(flags: Flags) -> None:
    path, machine = flags.out / 'timings.json', measure.machine()
    with tempfile.TemporaryDirectory() as folder:
        cases, patterns = Bench(flags, Path(folder), machine['gflops']).cases(), flags.only.split(',')
        for pattern in patterns:
            if not any(fnmatch(name, pattern) for name in cases):
                raise unknown('case', pattern, cases)
        measure.keep(path, 'machine', machine)
        for name, case in cases.items():
            if any(fnmatch(name, pattern) for pattern in patterns):
                measure.keep(path, name, case())


if __name__ == '__main__':
    try:
        run(parse(Flags, sys.argv[1:], 'python -m benchmarks.run', __doc__))
    except UserError as error:
        sys.exit(f'error: {error}')
