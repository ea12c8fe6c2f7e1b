"""Published settings per dataset, and the presets. Both apply on top of an agent's `get_config()`.

Sources: the CTA paper for Table 1's datasets, and OGBench's `impls/hyperparameters.sh` for the rest.
"""

from typing import Any

from utils.data.catalog import TABLE1, Named

OGBENCH_AGENTS = ('gcbc', 'gcivl', 'gciql', 'qrl', 'crl', 'hiql')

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
    'puzzle-3x3': (20, 256),
    'puzzle-4x4': (20, 256),
    'puzzle-4x5': (20, 512),
    'puzzle-4x6': (20, 1024),
}


def published(source: str | None, data: Named) -> dict[str, Any]:
    """The settings of agent `source` on a dataset; for None, those that the data itself calls for."""
    settings: dict[str, Any] = {}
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
        settings['subgoal_steps'], settings['batch_size'] = CTA[data.world.removeprefix('visual-')]
    if data.family == 'switches':  # Ours: no goal there is more than 20 steps away.
        settings |= {'subgoal_steps': 3, 'discount': 0.95}
    if data.pixels:
        settings |= {'encoder': 'impala_small', 'batch_size': 256, 'train_steps': 500_000}
        settings |= {'p_aug': 0.5 * data.manipulation, 'low_actor_rep_grad': source == 'hiql'}
    if data.discrete:
        settings |= {'discrete': True, 'eval_temperature': 0.3, 'actor_loss': 'awr', 'alpha': 3.0}
    return settings


def borrowed(agent: str, source: str | None, data: Named) -> str | None:
    """Where the settings come from, if none were published for this agent on this dataset."""
    if source is None or agent in OGBENCH_AGENTS or data.name in TABLE1 or not data.official:
        return None
    if source != 'cta':
        return f"OGBench's {source} on this dataset"
    nearest = ", and subgoal_steps and batch_size from CTA's nearest play dataset" * data.manipulation
    return f"OGBench's hiql on this dataset{nearest}"


def get_settings(preset: str, data: Named | None) -> dict[str, Any]:
    """For an agent whose file has no function of this name. Each agent takes the keys that it has."""
    return PRESETS[preset](data)


def quick(data: Named | None) -> dict[str, Any]:
    stacks = ('actor', 'value', 'rep', 'dual', 'anchor', 'displacement')
    settings: dict[str, Any] = {f'{stack}_hidden_dims': (64, 64) for stack in stacks}
    settings |= {'dual_dim': 32, 'feature_dim': 32, 'rank': 4, 'rep_dim': 8, 'latent_dim': 64}
    settings |= {'batch_size': 256, 'lr': 1e-3, 'lr_schedule': 'cosine', 'tau': 0.05, 'standardize': True}
    settings |= {'train_steps': 6000, 'log_interval': 500, 'eval_interval': 2000, 'eval_episodes': 10}
    if data:
        settings['dataset_episodes'] = round(150_000 / (data.episode_rows - 1))
    if data and data.family == 'pointmaze':  # A move gains about 20 in value and a step about 1: suit β to each.
        settings |= {'high_alpha': 1.0, 'low_alpha': 10.0}
    return settings


def laptop(data: Named | None) -> dict[str, Any]:
    """Tuned for `cta`. Outside manipulation it sets sizes and lengths alone."""
    settings = quick(data) | {'actor_hidden_dims': (128, 128), 'rep_hidden_dims': (128, 128), 'rep_dim': 32}
    settings |= {'anchor_hidden_dims': (96, 96), 'displacement_hidden_dims': (64,), 'feature_dim': 64, 'rank': 2}
    settings |= {'value_hidden_dims': (64,), 'dual_hidden_dims': (128, 128), 'dual_dim': 128, 'lr': 1.5e-3}
    settings |= {'dual_steps': 40_000, 'train_steps': 30_000, 'log_interval': 5000, 'eval_interval': 10_000}
    if not data or not data.manipulation:
        return settings
    # A small value is noisy, so the weights are mild. With near goals, cloning alone already points the way.
    settings |= {'low_alpha': 0.1, 'high_alpha': 0.2, 'actor_geom_sample': True, 'subgoal_steps': 30}
    settings |= {'standardize': False, 'dataset_episodes': 300}
    if data.family == 'cube':
        settings |= {'low_alpha': 0.3, 'high_alpha': 1.0, 'rep_dim': 16, 'lr': 1e-3, 'tau': 0.03}
        settings |= {'dual_hidden_dims': (192, 192, 192), 'dual_dim': 64, 'dual_steps': 24_000}
        settings |= {'train_steps': 24_000, 'log_interval': 2000, 'eval_interval': 8000}
    if data.family == 'puzzle':  # Here the value must choose the button, and learns to only after 20,000 updates.
        settings |= {'high_alpha': 1.0, 'actor_geom_sample': False, 'subgoal_steps': 20, 'standardize': True}
        settings |= {'dual_hidden_dims': (192,), 'dual_dim': 96, 'dual_steps': 10_000, 'dataset_episodes': 250}
        settings |= {'train_steps': 100_000, 'eval_interval': 25_000}
    return settings


PRESETS = {'paper': lambda data: {}, 'quick': quick, 'laptop': laptop}
