"""Weights that a run takes from another: a dual representation, or everything. They are copied, so the run is whole."""

import dataclasses
import hashlib
from pathlib import Path

import numpy as np

from agents.parts.learner import Learner
from commands.parts.plan import Plan
from commands.parts.saved import Saved, restore
from utils.data.catalog import DATASETS
from utils.errors import UserError
from utils.runs.checkpoints import Checkpoints
from utils.training.state import State, section

SHAPES_PSI = ('dual_dim', 'dual_hidden_dims', 'layer_norm', 'encoder', 'frame_stack', 'standardize')


def open_parent(plan: Plan) -> Saved | None:
    """The run that `--dual_from` or `--restore_path` names. It may be gone once every seed has a checkpoint."""
    flags = plan.flags
    path = flags.dual_from or flags.restore_path
    if not path or (not Path(path).exists() and all(Checkpoints(plan.folder(seed)).steps() for seed in plan.seeds)):
        return None
    parent, ours = Saved.open(Path(path), flags.restore_epoch), plan.record(0)
    theirs = parent.flags['agent']
    if flags.restore_path and theirs['agent_name'] != plan.entry.name:
        raise UserError(f'{path} is a checkpoint of another agent: {theirs["agent_name"]}, not {plan.entry.name}.')
    if flags.dual_from:
        if 'dual_dim' not in theirs:
            raise UserError(f'{path} is a run of {theirs["agent_name"]}, which has no dual representation.')
        if _world(parent.flags['env_name']) != _world(flags.env_name):
            raise UserError(
                f'{path} was trained in another environment: {parent.flags["env_name"]}, not {flags.env_name}.'
            )
    for key in SHAPES_PSI if flags.dual_from else ('standardize',):
        if theirs[key] != ours['agent'][key]:
            raise UserError(
                f'{path} has {key}={theirs[key]}, but this run has {ours["agent"][key]}. Make --agent.{key} the same.'
            )
    return parent


def _world(env_name: str | None) -> str | None:
    return DATASETS[env_name].world if env_name in DATASETS else env_name


def _taken(parent: Saved, frozen: bool) -> dict[str, np.ndarray]:
    weights = section(parent.stored, 'params') | section(parent.stored, 'fixed')
    return {name: x for name, x in weights.items() if not frozen or name.startswith('dual/psi/')}


def fingerprint(parent: Saved, frozen: bool) -> str:
    return hashlib.sha256(b''.join(x.tobytes() for _, x in sorted(_taken(parent, frozen).items()))).hexdigest()[:16]


def inherit(learner: Learner, fresh: State, parent: Saved) -> State:
    """A new run's first state. The parent's networks go on seeing observations scaled as they were."""
    shape, frozen = learner.agent.spec.observation_shape, learner.agent.spec.frozen_dual
    if (trained_on := tuple(parent.flags['spec']['observation_shape'])) != shape:
        raise UserError(f'{parent.folder} was trained on observations of shape {trained_on}, not {shape}.')
    theirs = section(parent.stored, 'constants')
    if frozen:
        constants = fresh.constants | {name: x for name, x in theirs.items() if name.startswith('observation_')}
        return fresh._replace(fixed=fresh.fixed | _taken(parent, frozen), constants=constants)
    spec = dataclasses.replace(learner.agent.spec, frozen_dual=parent.flags['spec']['frozen_dual'])
    state = restore(dataclasses.replace(learner, agent=learner.agent.clone(spec=spec)), parent.stored, parent.folder)
    # The optimiser starts afresh, so that a decaying schedule does too. What the parent held frozen now trains.
    weights = state.params | state.fixed
    params, fixed = ({name: weights[name] for name in part} for part in (fresh.params, fresh.fixed))
    return fresh._replace(params=params, fixed=fixed, constants=fresh.constants | theirs)
