"""Parse the flags and call one command."""

import gc
import importlib
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from cta.commands.flags import parse
from utils.errors import UserError, unknown
from utils.training.signals import Interrupted

VERBS = ('train', 'evaluate', 'generate', 'sweep', 'report', 'analogies', 'ooc', 'export')


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv) or ['--help']
    gc.set_threshold(100_000)  # What importing and tracing make lives on, so look for cycles less often.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # Names and ± need not exist in the locale's encoding.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # Last, so that a user's environment is found and their `utils` is not.
    try:
        verb = 'train' if arguments[0].startswith('-') else arguments.pop(0)
        if verb not in VERBS:
            raise unknown('command', verb, VERBS)
        command = importlib.import_module(f'cta.commands.{verb}')
        others = f'\nOther commands, each with its own --help: {", ".join(VERBS[1:])}.' * (verb == 'train')
        command.run(parse(command.Flags, arguments, f'cta {verb}', f'{command.__doc__}{others}'))
    except UserError as error:
        print(f'error: {error}', file=sys.stderr)
        return 1
    except OSError as error:
        cause = f'{error.filename}: {error.strerror}' if error.filename else error
        print(f'error: {cause}. Fix that, and the same command goes on from what was saved.', file=sys.stderr)
        return 1
    except MemoryError:
        print('error: Out of memory. Use fewer seeds at once, fewer --workers, or less data.', file=sys.stderr)
        return 1
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        return 128 + stop.number
    except KeyboardInterrupt:
        print('Stopped. The same command goes on from what was saved.', file=sys.stderr)
        return 130
    return 0


if __name__ == '__main__':
    sys.exit(main())
