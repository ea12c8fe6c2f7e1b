"""Copy a run into a small folder that others can use."""

import shutil
import tempfile
from pathlib import Path

from cta.experiments.saved import SavedRun
from cta.options import ShareOptions
from utils.errors import UserError
from utils.runs.checkpoints import Checkpoints
from utils.runs.folder import write_flags
from utils.runs.logs import CsvLog
from utils.training import weights


def share(options: ShareOptions) -> None:
    saved, out = SavedRun.open(options.run_dir, options.restore_epoch), options.out.expanduser()
    if out.exists():
        raise UserError(f'{out} exists. Name a new folder.')
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix='.partial-', dir=out.parent) as partial:
        copy = Path(partial, 'run')
        Checkpoints(copy).save(saved.step, weights.pack(saved.stored))
        # These two name a parent run. The copy needs neither, and the rest of their paths is the user's own business.
        parents = {key: Path(path) for key in ('dual_from', 'restore_path') if (path := saved.flags.get(key))}
        write_flags(copy, saved.flags | {key: str(Path(*path.parts[-2:])) for key, path in parents.items()})
        if (saved.folder / 'code').is_dir():
            shutil.copytree(saved.folder / 'code', copy / 'code')
        for log in (saved.folder / name for name in ('train.csv', 'eval.csv')):
            if log.exists():
                CsvLog(Path(shutil.copyfile(log, copy / log.name)), saved.step)  # It drops the rows of later steps.
        copy.rename(out)
    size = sum(path.stat().st_size for path in out.rglob('*') if path.is_file())
    print(f'{out} holds the weights of step {saved.step:,}, in {size / 1e6:.1f} MB.')
