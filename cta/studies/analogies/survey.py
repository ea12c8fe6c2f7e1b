"""The `analogies` command. Each figure or table has one method, which also records its numbers."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from agents.parts import published
from agents.parts.first_stage import has_representation
from cta.experiments.saved import SavedRun
from cta.experiments.source import ARRAYS, Source
from cta.options import AnalogiesOptions
from cta.report.plots import render
from cta.report.section import NOTHING
from cta.studies.analogies import camera, plots, probes
from cta.studies.analogies.objects import steps_per_object
from cta.studies.analogies.readout import DUAL_VALUE, VALUE, PairFunction, apply_at, value_functions
from cta.studies.layouts import ARM_SIZE, layout_of
from utils.console import say, table
from utils.data.catalog import DATASETS
from utils.data.npz import validation_path
from utils.data.read import read
from utils.data.units import channels_last, units_in
from utils.errors import UserError
from utils.files import atomic_write, sole_maker, write_text
from utils.training.state import section
from utils.workers import usable_cores
from utils.worlds import switches

NEIGHBOURS = 4
SAMPLES = 10_000  # Pairs of states in the plots of values.
MAPPED = 5000  # Analogies in the t-SNE map. More hide one another, and take minutes.
PROBES = ('task, nearest neighbour in another context', 'context, nearest neighbour', 'context, linear probe')


def _print(title: str, rows: dict[str, dict[str, Any]], show: Callable[[float], str]) -> None:
    cells = [[name, *(NOTHING if x is None else show(x) for x in row.values())] for name, row in rows.items()]
    print(table([[title, *next(iter(rows.values()))], *cells]))


class Survey:
    def __init__(self, options: AnalogiesOptions) -> None:
        self.options, self.saved = options, SavedRun.open(options.run_dir, options.restore_epoch)
        run, config = self.saved.flags, self.saved.flags['agent']
        if not has_representation(config):
            raise UserError(
                f'{self.saved.folder} is a run of {config["agent_name"]}, which has no dual representation. '
                'Name a run of cta, hiql_analogy or a *_dual agent.'
            )
        self.dataset_spec = DATASETS.get(run['env_name'])
        self.layout = layout_of(self.dataset_spec)
        self.steps = options.steps or published.analogy_steps(self.dataset_spec)
        self.path = options.dataset.expanduser() if options.dataset else self._own_data()
        self.data = read(self.path, config['discrete'], cache=options.dataset_dir.expanduser() / 'unpacked')
        first = channels_last(units_in(section(self.saved.stored, 'constants')), self.data.observations[0])
        shape, expected = first.shape, tuple(run['spec']['observation_shape'])
        if shape != expected:
            raise UserError(f'{self.path} has observations of shape {shape}, but the run was trained on {expected}.')
        every = probes.windows(self.data, self.layout, self.steps)
        what = f'windows of {self.steps} steps' + ' with exactly one event' * bool(self.layout)
        if len(every) < 10:
            raise UserError(f'{self.path} has only {len(every)} {what}. Change --steps, or name more with --dataset.')
        if options.row is not None and options.row not in every.starts:
            near = every.starts[np.abs(every.starts - options.row).argmin()]
            raise UserError(
                f'--row={options.row} starts none of the {what} in {self.path}. The nearest is --row={near}.'
            )
        self.found = every[self._rng().permutation(len(every))[: options.count]]
        self.policy = self.saved.policy(options.agent)
        self.values = value_functions(self.policy)
        self.analogies = self._apply(self.policy.analogy, self.found.starts, self.steps)
        # By default a fairly long analogy: in many short ones, nothing happens.
        long = self.found.starts[np.linalg.norm(self.analogies, axis=1).argsort()[len(self.found) * 3 // 4]]
        self.query = every[every.starts == (long if options.row is None else options.row)]
        self.numbers: dict[str, Any] = {'step': self.saved.step, 'data': str(self.path), 'seed': options.seed}
        self.numbers |= {'analogies': len(self.found), 'steps': self.steps}
        say(f'{len(self.found):,} analogies: {what} in {self.path}')

    def write(self) -> None:
        out = (self.options.out or self.saved.folder / 'analogies').expanduser()
        with sole_maker(out / 'numbers.json'):
            if self.layout:
                self.probe()
            self.objects()
            for draw in (self.value, self.field, self.nearest, self.map):
                figure = draw()
                for suffix in ('png', 'pdf'):  # Remove an earlier call's figure, even if this call draws none.
                    (out / f'{draw.__name__}.{suffix}').unlink(missing_ok=True)
                for suffix, content in render(figure).items() if figure else ():
                    with atomic_write(out / f'{draw.__name__}.{suffix}') as file:
                        file.write(content)
            write_text(out / 'numbers.json', json.dumps(self.numbers, indent=2) + '\n')
        print(f'Figures: {out}')

    def probe(self) -> None:
        raw = self._differences()
        vectors = {'analogy': self.analogies, 'g - s': raw, 'g - s, scaled': raw / np.maximum(raw.std(0), 1e-6)}
        columns, chance = {}, None
        for name, x in vectors.items():
            task, chance = probes.task_accuracy(x, self.found) or (None, None)
            columns[name] = [task, *(probes.context_accuracy(x, self.found) or (None, None))]
        columns['chance'] = [chance, 0.5, 0.5]
        rows = {probe: {name: column[i] for name, column in columns.items()} for i, probe in enumerate(PROBES)}
        self.numbers['accuracy'] = rows
        _print('accuracy', rows, '{:.1%}'.format)

    def objects(self) -> None:
        if found := steps_per_object(self.policy, self.dataset_spec, self.data.observations, self.options.seed):
            self.numbers['steps_per_object'] = found
            _print('median steps to change one object', found, lambda x: f'{round(x, 1):g}')

    def map(self) -> Figure:
        say('Computing the t-SNE map.')
        analogies = self.analogies[:MAPPED]  # They are in random order.
        perplexity = min(30, (len(analogies) - 1) / 3)
        points = TSNE(perplexity=perplexity, random_state=self.options.seed).fit_transform(analogies)
        title = f't-SNE of {len(points):,} analogies of {self.steps} steps, after {self.saved.step:,} updates'
        if not self.layout:
            displacements, what = self._displacements()
            return plots.displacement_map(points, displacements[:MAPPED], what, title)
        names = [task.name for task in self.layout.tasks]
        return plots.event_map(points, self.found.tasks[:MAPPED], self.found.contexts[:MAPPED], names, title)

    def nearest(self) -> Figure | None:
        vector = self._apply(self.policy.analogy, self.query.starts, self.steps)[0]
        neighbours = probes.nearest(vector, self.query, self.analogies, self.found, NEIGHBOURS)
        if len(neighbours) < NEIGHBOURS:
            say(f'Only {len(neighbours)} other episodes hold an analogy to show beside the chosen one.')
        shown = [self.query, *(self.found[i[None]] for i in neighbours)]
        starts = np.concatenate([window.starts for window in shown])
        distances = np.linalg.norm(self.analogies[neighbours] - vector, axis=1).tolist()
        self.numbers['nearest'] = {'row': int(starts[0]), 'rows': starts[1:].tolist(), 'distances': distances}
        try:
            frames = camera.frames(self.dataset_spec, self.data, self.path, np.append(starts, starts + self.steps))
        except UserError as error:
            say(f'The nearest analogies were not drawn. {error}')
            return None
        heads = ['chosen', *(f'distance {x:.2f}' for x in distances)]
        return plots.before_and_after(frames, [self._caption(*x) for x in zip(heads, shown, strict=True)])

    def value(self) -> Figure | None:
        starts, steps = probes.future_offsets(self.data, self._rng(), SAMPLES, 10 * self.steps)
        values = {name: self._apply(function, starts, steps) for name, function in self.values.items()}
        if VALUE not in values:
            say(f'This run has no {VALUE}, so that is left out.')
        panels = {self._correlated('value', name, 'steps taken', x, steps): x for name, x in values.items()}
        return plots.trends(steps, panels, 'steps taken from s to g') if panels else None

    def field(self) -> Figure | None:
        """The difference field in `switches`, learned against exact: how much nearer x is to g than to s."""
        if not self.dataset_spec or self.dataset_spec.family != 'switches':
            return None
        if DUAL_VALUE not in self.values:
            say("The field was not drawn: a frozen representation has no φ. Name the first stage's run, in dual-*/.")
            return None
        x, s, g = switches.observe(self._rng().choice(switches.all_states(), (3, SAMPLES)))
        exact = switches.distance(x, s) - switches.distance(x, g)
        x, s, g = (np.tile(states, self.policy.view.frame_stack) for states in (x, s, g))
        learned = self.values[DUAL_VALUE](x, g) - self.values[DUAL_VALUE](x, s)
        title = self._correlated('field', 'φ(x)·α(s, g)', 'the exact field', learned, exact)
        return plots.trends(exact, {title: learned}, 'exact: d(x, s) − d(x, g)')

    def _own_data(self) -> Path:
        options, run = self.options, self.saved.flags
        if run['dataset'] == ARRAYS:
            raise UserError(f'{self.saved.folder} was trained on arrays in memory. Name a file with --dataset.')
        folder = options.dataset_dir.expanduser()
        data = run['dataset'], self.dataset_spec, run['dataset_episodes'], folder, options.dataset_url
        shards = 1 if 'shards' in run['data'] else None  # Only the first is read, so no other is fetched.
        source = Source(*data, run['data']['provenance'].get('mujoco'), shards)
        path = source.prepare(options.workers or usable_cores())
        if validation_path(path).exists():
            return validation_path(path)
        if not path.exists():
            raise UserError(f'The run was trained on {path}, which is gone. Say where it is with --dataset.')
        say(f'{path} has no validation file, so the analogies are of its training data.')
        return path

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.options.seed)

    def _apply(self, function: PairFunction, starts: np.ndarray, steps: int | np.ndarray) -> np.ndarray:
        return apply_at(function, self.policy, self.data, starts, starts + steps)

    def _differences(self) -> np.ndarray:
        """g − s, of shape (N, size). Images are sampled at every fourth pixel."""
        observations = self.data.observations[:, ::4, ::4] if self.data.pixels else self.data.observations
        starts = self.found.starts
        return (observations[starts + self.steps].astype(np.float32) - observations[starts]).reshape(len(starts), -1)

    def _displacements(self) -> tuple[np.ndarray, str]:
        """Displacements (N, 2) to colour the map by, and their description."""
        raw = self._differences()
        if not self.dataset_spec or self.data.pixels:
            plane = PCA(2, random_state=0).fit_transform(np.pad(raw, ((0, 0), (0, 1))))  # There may be one column.
            return plane, 'g - s, in its principal plane'
        if self.dataset_spec.family != 'cube':
            return raw[:, :2], "the agent's displacement"
        cubes = raw[:, ARM_SIZE:].reshape(len(raw), -1, 9)[..., :2] / 10
        return cubes[np.arange(len(raw)), np.square(cubes).sum(-1).argmax(1)], "the cube's displacement"

    def _caption(self, head: str, window: probes.Windows) -> str:
        lines = [f'{head}, row {window.starts[0]}']
        if self.layout:
            task = self.layout.tasks[window.tasks[0]]
            states = {i: window.contexts[0] >> bit & 1 for bit, i in enumerate(task.context)}
            lines += [task.name, self.layout.describe(states)]
        return '\n'.join(lines)

    def _correlated(self, key: str, name: str, other: str, x: np.ndarray, y: np.ndarray) -> str:
        """Record and print a rank correlation. Returns a title for its plot."""
        correlation = self.numbers.setdefault(f'{key}_rank_correlation', {})[name] = float(spearmanr(x, y).statistic)
        print(f'Rank correlation of {name} with {other}: {correlation:.3f}')
        return f'{name}: rank correlation {correlation:.2f}'
