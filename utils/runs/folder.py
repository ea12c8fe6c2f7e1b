"""A run folder: its lock and its `flags.json`."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from utils.errors import UserError
from utils.files import sole_maker, write_text

FORMAT = 2


def read_flags(folder: Path) -> dict[str, Any]:
    path = folder / 'flags.json'
    if not path.is_file():
        raise UserError(f'{folder} is not a run folder: it has no flags.json. One ends in, for example, /sd000.')
    try:
        flags = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f'{path} is damaged ({error}).') from None
    if not isinstance(flags.get('format_version'), int):
        raise UserError(
            f"{folder} was not written by this project. OGBench's checkpoints are pickles, and are never loaded."
        )
    if flags['format_version'] > FORMAT:
        raise UserError(
            f'{folder} has format {flags["format_version"]}, newer than this release reads ({FORMAT}). Upgrade.'
        )
    return flags


def write_flags(folder: Path, flags: Mapping[str, Any]) -> None:
    write_text(folder / 'flags.json', json.dumps({'format_version': FORMAT, **flags}, indent=2) + '\n')


def eval_mujoco(flags: Mapping[str, Any], step: int) -> str | None:
    """The MuJoCo version that the evaluation at `step` ran under. OGBench's trainer records none."""
    version: str | None = flags.get('eval_mujoco', {}).get(str(step), flags.get('versions', {}).get('mujoco'))
    return version


@contextlib.contextmanager
def claim(folder: Path, wait: bool) -> Iterator[None]:
    """Be the only process that writes this run. A run that never started leaves no folder behind."""
    with contextlib.ExitStack() as stack:
        new = [path for path in (folder, *folder.parents) if not path.exists()]
        try:
            stack.enter_context(sole_maker(folder / 'run', wait))
        except filelock.Timeout:
            raise UserError(
                f'Another process is training {folder}. Stop it, or choose another --seed or --run_group.'
            ) from None
        except OSError as error:
            raise UserError(f'Cannot write to {folder} ({error.strerror}). Choose another --save_dir.') from None
        try:
            yield
        finally:
            if not (folder / 'flags.json').exists():
                with contextlib.suppress(OSError):
                    (folder / '.run.lock').unlink(missing_ok=True)
                    for path in new:
                        path.rmdir()
