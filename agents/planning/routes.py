"""A graph of the data, for worlds in which no skill reaches a far target. Its nodes are k-means cells."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

CELLS, CLUSTERED_STATES = 1024, 30_000
JUMP = 10  # A step that is this many times as long as most is a jump, which no action explains.
BACKWARD, RISKY = 20, 1000  # How much dearer an edge is if the data only takes it backward, or jumps start near it.


def find_routes(states: np.ndarray, next_states: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The cells (N, O) of transitions (any, O), and for each start and target (N, N) the cell to head for.

    That cell lies `reach` along the shortest route. It is -1 where the target is nearer than that, or has no route.
    """
    sample = states[:: -(-len(states) // CLUSTERED_STATES)].astype(float)
    distinct = sample[np.sort(np.unique(sample, axis=0, return_index=True)[1])]
    with warnings.catch_warnings(action='ignore'):  # An empty cluster keeps its centre, which is a state of the data.
        cells = kmeans2(sample, np.random.default_rng(0).permutation(distinct)[:CELLS], minit='matrix')[0]
    here, there = KDTree(cells).query([states, next_states])[1]
    step_lengths = np.linalg.norm(next_states - states, axis=1)
    jumps = step_lengths > JUMP * np.quantile(step_lengths, 0.9)

    taken, lengths = np.zeros((len(cells), len(cells)), bool), cdist(cells, cells)
    taken[here[~jumps], there[~jumps]] = True
    costs = lengths * np.select([taken, taken.T], [1, BACKWARD])
    risky = (lengths[np.unique(here[jumps])] <= reach).any(0)
    costs[:, risky] *= RISKY
    following = dijkstra(costs.T, return_predecessors=True)[1].T  # [start, target]. It is negative at a route's end.

    waypoints, targets = np.indices(taken.shape)
    travelled = np.zeros(taken.shape)
    while (going := (travelled < reach) & (waypoints >= 0)).any():
        ahead = following[waypoints[going], targets[going]].clip(-1)
        travelled[going] += lengths[waypoints[going], ahead]
        waypoints[going] = ahead
    return cells, np.where(waypoints == targets, -1, waypoints).astype(np.int16)
