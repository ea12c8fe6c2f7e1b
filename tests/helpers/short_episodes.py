"""For worker processes: OGBench's collection protocols, cut short."""

from utils.data.catalog import DATASETS, DatasetSpec
from utils.environments import make
from utils.generation.collect import Collector


def collector(name, rows, lean=True):
    DatasetSpec.episode_rows = rows
    if not lean:
        make.lean = lambda kind: kind
    return Collector(DATASETS[name])
