"""Published settings per dataset. This module does not import JAX, so reports can read it too.

Sources: the CTA paper for Table 1's datasets, and OGBench's `impls/hyperparameters.sh` for the rest.
"""

from typing import Any

from utils.data.catalog import TABLE1, DatasetSpec

OGBENCH_AGENTS = ('gcbc', 'gcivl', 'gciql', 'qrl', 'crl', 'hiql')
SOURCES = {name: name for name in (*OGBENCH_AGENTS, 'cta')} | {  # Whose settings each agent takes.
    **{'crl_dual': 'crl', 'gcivl_dual': 'gcivl', 'hiql_dual': 'cta', 'hiql_analogy': 'cta'},
    'gciql_dual': 'gcivl',  # Its `alpha` is AWR's, as GCIVL's is and GCIQL's is not.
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
    }


def for_dataset(agent: str | None, data: DatasetSpec) -> dict[str, Any]:
    """An agent's settings on a dataset. For an agent with none published, those that the data itself calls for."""
    source, settings = SOURCES.get(agent or ''), dict[str, Any]()
    if source not in (None, 'gcbc'):
        if data.size == 'giant' or data.family == 'humanoidmaze':
            settings['discount'] = 0.995
        if p_random := {'stitch': 0.5, 'explore': 1.0}.get(data.kind):
            settings |= {'actor_p_trajgoal': 1 - p_random, 'actor_p_randomgoal': p_random}
    if source in ('gciql', 'qrl', 'crl') and (alphas := ALPHA.get(data.kind, ALPHA.get(data.family))):
        settings['alpha'] = alphas[('gciql', 'qrl', 'crl').index(source)]
    if source in ('hiql', 'cta'):
        settings['subgoal_steps'] = (
            10 if data.kind in ('play', 'noisy') else 100 if data.family == 'humanoidmaze' else 25
        )
        if data.kind == 'explore':
            settings |= {'low_alpha': 10.0, 'high_alpha': 10.0}
    if source == 'cta' and data.manipulation:
        settings['subgoal_steps'], settings['batch_size'] = CTA[data.environment.removeprefix('visual-')]
    if data.family == 'switches':  # Ours: no goal there is more than 20 steps away.
        settings |= {'subgoal_steps': 3, 'discount': 0.95}
    if data.pixels:
        settings |= {'encoder': 'impala_small', 'batch_size': 256, 'train_steps': 500_000}
        settings |= {'p_aug': 0.5 * data.manipulation, 'low_actor_rep_grad': source == 'hiql'}
    if data.discrete:
        settings |= {'discrete': True, 'eval_temperature': 0.3, 'actor_loss': 'awr', 'alpha': 3.0}
    return settings


def analogy_steps(data: DatasetSpec | None) -> int:
    """How many steps the analogies span that CTA's high-level policy proposes."""
    return int((defaults('cta') | (for_dataset('cta', data) if data else {}))['subgoal_steps'])


def borrowed(agent: str | None, data: DatasetSpec) -> str | None:
    """Where the settings come from, if none were published for this agent on this dataset."""
    source = SOURCES.get(agent or '')
    if source is None or agent in OGBENCH_AGENTS or data.name in TABLE1 or not data.official:
        return None
    if source != 'cta':
        return f"OGBench's {source} on this dataset"
    nearest = ", and subgoal_steps and batch_size from CTA's nearest play dataset" * data.manipulation
    return f"OGBench's hiql on this dataset{nearest}"
