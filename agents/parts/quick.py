"""What the agents that have a `quick` preset of their own share."""

from typing import Any

from utils.data.catalog import DatasetSpec


def quick_run(data: DatasetSpec | None, train_steps: int, hidden_dims: tuple[int, ...] = (64, 64)) -> dict[str, Any]:
    """Small networks, a fast schedule, three evaluations and 150,000 generated transitions."""
    settings: dict[str, Any] = {f'{stack}_hidden_dims': hidden_dims for stack in ('actor', 'value', 'rep')}
    settings |= {'batch_size': 256, 'lr': 1e-3, 'lr_schedule': 'cosine', 'tau': 0.05, 'standardize': True}
    settings |= {
        'train_steps': train_steps,
        'log_interval': 500,
        'eval_interval': train_steps // 3,
        'eval_episodes': 10,
    }
    return settings | ({'dataset_episodes': round(150_000 / (data.episode_rows - 1))} if data else {})
