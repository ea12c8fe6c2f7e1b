"""Published settings per dataset. This module does not import JAX, so reports can read it too.

Sources: the CTA paper for Table 1's datasets, and OGBench's `impls/hyperparameters.sh` for the rest. For `ota`, `saw`,
`sharsa` and `dqc`, the commands that their authors released.
"""

from typing import Any

from utils.data.catalog import TABLE1, DatasetSpec

OGBENCH_AGENTS = ('gcbc', 'gcivl', 'gciql', 'qrl', 'crl', 'hiql')
SOURCES = {name: name for name in (*OGBENCH_AGENTS, 'cta')} | {  # Whose settings each agent takes.
    **{'crl_dual': 'crl', 'gcivl_dual': 'gcivl', 'hiql_dual': 'cta', 'hiql_analogy': 'cta'},
    'gciql_dual': 'gcivl',  # Its `alpha` is AWR's, as GCIVL's is and GCIQL's is not.
    **{'ota': 'hiql', 'saw': 'saw', 'sharsa': 'sharsa', 'dqc': 'dqc'},
}
ALPHA = {  # Of DDPG+BC, by family or by kind of data: gciql, qrl, crl.
    'pointmaze': (0.003, 0.0003, 0.03),
    'antmaze': (0.3, 0.003, 0.1),
    'explore': (0.01, 0.001, 0.003),
    'humanoidmaze': (0.1, 0.001, 0.1),
    'antsoccer': (0.1, 0.003, 0.3),
    'play': (1.0, 0.3, 3.0),
    'noisy': (0.03, 0.03, 0.1),
}
CTA = {  # subgoal_steps, batch_size.
    'scene': (10, 256),
    'cube-single': (30, 256),
    'cube-double': (30, 512),
    'cube-triple': (30, 1024),
    'cube-quadruple': (30, 1024),  # Borrowed from cube-triple.
    'cube-octuple': (30, 1024),  # So is this.
    'puzzle-3x3': (20, 256),
    'puzzle-4x4': (20, 256),
    'puzzle-4x5': (20, 512),
    'puzzle-4x6': (20, 1024),
}
SHARSA_KEYS = ('subgoal_steps', 'q_agg', 'actor_p_trajgoal', 'actor_p_randomgoal', 'actor_geom_sample')
DQC_KEYS = ('policy_chunk_size', 'q_agg', 'kappa_b', 'kappa_d')
LONG_HORIZON: dict[str, dict[str, tuple[Any, ...]]] = {  # Values of those keys. All were tuned with oracle goals.
    'sharsa': {
        'cube-octuple-play-v0': (50, 'min', 1.0, 0.0, True),
        'puzzle-4x5-play-v0': (25, 'min', 0.5, 0.5, True),
        'puzzle-4x6-play-v0': (25, 'min', 0.5, 0.5, True),
        'humanoidmaze-giant-navigate-v0': (50, 'mean', 1.0, 0.0, False),
    },
    'dqc': {  # The policy's chunk is the better of the two that were published with a backup of 25 steps.
        'cube-triple-play-v0': (5, 'min', 0.93, 0.8),
        'cube-quadruple-play-v0': (5, 'min', 0.93, 0.8),
        'cube-octuple-play-v0': (5, 'min', 0.93, 0.5),
        'puzzle-4x5-play-v0': (5, 'mean', 0.9, 0.5),
        'puzzle-4x6-play-v0': (1, 'mean', 0.7, 0.5),
        'humanoidmaze-giant-navigate-v0': (1, 'mean', 0.5, 0.8),
    },
}
OWN_DEFAULTS: dict[str, dict[str, Any]] = {
    'ota': {'abstraction_factor': 5},
    'saw': {'kl_alpha': 3.0, 'expectile': 0.7, 'share_goal_rep': False},
    'sharsa': {'discount': 0.999, **dict(zip(SHARSA_KEYS, LONG_HORIZON['sharsa']['puzzle-4x5-play-v0'], strict=True))},
    'dqc': {'discount': 0.999, 'batch_size': 4096, 'backup_horizon': 25}
    | dict(zip(DQC_KEYS, LONG_HORIZON['dqc']['puzzle-4x5-play-v0'], strict=True)),
}


def defaults(agent: str | None) -> dict[str, Any]:
    """The published values that `for_dataset` departs from. A test keeps them equal to those in the agents' files."""
    if not (source := SOURCES.get(agent or '')):
        return {}
    alpha = {'gciql': 1.0, 'qrl': 0.3, 'crl': 3.0}.get(source)
    return {
        **{'lr': 3e-4, 'lr_schedule': 'constant', 'discount': 0.99, 'tau': 0.005, 'standardize': False, 'p_aug': 0.0},
        **{'actor_p_curgoal': 0.0, 'actor_p_trajgoal': 1.0, 'actor_p_randomgoal': 0.0, 'frame_stack': None},
        **{'low_alpha': 3.0, 'high_alpha': 3.0, 'subgoal_steps': 10, 'low_actor_rep_grad': False, 'discrete': False},
        **{'alpha': alpha or 10.0, 'actor_loss': 'ddpgbc' if alpha else 'awr', 'encoder': None},
        'batch_size': 256 if source == 'cta' else 1024,
    } | OWN_DEFAULTS.get(agent or '', {})


