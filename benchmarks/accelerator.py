"""Check, time and train CTA on an accelerator, in stages of under ten minutes that each save their result.

  python -m benchmarks.accelerator

The same command again goes on from the first stage that is unfinished. Results are kept in OUT/stages.json.
"""

import dataclasses
import re
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import measure
from benchmarks.measure import Figures, cta
from cta.commands.flags import parse
from cta.options import Options, option
from utils.errors import UserError

STAGE_SECONDS = 540


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    out: Path = option(Path('exp/accelerator'), 'where data, runs and results go')
    one_stage: bool = option(False, 'stop after one stage, on a machine that limits each command')
    tiny: bool = option(False, 'rehearse with two episodes and a few updates')


def stages(out: Path, tiny: bool) -> dict[str, Callable[[], Figures]]:
    episodes, steps, evaluated, timed = (2, 4, 1, 1) if tiny else (1000, 1_000_000, 50, 1000)
    data = '--env_name=scene-play-v0', f'--dataset_episodes={episodes}', f'--dataset_dir={out / "data"}'
    train = '--agent=cta', '--dataset=generated', *data, f'--train_steps={steps}', f'--eval_episodes={evaluated}'

    def timings(only: str) -> Figures:
        options = f'--only={only}', f'--updates={timed}', f'--out={out}'
        return measure.python('-m', 'benchmarks.run', *options, limit=STAGE_SECONDS)[0]

    def evaluate() -> Figures:
        figures, output = cta('evaluate', next(out.glob('Debug/*/cta-*/sd000')))
        return figures | dict(re.findall(r'^(\w+) +([\d.]+%)$', output, re.MULTILINE))

    return {
        'parity': lambda: measure.python('-m', 'pytest', 'tests/agents/test_parity.py', '-k', 'cta' if tiny else '')[0],
        'one seed': lambda: timings('update/gcbc' if tiny else 'update/cta*,start'),
        **({} if tiny else {'eight seeds': lambda: timings('large/cta-8-seeds')}),
        'generate': lambda: cta('generate', *data, limit=STAGE_SECONDS)[0],
        'train': lambda: cta(*train, f'--save_dir={out}', limit=STAGE_SECONDS)[0],
        'evaluate': evaluate,
    }


def run(flags: Flags) -> None:
    out = flags.out.resolve() / ('tiny' if flags.tiny else '')
    path = out / 'stages.json'
    for name, stage in stages(out, flags.tiny).items():
        while (before := measure.kept(path).get(name, {'seconds': 0, 'stopped': True})).get('stopped'):
            figures = stage()
            measure.keep(path, name, figures | {'seconds': round(before['seconds'] + figures['seconds'], 2)})
            if flags.one_stage:
                return
    print(f'Every stage is done: {path}')


if __name__ == '__main__':
    try:
        run(parse(Flags, sys.argv[1:], 'python -m benchmarks.accelerator', __doc__))
    except UserError as error:
        sys.exit(f'error: {error}')
