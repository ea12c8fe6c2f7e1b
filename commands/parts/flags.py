"""Flags are the fields of a dataclass. This module declares the shared ones, and parses any."""

import argparse
import dataclasses
import math
import re
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from utils.errors import UserError, unknown

MAX_SEEDS = 1024


def flag(default: Any, about: str, least: float | None = None, positional: bool = False) -> Any:
    metadata = {'about': about, 'least': least, 'positional': positional}
    return dataclasses.field(default=default, metadata=metadata)


def argument(about: str) -> Any:
    return flag(dataclasses.MISSING, about, positional=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Checked:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, least = getattr(self, field.name), field.metadata.get('least')
            if least is not None and value is not None and not (math.isfinite(value) and least <= value < 2**31):
                raise UserError(f'--{field.name} must be at least {least:g} and below {2**31:,}, not {value}.')


@dataclasses.dataclass(frozen=True, kw_only=True)
class WorkerFlags(Checked):
    workers: int | None = flag(None, 'processes for scoring and generating; default: the usable cores', 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataFlags(WorkerFlags):
    env_name: str | None = flag(None, "a dataset's name, such as scene-play-v0, or a Gymnasium id, module:Name-v0")
    dataset_dir: Path = flag(Path('~/.ogbench/data'), 'where datasets are kept')
    dataset_episodes: int | None = flag(None, 'how many episodes to generate or to keep', 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScoringFlags(WorkerFlags):
    eval_episodes: int | None = flag(None, 'episodes per task; 0 skips scoring (paper: 50)', 0)
    eval_tasks: int | None = flag(None, 'score only the first tasks', 1)
    eval_temperature: float | None = flag(None, "the policy's temperature (0; on Powderworld 0.3)", 0)
    eval_gaussian: float | None = flag(None, 'deviation of noise added to actions', 0)
    eval_on_cpu: bool = flag(True, 'run the policy on the CPU, and leave an accelerator to training')
    video_episodes: int = flag(0, 'episodes per task to write as MP4', 0)
    video_frame_skip: int = flag(3, 'steps per video frame', 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunFlags(Checked):
    run_dir: Path = argument("a run's folder, which ends in, for example, sd000")
    restore_epoch: int | None = flag(None, "the checkpoint's step (default: the newest)", 1)
    agent: str | None = flag(None, "where the file of the run's agent is now, if it has moved")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f'{message[0].upper()}{message[1:]}. See --help.')


def boolean(text: str) -> bool:
    return ('0', '1', 'false', 'true').index(text.lower()) % 2 == 1


def parse[F](kind: type[F], argv: Sequence[str], program: str = 'cta', description: str | None = None) -> F:
    """`--agent.KEY=VALUE` goes to a field named `settings`, where there is one."""
    parser = _Parser(
        program, description=description, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    fields, hints = {field.name: field for field in dataclasses.fields(kind)}, typing.get_type_hints(kind)  # type: ignore[arg-type]
    for name, field in fields.items():
        if 'about' not in field.metadata:
            continue
        base = (typing.get_args(hints[name]) or [hints[name]])[0]
        options: dict[str, Any] = {'type': base, 'help': field.metadata['about']}
        if field.metadata['positional']:
            parser.add_argument(
                name, metavar=name.upper(), nargs='+' if typing.get_origin(hints[name]) else None, **options
            )
            continue
        if base is bool:
            options |= {'type': boolean, 'nargs': '?', 'const': True}
        if field.default not in (None, False):
            options['help'] += f' (default: {field.default})'
        parser.add_argument(f'--{name}', default=field.default, metavar=base.__name__.upper(), **options)
    known, rest = parser.parse_known_args(argv)
    values, settings = vars(known), {}
    while rest:
        name, equals, value = rest.pop(0).partition('=')
        if not name.startswith('-'):
            raise UserError(f'Unexpected argument {name + equals + value!r}. Flags look like --name=value.')
        if 'settings' not in fields or not name.startswith('--agent.'):
            raise unknown('flag', name, (f'--{key}' for key, field in fields.items() if 'about' in field.metadata))
        bare = not equals and (not rest or rest[0].startswith('--'))
        settings[name.removeprefix('--agent.')] = value if equals else 'True' if bare else rest.pop(0)
    return kind(**values, **({'settings': settings} if 'settings' in fields else {}))


def parse_seeds(text: str) -> tuple[int, ...]:
    """`0-7` or `0,3,5`, or both."""
    seeds: list[int] = []
    for part in text.replace(' ', '').split(','):
        match = re.fullmatch(r'(\d{1,9})(?:-(\d{1,9}))?', part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or len(seeds) + len(span) > MAX_SEEDS:
            raise UserError(f'--seeds takes up to {MAX_SEEDS} seeds, as 0-7 or 0,3,5; not {text!r}.')
        seeds += span
    return tuple(dict.fromkeys(seeds))
