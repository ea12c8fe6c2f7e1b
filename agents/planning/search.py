"""Beam search in one compiled loop."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

SLOT_BITS = 19  # Of the hash table of visited states.
GRID = 10  # States that agree to 1 / GRID count as one.
Expand = Callable[[Array], tuple[Array, Array]]


class Search(NamedTuple):
    level: Array
    states: Array  # The beam.
    costs: Array
    paths: Array
    cheapest: Array  # Per slot, the least cost of a state that has been in the beam.
    best_total: Array
    best_path: Array


def beam_search(start: Array, expand: Expand, final_cost: Callable[[Array], Array], width: int, depth: int) -> Array:
    """The path of 1 to `depth` actions from `start` (size,) with the least total cost that it finds, padded with -1.

    `expand` maps states (n, size) to their successors (n, actions, size) and the costs (n, actions), of at least 1.
    `final_cost` maps states (n, size) to the cost (n,) of ending there, which also ranks the beam.
    """
    hash_keys = np.random.default_rng(0).integers(2**32, size=len(start), dtype=np.uint32)

    def deepen(search: Search) -> Search:
        states, step_costs = expand(search.states)
        states, costs = states.reshape(-1, len(start)), (search.costs[:, None] + step_costs).ravel()
        totals, indices = costs + final_cost(states), jnp.arange(len(costs))

        def paths(children: Array) -> Array:
            parents, actions = jnp.divmod(children, step_costs.shape[1])
            return search.paths[parents].at[..., search.level].set(actions)

        # Of the paths to one state, only the cheapest is kept. The last of them wins a tie.
        slots = (jnp.round(states * GRID).astype(jnp.int32).astype(jnp.uint32) * hash_keys).sum(1) >> 32 - SLOT_BITS
        cheap = costs <= search.cheapest.at[slots].min(costs)[slots]
        owners = jnp.full(2**SLOT_BITS, -1).at[slots].max(jnp.where(cheap, indices, -1))
        costs = jnp.where(owners[slots] == indices, costs, jnp.inf)
        kept = jax.lax.top_k(-jnp.where(costs < jnp.inf, totals, jnp.inf), width)[1]
        return Search(
            level=search.level + 1,
            states=states[kept],
            costs=costs[kept],
            paths=paths(kept),
            cheapest=search.cheapest.at[slots[kept]].min(costs[kept]),
            best_total=jnp.minimum(search.best_total, totals.min()),
            best_path=jnp.where(totals.min() < search.best_total, paths(totals.argmin()), search.best_path),
        )

    def can_improve(search: Search) -> Array:
        return (search.level < depth) & (search.costs.min() + 1 < search.best_total)

    first = Search(
        level=jnp.int32(0),
        states=jnp.tile(start, (width, 1)),
        costs=jnp.full(width, jnp.inf).at[0].set(0),
        paths=jnp.full((width, depth), -1),
        cheapest=jnp.full(2**SLOT_BITS, jnp.inf),
        best_total=jnp.float32(jnp.inf),
        best_path=jnp.full(depth, -1).at[0].set(0),
    )
    return jax.lax.while_loop(can_improve, deepen, first).best_path
