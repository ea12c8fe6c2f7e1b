"""An agent's config on a dataset: its own values, then the published ones, then the preset's, then the user's."""

import sys
from types import ModuleType
from typing import Any

from agents.parts import published, settings, tuned
from agents.parts.agent import Agent, base_config
from agents.parts.config import goal_probabilities
from utils.data.catalog import DatasetSpec


def implied_settings(
    module: ModuleType, kind: type[Agent], original: ModuleType | None, preset: str, data: DatasetSpec | None
) -> dict[str, Any]:
    """What the dataset and the preset set. `original` is the file of the built-in agent that `kind` is or forks.

    A value that the agent's file has changed from the original's is never overridden by what the original would get.
    """
    config, shared = module.get_config().to_dict(), base_config().to_dict()
    table = published.for_dataset(kind.settings_from, data) if data else {}
    if not original:  # A new agent's own keys need not mean what they do in the built-in agents.
        table = {key: x for key, x in table.items() if key not in config or config[key] == shared.get(key, ...)}
    files = [module, *(sys.modules[base.__module__] for base in kind.__mro__)]
    implied = table | _preset(files, kind, preset, data)
    if not original:
        return implied
    before = original.get_config().to_dict() | published.defaults(kind.settings_from)
    changed = {key for key, x in config.items() if before.get(key, x) != x}
    for shares in map(goal_probabilities, kind.goal_roles):
        changed |= set(shares) if changed.intersection(shares) else set()  # They sum to 1, so they change together.
    inherited = table | _preset([original], kind, preset, data)
    return {key: x for key, x in implied.items() if key not in changed or inherited.get(key, ...) != x}


def _preset(files: list[ModuleType], kind: type[Agent], preset: str, data: DatasetSpec | None) -> dict[str, Any]:
    """From the first of the files that has a `get_settings`, or else from the shared presets."""
    if own := next((file for file in files if hasattr(file, 'get_settings')), None):
        return dict(own.get_settings(preset, data))
    return settings.get_settings(preset, data) | tuned.for_agent(kind.settings_from, preset, data)
