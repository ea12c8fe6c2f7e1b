"""Weights that a run takes from another: a dual representation, or everything. They are copied, so the run is whole."""

import dataclasses
import hashlib

import numpy as np

from agents.parts.first_stage import PSI, PSI_SETTINGS, config_for, has_representation
from cta.experiments.experiment import Experiment
from cta.experiments.saved import SavedRun, restore
from utils.console import say
from utils.data.catalog import DATASETS
from utils.errors import UserError
from utils.runs.checkpoints import Checkpoints
from utils.training.learner import Learner
from utils.training.state import State, section


def open_parent(experiment: Experiment) -> SavedRun | None:
    """The run that `--dual_from` or `--restore_path` names. It may be gone once every seed has a checkpoint."""
    if not experiment.parent:
        return None
    path, ours, name = experiment.parent.folder, experiment.record['agent'], experiment.agent.name
    if not path.exists() and all(Checkpoints(folder).steps() for folder in experiment.folders.values()):
        return None
    parent = SavedRun.open(path, experiment.parent.step)
    theirs, env_name = parent.flags['agent'], parent.flags['env_name']
    if experiment.restores and theirs['agent_name'] != name:
        raise UserError(f'{path} is a checkpoint of another agent: {theirs["agent_name"]}, not {name}.')
    if not experiment.frozen and parent.flags.get('mixed_rewards'):
        raise UserError(
            f'The two stages of {path} had different rewards, and --restore_path would train both with one. '
            'Add --freeze_dual to leave its representation as it is.'
        )
    if experiment.frozen and not has_representation(theirs):
        raise UserError(f'{path} is a run of {theirs["agent_name"]}, which has no dual representation.')
    if experiment.frozen and _environment(env_name) != _environment(experiment.env_name):
        raise UserError(f'{path} was trained in another environment: {env_name}, not {experiment.env_name}.')
    for key in PSI_SETTINGS if experiment.frozen else ('standardize', 'frame_stack'):
        if theirs[key] != ours[key] and {theirs[key], ours[key]} != {None, 1}:  # Both mean one frame.
            raise UserError(
                f'{path} has {key}={theirs[key]}, but this run has {ours[key]}. Make --agent.{key} the same.'
            )
    say(f'Taking weights from step {parent.step:,} of {parent.flags["train_steps"]:,} of {path}')
    return parent


def _environment(env_name: str | None) -> str | None:
    return DATASETS[env_name].environment if env_name in DATASETS else env_name


def _weights(parent: SavedRun) -> dict[str, np.ndarray]:
    return section(parent.stored, 'params') | section(parent.stored, 'fixed')


def fingerprint(parent: SavedRun, whole: bool) -> str:
    used = (x for name, x in sorted(_weights(parent).items()) if whole or name.startswith(PSI))
    return hashlib.sha256(b''.join(x.tobytes() for x in used)).hexdigest()[:16]


def seconds(parent: SavedRun) -> float | None:
    """The wall time that the parent's weights took, with any that it inherited in turn. None if that is unknown."""
    before = parent.flags.get('inherited_seconds') if parent.flags.get('inherited') else 0.0
    return None if before is None else before + float(parent.stored['seconds'])


def mixes_rewards(experiment: Experiment, parent: SavedRun) -> bool:
    """Whether the frozen representation learned from other rewards than the agent does."""
    if not experiment.frozen:
        return False
    learned_from_negative = config_for(parent.flags['agent'])['gc_negative']
    if parent.flags.get('mixed_rewards'):  # The parent's representation had the rewards that its agent did not.
        learned_from_negative = not learned_from_negative
    return bool(learned_from_negative != config_for(experiment.config)['gc_negative'])


def inherit(learner: Learner, fresh: State, parent: SavedRun, whole: bool) -> State:
    """A new run's first state. The parent's networks go on seeing observations scaled as they were."""
    shape = learner.agent.spec.observation_shape
    if (trained_on := tuple(parent.flags['spec']['observation_shape'])) != shape:
        raise UserError(f'{parent.folder} was trained on observations of shape {trained_on}, not {shape}.')
    theirs = section(parent.stored, 'constants')
    if not whole:
        # φ and the critic come too, so that `--restore_path` can later go on training the whole representation.
        taken = {name: x for name, x in _weights(parent).items() if learner.agent.is_frozen(name)}
        for name, x in taken.items():
            if name not in fresh.fixed or x.shape != fresh.fixed[name].shape:
                raise UserError(f"The dual representation of {parent.folder} differs from this agent's, at {name}.")
        constants = fresh.constants | {name: x for name, x in theirs.items() if name.startswith('observation_')}
        return fresh._replace(fixed=fresh.fixed | taken, constants=constants)
    spec = dataclasses.replace(learner.agent.spec, frozen_dual=parent.flags['spec']['frozen_dual'])
    as_trained = dataclasses.replace(learner, agent=learner.agent.clone(spec=spec))
    state = restore(as_trained, parent.stored, parent.folder, optimizer=False)
    # The optimiser starts afresh, so that a decaying schedule does too. What is frozen is this run's choice.
    weights = state.params | state.fixed
    params, fixed = ({name: weights[name] for name in part} for part in (fresh.params, fresh.fixed))
    optimizer = learner.optimizer.init(params)  # Its shapes may follow from the parent's constants.
    return fresh._replace(params=params, fixed=fixed, constants=fresh.constants | state.constants, optimizer=optimizer)
