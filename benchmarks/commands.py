"""Every command and every call of the module, on a small and on a large input."""

import dataclasses
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import measure
from benchmarks.measure import Figures, cta


@dataclasses.dataclass(frozen=True)
class Inputs:
    name: str
    env_name: str
    preset: str
    repeats: int  # How many times the generated episodes are repeated in the dataset.
    table_size: int  # The most agents, and the most datasets, in a report.
    batch_size: int  # Of the calls of a policy.


SMALL = Inputs('small', 'switches-play-v0', 'quick', repeats=5, table_size=2, batch_size=1)
LARGE = Inputs('large', 'scene-play-v0', 'paper', repeats=50, table_size=12, batch_size=10_000)


@dataclasses.dataclass(frozen=True)
class Commands:
    """The run is of `cta` after one update, so that nearly every episode lasts to its limit."""

    inputs: Inputs
    folder: Path
    episodes: int  # Per task.

    def new(self, name: str = 'out') -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder), name)

    def generate(self, out: Path) -> Figures:
        flags = f'--env_name={self.inputs.env_name}', f'--dataset_episodes={5 * self.episodes}', f'--out={out}'
        return cta('generate', *flags)[0]

    @functools.cached_property
    def data(self) -> Path:
        generated, path = self.new('data.npz'), self.new('data.npz')
        self.generate(generated)
        measure.probe('repeated_data', generated, path, self.inputs.repeats)
        return path

    def train(self, *arguments: str) -> tuple[Figures, str]:
        flags = f'--preset={self.inputs.preset}', f'--dataset={self.data}', f'--save_dir={self.new()}'
        return cta(*arguments, *flags, '--train_steps=1', '--eval_episodes=1')

    @functools.cached_property
    def run(self) -> Path:
        return measure.run_dir(self.train(f'--env_name={self.inputs.env_name}')[1])

    @functools.cached_property
    def runs(self) -> Path:
        measure.probe('repeated_runs', self.run, folder := self.new(), self.inputs.table_size)
        return folder

    def cases(self) -> dict[str, Callable[[], Figures]]:
        name, episodes = self.inputs.env_name, f'--eval_episodes={self.episodes}'

        def serial(*arguments: object) -> Figures:
            return measure.python('-m', 'benchmarks.probes', *arguments)[0]

        cases: dict[str, Callable[[], Figures]] = {
            'generate': lambda: self.generate(self.new('data.npz')),
            'generate-serial': lambda: serial('serial_generate', name, 5 * self.episodes, max(self.episodes // 2, 1)),
            'evaluate': lambda: cta('evaluate', self.run, episodes)[0],
            'evaluate-serial': lambda: serial('serial_evaluation', self.run, name, self.episodes),
            'train': lambda: self.train(f'--env_name={name}')[0],
            'sweep': lambda: self.train('sweep', '--agents=gcbc,gcivl', f'--env_names={name}')[0],
            'ooc': lambda: self.train('ooc', '--agents=gcbc', f'--env_name={name}')[0],
            'diagnose': lambda: cta('diagnose', self.run, episodes)[0],
            'analogies': lambda: cta('analogies', self.run)[0],
            'render': lambda: cta('render', self.data, f'--env_name={name}', f'--out={self.new("stretch.html")}')[0],
            'export': lambda: cta('export', self.run)[0],
            'share': lambda: cta('share', self.run, self.new())[0],
            'report': lambda: cta('report', self.runs, f'--out={self.new()}')[0],
            'python': lambda: measure.probe('python_api', self.run, self.runs, self.data, self.inputs.batch_size),
        }
        return {f'{command}/{self.inputs.name}': case for command, case in cases.items()}
