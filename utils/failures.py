"""Turn failures of the machine, such as a full disk or exhausted memory, into a `UserError`."""

import contextlib
from collections.abc import Iterator

from utils.errors import UserError


@contextlib.contextmanager
def user_errors() -> Iterator[None]:
    """Any other error, such as one in the user's own agent, keeps its traceback."""
    try:
        yield
    except OSError as error:
        cause = f'{error.filename}: {error.strerror}' if error.filename else error
        raise UserError(f'{cause}. Fix that, and the same command resumes from what was saved.') from error
    except MemoryError as error:
        raise UserError('Out of memory. Use fewer seeds at once, fewer --workers, or less data.') from error
    except (RuntimeError, ValueError) as error:  # XLA raises both types.
        cause = str(error).partition('\n')[0][:200].rstrip('. ')
        if not cause.startswith('RESOURCE_EXHAUSTED') and 'Out of memory allocating' not in cause:
            raise
        raise UserError(
            f'The device is out of memory ({cause}). Train fewer seeds at once (--seeds, or --seeds_per_job in a '
            'sweep), or lower --agent.batch_size, the layer sizes or --dataset_episodes. '
            'Also check that no other process is using the device.'
        ) from error
