"""The `diagnose` command: play a run's evaluation episodes, and write a page on how they fail."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np

from cta.diagnosis import plots, readout
from cta.diagnosis.candidates import candidates_of_data, sample
from cta.diagnosis.causes import shared_causes
from cta.diagnosis.examples import Example, example
from cta.diagnosis.findings import (
    Finding,
    behaviour,
    findings,
    frequent_events,
    habits,
    headlines,
    stall,
    typical_first,
)
from cta.diagnosis.logs import log_figures
from cta.diagnosis.objects import Objects, estimated_objects, known_objects
from cta.diagnosis.page import check_out, write_page
from cta.diagnosis.pictures import Pictures, Video
from cta.diagnosis.rollouts import Rollout, Tape, replay_videos
from cta.experiments.evaluate import Setup, set_up
from cta.options import DiagnoseOptions, EvaluateOptions
from utils.console import Progress
from utils.data.catalog import DATASETS
from utils.errors import UserError

ORIGINS = {'official': 'the official data', 'generated': 'generated data'}


@dataclasses.dataclass(frozen=True)
class Task:
    number: int
    name: str
    episodes: int
    successes: int
    headlines: list[tuple[str, int]]
    habits: list[tuple[str, int]]
    events: list[tuple[str, int, int]]
    findings: list[Finding]
    sentences: list[str]
    timeline: bytes | None
    paths: bytes | None
    examples: list[Example]


def diagnose(options: DiagnoseOptions) -> Path:
    """Write the page, and give its path."""
    out = options.out and check_out(options.out, '.html')
    with set_up(options.to(EvaluateOptions, out=None)) as setup:
        assert setup.saved
        out = out or check_out(setup.saved.folder / 'diagnosis.html', '.html')
        with contextlib.closing(Diagnosis(options, setup)) as diagnosis:
            diagnosis.write(out)
    return out


class Diagnosis:
    def __init__(self, options: DiagnoseOptions, setup: Setup) -> None:
        assert setup.saved
        self.options, self.setup, self.saved, self.policy = options, setup, setup.saved, setup.policy
        self.logs = log_figures(self.saved.folder, self.saved.step)
        wanted = options.dataset or (options.examples and readout.has_subgoals(self.policy.learner, self.policy.state))
        found = candidates_of_data(options, self.saved.flags, self.policy) if wanted else None
        self.tape, episodes = Tape(self.policy), setup.episodes(record=True)
        outcomes = setup.evaluator.play(self.tape, [episode for _, episode in episodes], setup.settings.temperature)
        setup.evaluator.close()
        self.rollouts = [Rollout.of(*named, x, self.policy.view) for named, x in zip(episodes, outcomes, strict=True)]
        self.source = found[0] if found else None
        self.candidates = found[1] if found else sample([x.states for x in self.rollouts])
        dataset_spec, pixels = DATASETS.get(setup.evaluator.env_name), self.candidates.ndim > 2
        walls = setup.evaluator.spaces.free_cells
        self.objects = Objects() if pixels else known_objects(dataset_spec, walls) or self._columns()
        self.has_values = readout.values(self.policy, self.rollouts[0]) is not None
        self.pictures = Pictures(dataset_spec, pixels, options.videos)

    def close(self) -> None:
        self.pictures.close()

    def write(self, out: Path) -> None:
        groups = [list(group) for _, group in itertools.groupby(self.rollouts, lambda x: x.task)]
        chosen = [self._chosen(group) for group in groups]
        videos, tasks = self._videos([rollout for shown in chosen for rollout in shown]), []
        with Progress('draw', len(groups), 'task') as progress:
            for group, shown in zip(groups, chosen, strict=True):
                tasks.append(self._task(group, shown, videos))
                progress.advance()
        failures = [x for x in self.rollouts if not x.success]
        write_page(
            'diagnosis',
            out,
            title=f'Diagnosis of {self.saved.flags["agent"]["agent_name"]} in {self.setup.evaluator.env_name}',
            notes=list(self._notes()),
            tasks=tasks,
            failures=len(failures),
            shared=shared_causes(self.objects, failures) if len(self.objects.items) > 1 else [],
            logs=self.logs,
            objects=self.objects,
            has_values=self.has_values,
            subgoal_source=self.source and self.source.name,
            candidates=len(self.candidates),
        )

    def _columns(self) -> Objects:
        states = np.concatenate([[x.goal, *x.states] for x in self.rollouts])
        columns = self.policy.view.goal_columns
        gaps = np.reshape([x.states[-1] - x.goal for x in self.rollouts if x.success], (-1, states.shape[1]))
        return estimated_objects(states, range(states.shape[1]) if columns is None else columns.tolist(), gaps)

    def _chosen(self, rollouts: Sequence[Rollout]) -> dict[Rollout, int]:
        """The episodes to show, each with the number that end as it does."""
        groups = ([x for x in rollouts if x.success == success] for success in (False, True))
        return dict(x for group in groups for x in typical_first(self.objects, group)[: self.options.examples])

    def _videos(self, rollouts: Sequence[Rollout]) -> dict[Rollout, Video | None]:
        if not self.options.videos or not rollouts:
            return {}
        if self.pictures.supported:
            with Progress('render', len(rollouts), 'video') as progress:
                videos = {}
                for rollout in rollouts:
                    videos[rollout] = self.pictures.video(rollout.states, rollout.goal)
                    progress.advance()
            return videos
        try:
            return dict(zip(rollouts, replay_videos(self.setup.evaluator.env_name, self.tape, rollouts), strict=True))
        except UserError as error:
            self.pictures.fail(error)
            return {}

    def _task(self, rollouts: list[Rollout], shown: dict[Rollout, int], videos: dict[Rollout, Video | None]) -> Task:
        objects, policy, examples = self.objects, self.policy, []
        values, failures = {x: readout.values(policy, x) for x in rollouts}, [x for x in rollouts if not x.success]
        for rollout, alike in shown.items():
            memory = self.tape.memory(rollout)
            stalled, temperature = stall(objects, rollout), self.setup.settings.temperature
            steps = readout.subgoal_steps(rollout.steps, stalled)
            subgoals = readout.subgoals(policy, rollout, steps, memory, temperature, self.candidates)
            intentions = subgoals, readout.plans(policy, memory)
            examples.append(
                example(objects, self.pictures, rollout, alike, videos.get(rollout), values[rollout], *intentions)
            )
        found = findings(objects, rollouts) if failures else []
        lines = [(x.states, x.success) for x in rollouts]
        return Task(
            rollouts[0].task_id,
            rollouts[0].task,
            len(rollouts),
            len(rollouts) - len(failures),
            headlines(objects, failures),
            habits(objects, failures),
            frequent_events(objects, failures),
            found[: plots.MOST_ROWS],
            [*behaviour(objects, failures), *_value_sentence([values[x] for x in failures])],
            plots.task_timeline(objects, rollouts, list(values.values())),
            None if objects.has_gripper else plots.paths(objects, lines, [x.goal for x in rollouts]),
            examples,
        )

    def _notes(self) -> Iterator[str]:
        flags, settings, columns = self.saved.flags, self.setup.settings, self.policy.learner.agent.spec.goal_columns
        noise = f', with action noise of {settings.gaussian:g}' if settings.gaussian else ''
        yield (
            f'The episodes have seed {self.setup.seed[0]} and temperature {settings.temperature:g}{noise}, under '
            f'MuJoCo {version("mujoco")}. The run is {self.options.run_dir}, after {self.saved.step:,} of '
            f'{flags["train_steps"]:,} updates on {flags["data"]["episodes"]:,} episodes of '
            f'{ORIGINS.get(flags["data"]["origin"], Path(flags["dataset"]).name)}.'
        )
        if self.objects.rules:
            yield self.objects.rules
        if columns:
            yield f'The policy is given only these columns of a goal: {", ".join(map(str, columns))}.'
        if self.objects.estimated:
            yield (
                'This environment does not name its objects, so each column of the goal stands for one. Whether a '
                'column is at its goal is an estimate: it must be as near as in any success here, or within 5% of its '
                'range. Success itself is what the environment reports.'
            )
        if not self.objects.items:
            yield 'The observations are images, so the page cannot say which objects missed their goals.'
        if not self.has_values:
            yield 'This agent has no value of a state and a goal to plot.'
        if self.pictures.fault:
            yield f'Plots stand in for videos. {self.pictures.fault}'


def _value_sentence(values: Sequence[readout.Values | None]) -> Iterator[str]:
    if known := [x for x in values if x]:
        first, best, last = np.median([(x.values[0], x.values.max(), x.values[-1]) for x in known], 0)
        at_goal = [x.at_goal for x in known if x.at_goal is not None]
        yield (
            f'The median value starts at {first:z.3g}, peaks at {best:z.3g} and ends at {last:z.3g}.'
            + (f' At the goal itself, it is {np.median(at_goal):z.3g}.' if at_goal else '')
        )
