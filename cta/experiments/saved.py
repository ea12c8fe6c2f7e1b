"""Open a run that has been saved."""

import dataclasses
import sys
from pathlib import Path
from typing import Any

import jax

import agents
from agents.parts.agent import Spec
from cta.experiments.code import code_of
from cta.policy import Policy
from utils.errors import UserError
from utils.runs.checkpoints import Checkpoints, Stored
from utils.runs.folder import read_flags
from utils.training import weights
from utils.training.compilation import cache_compilations
from utils.training.learner import Learner
from utils.training.state import State, from_arrays, section


def restore(learner: Learner, stored: Stored, origin: Path, optimizer: bool = True) -> State:
    """The state in a checkpoint. Only a run that resumes needs the optimiser's."""
    if optimizer and weights.MARK in stored:
        raise UserError(f'{origin} holds weights alone, and cannot be resumed. Move it, and name it in --restore_path.')
    constants = learner.agent.migrate(section(stored, 'constants'))
    like = jax.eval_shape(learner.init, stored['seed'], constants)
    stored = {**stored, **{f'constants/{name}': x for name, x in constants.items()}}
    return from_arrays(stored, like if optimizer else like._replace(optimizer=None), str(origin))


@dataclasses.dataclass(frozen=True)
class SavedRun:
    folder: Path
    flags: dict[str, Any]
    stored: Stored

    @classmethod
    def open(cls, folder: Path, step: int | None = None) -> 'SavedRun':
        """At `step`, or at the newest checkpoint."""
        folder = folder.expanduser()
        flags, checkpoints = read_flags(folder), Checkpoints(folder)
        stored = checkpoints.newest() if step is None else checkpoints.load(step)
        if stored is None:
            raise UserError(f'{folder} has no checkpoint yet.')
        return cls(folder, flags, weights.unpack(stored))

    @property
    def step(self) -> int:
        return int(self.stored['step'])

    def policy(self, agent: str | None = None, on_cpu: bool = False, acts: bool = False) -> Policy:
        """`agent` says where the agent's file is now, if it has moved. `acts` refuses a run that has no policy."""
        cache_compilations()
        config: dict[str, Any] = {key: tuple(x) if isinstance(x, list) else x for key, x in self.flags['agent'].items()}
        name, file = config.pop('agent_name'), self.flags['agent_file']
        entry = agents.first_stage() if (name, file) == (agents.FIRST_STAGE, None) else self._entry(agent, name, file)
        if acts and entry == agents.first_stage():
            raise UserError(f'{self.folder} holds only a dual representation, and cannot act. Use it with --dual_from.')
        if entry.name != name:
            raise UserError(f'{self.folder} is a checkpoint of another agent: {name}, not {entry.name}.')
        spec = self.flags['spec'] | {'observation_shape': tuple(self.flags['spec']['observation_shape'])}
        learner = Learner(
            entry.build(entry.module.get_config().to_dict() | config, Spec(**spec)), self.flags['train_steps']
        )
        return Policy(learner, restore(learner, self.stored, self.folder, optimizer=False), on_cpu)

    def _entry(self, given: str | None, name: str, file: str | None) -> agents.Entry:
        """The agent's code must be what the run recorded, unless the user names a file other than the run's copy."""
        copy, recorded = self.folder.resolve() / 'code', self.flags.get('code', {})
        kept = f' Its code as it was is in {copy}.' * ('agent' in recorded)
        if not given and file and not Path(file).is_file():
            raise UserError(
                f'{self.folder} was trained with {file}, which is gone. Say where it is with --agent.{kept}'
            )
        from_copy = bool(given and Path(given).expanduser().resolve().is_relative_to(copy))
        paths, sys.path = sys.path, [str(copy)] * from_copy + sys.path  # The copy imports the copies beside it.
        try:
            entry = agents.find(given or file or name)
            checked = 'code' in self.flags and (from_copy or not given)
            if checked and recorded.get('agent') != code_of(entry).hashes.get('agent'):
                raise UserError(
                    f'The code of {name} has been edited since {self.folder} was trained.{kept * (not from_copy)} '
                    f'Undo the edit, or name the file to use, as in --agent={file or name}.'
                )
        finally:
            sys.path = paths
        return entry