def for_dataset(agent: str | None, data: DatasetSpec) -> dict[str, Any]:
    """An agent's settings on a dataset. For an agent with none published, those that the data itself calls for."""
    source, settings = SOURCES.get(agent or ''), dict[str, Any]()
    if source in LONG_HORIZON:
        keys = SHARSA_KEYS if source == 'sharsa' else DQC_KEYS
        settings |= zip(keys, LONG_HORIZON[source][_nearest(source, data)], strict=True)
    elif source not in (None, 'gcbc'):
        if data.size == 'giant' or data.family == 'humanoidmaze':
            settings['discount'] = 0.995
        if p_random := {'stitch': 0.5, 'explore': 1.0}.get(data.kind):
            settings |= {'actor_p_trajgoal': 1 - p_random, 'actor_p_randomgoal': p_random}
    if source in ('gciql', 'qrl', 'crl') and (alphas := ALPHA.get(data.kind, ALPHA.get(data.family))):
        settings['alpha'] = alphas[('gciql', 'qrl', 'crl').index(source)]
    if source in ('hiql', 'cta', 'saw'):
        settings['subgoal_steps'] = (
            10 if data.kind in ('play', 'noisy') else 100 if data.family == 'humanoidmaze' else 25
        )
        if data.kind == 'explore':
            settings |= {'low_alpha': 10.0, 'high_alpha': 10.0}
    if source == 'cta' and data.manipulation:
        settings['subgoal_steps'], settings['batch_size'] = CTA[data.environment.removeprefix('visual-')]
    if source == 'saw':
        settings['share_goal_rep'] = data.pixels
        if data.manipulation and not data.pixels:
            settings |= {'kl_alpha': 0.3, 'expectile': 0.9} if data.size == 'single' else {'kl_alpha': 1.0}
    if data.family == 'switches':  # Ours: no goal there is more than 20 steps away.
        settings |= {'subgoal_steps': 3, 'discount': 0.95}
        settings |= {'ota': {'abstraction_factor': 2}, 'dqc': {'backup_horizon': 3}}.get(agent or '', {})
    if data.pixels:
        settings |= {'encoder': 'impala_small', 'batch_size': 256, 'train_steps': 500_000}
        settings |= {'p_aug': 0.5 * data.manipulation, 'low_actor_rep_grad': source == 'hiql'}
    if data.discrete:
        settings |= {'discrete': True, 'eval_temperature': 0.3, 'actor_loss': 'awr', 'alpha': 3.0}
    return settings


def _nearest(source: str, data: DatasetSpec) -> str:
    """The dataset in `LONG_HORIZON` whose settings apply: the same environment's, or else the smallest of its kind."""
    family = 'puzzle' if data.family == 'puzzle' else 'cube' if data.manipulation else 'humanoidmaze'
    return next(name for start in (data.environment, family) for name in LONG_HORIZON[source] if name.startswith(start))


def analogy_steps(data: DatasetSpec | None) -> int:
    """How many steps the analogies span that CTA's high-level policy proposes."""
    return int((defaults('cta') | (for_dataset('cta', data) if data else {}))['subgoal_steps'])


def borrowed(agent: str | None, data: DatasetSpec) -> str | None:
    """Where the settings come from, if none were published for this agent on this dataset."""
    source = SOURCES.get(agent or '')
    if source is None or agent in OGBENCH_AGENTS or not data.official:
        return None
    plain = f'{data.environment}-{data.kind}-v0'
    if source in LONG_HORIZON:
        return None if plain in LONG_HORIZON[source] else f'{source} on {_nearest(source, data)}'
    if agent == 'ota':
        known = 'antmaze-large-navigate-v0'
        return None if plain == known else f"OGBench's hiql on this dataset, and abstraction_factor from ota on {known}"
    if agent == 'saw':
        mazes = ('antmaze',) if data.visual else ('pointmaze', 'antmaze', 'humanoidmaze')
        navigate = data.kind == 'navigate' and data.family in mazes and data.size != 'teleport'
        play = (
            data.kind == 'play' and data.family in ('cube', 'scene') and data.size in ('', 'single', 'double', 'triple')
        )
        return (
            None if navigate or play else "OGBench's hiql on this dataset, and saw's own keys from its nearest dataset"
        )
    if data.name in TABLE1:
        return None
    if source != 'cta':
        return f"OGBench's {source} on this dataset"
    nearest = ", and subgoal_steps and batch_size from CTA's nearest play dataset" * data.manipulation
    return f"OGBench's hiql on this dataset{nearest}"
