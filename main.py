"""Parse the flags and call one command."""

import gc
import importlib
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from cta.commands.flags import parse
from utils import gpus
from utils.errors import UserError, unknown
from utils.failures import user_errors
from utils.memory import keep_freed_memory
from utils.training.signals import Interrupted

VERBS = (
    'train',
    'evaluate',
    'diagnose',
    'render',
    'generate',
    'sweep',
    'report',
    'analogies',
    'ooc',
    'export',
    'share',
)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv) or ['--help']
    gc.set_threshold(100_000)  # Objects from importing and tracing live long, so look for cycles less often.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # Names and ± need not exist in the locale's encoding.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # It comes last, so that a user's own `utils` does not hide ours.
    try:
        verb = 'train' if arguments[0].startswith('-') else arguments.pop(0)
        if verb not in VERBS:
            raise unknown('command', verb, VERBS)
        command = importlib.import_module(f'cta.commands.{verb}')
        others = f'\nOther commands, each with its own --help: {", ".join(VERBS[1:])}.' * (verb == 'train')
        with user_errors():
            gpus.select_by_index()
            if verb in ('train', 'ooc') and not gpus.usable():
                keep_freed_memory()
            command.run(parse(command.Flags, arguments, f'cta {verb}', f'{command.__doc__}{others}'))
    except UserError as error:
        print(f'error: {error}', file=sys.stderr)
        return 1
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        return 128 + stop.number
    except KeyboardInterrupt:
        print('Stopped. The same command resumes from what was saved.', file=sys.stderr)
        return 130
    return 0


if __name__ == '__main__':
    sys.exit(main())
