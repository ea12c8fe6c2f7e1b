"""The presets. They apply on top of an agent's `get_config()` and of the published settings for the dataset."""

from typing import Any

from utils.data.catalog import DatasetSpec


def get_settings(preset: str, data: DatasetSpec | None) -> dict[str, Any]:
    """For an agent whose file has no function of this name. Each agent takes the keys that it has."""
    return PRESETS[preset](data)


def quick(data: DatasetSpec | None) -> dict[str, Any]:
    stacks = ('actor', 'value', 'rep', 'dual', 'anchor', 'displacement')
    settings: dict[str, Any] = {f'{stack}_hidden_dims': (64, 64) for stack in stacks}
    settings |= {'dual_dim': 32, 'feature_dim': 32, 'rank': 4, 'rep_dim': 8, 'latent_dim': 64}
    settings |= {'batch_size': 256, 'lr': 1e-3, 'lr_schedule': 'cosine', 'tau': 0.05, 'standardize': True}
    settings |= {'train_steps': 6000, 'log_interval': 500, 'eval_interval': 2000, 'eval_episodes': 10}
    if data:
        settings['dataset_episodes'] = round(150_000 / (data.episode_rows - 1))
    if data and data.family == 'pointmaze':  # A subgoal gains about 20 in value and a step about 1.
        settings |= {'high_alpha': 1.0, 'low_alpha': 10.0}
        settings['dual_steps'] = 6000  # In so short a run, a policy that learns beside its representation does worse.
    return settings


def laptop(data: DatasetSpec | None) -> dict[str, Any]:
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
    if data.environment == 'scene':
        # A deeper ψ ignores some of the five objects, and one with a higher expectile sees them only faintly.
        settings |= {'dual_hidden_dims': (384,), 'dual_dim': 64, 'dual_expectile': 0.6, 'dual_steps': 30_000}
        settings |= {'high_alpha': 0.5, 'subgoal_steps': 35, 'dataset_episodes': 1000}
        settings |= {'train_steps': 90_000, 'eval_interval': 30_000}
    if data.family == 'cube':
        settings |= {'low_alpha': 0.3, 'high_alpha': 1.0, 'rep_dim': 16, 'lr': 1e-3, 'tau': 0.03}
        settings |= {'dual_hidden_dims': (192, 192, 192), 'dual_dim': 64, 'dual_steps': 24_000}
        settings |= {'train_steps': 24_000, 'log_interval': 2000, 'eval_interval': 8000}
    if data.family == 'puzzle':  # The value must choose the button, which takes it 20,000 updates.
        settings |= {'high_alpha': 1.0, 'actor_geom_sample': False, 'subgoal_steps': 20, 'standardize': True}
        settings |= {'dual_hidden_dims': (192,), 'dual_dim': 96, 'dual_steps': 10_000, 'dataset_episodes': 250}
        settings |= {'train_steps': 100_000, 'eval_interval': 25_000}
    return settings


PRESETS = {'paper': lambda data: {}, 'quick': quick, 'laptop': laptop}
