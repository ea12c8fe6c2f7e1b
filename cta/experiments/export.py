"""Write a run's policy as one file that runs with JAX alone."""

from cta.experiments.saved import SavedRun
from cta.options import ExportOptions
from utils.errors import UserError
from utils.files import atomic_write


def export(options: ExportOptions) -> None:
    saved = SavedRun.open(options.run_dir, options.restore_epoch)
    out = (options.out or saved.folder / 'policy.jax').expanduser()
    if out.is_dir():
        raise UserError(f'{out} is a folder. Name a file, as in --out={out / "policy.jax"}')
    temperature = saved.flags['eval_temperature'] if options.eval_temperature is None else options.eval_temperature
    exported = saved.policy(options.agent, on_cpu=True, acts=True).export(temperature)
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(out) as file:
        file.write(exported.serialize())
    names = 'observations', 'goals', 'memory'
    inputs = ', '.join(f'{name}: {x.str_short()}' for name, x in zip(names, exported.in_avals, strict=True))
    print(f'{out} holds step {saved.step:,}: call({inputs}) gives (actions, memory)')
