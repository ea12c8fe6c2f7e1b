"""For worker processes: OGBench's collection protocols, cut short."""

from utils.data.catalog import DATASETS, DatasetSpec
from utils.generation.collect import Collector
from utils.rollout import envs


def collector(name, rows, lean=True):
    DatasetSpec.episode_rows = rows
    if not lean:
        envs.lean = lambda kind: kind
    return Collector(DATASETS[name])
