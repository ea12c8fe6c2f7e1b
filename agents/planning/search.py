"""Beam search in one compiled loop."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

SLOT_BITS = 19  # Of the hash table that tells a state from one that was met before.
GRID = 10  # States that agree to 1 / GRID count as one.


class Search(NamedTuple):
    level: Array
    states: Array  # The beam.
    costs: Array
    paths: Array
    cheapest: Array  # Per slot, the least cost of a state that has been in the beam.
    best_score: Array
    best_path: Array


def beam_search(
    start: Array, expand: Callable[[Array], tuple[Array, Array]], miss: Callable[[Array], Array], width: int, depth: int
) -> Array:
    """The path of 1 to `depth` moves with the least cost plus `miss` of its end, padded with -1.

    `expand` maps states (n, size) to where each move leads (n, moves, size) and what it costs (n, moves), at least 1.
    """
    mixer = np.random.default_rng(0).integers(2**32, size=len(start), dtype=np.uint32)

    def deepen(search: Search) -> Search:
        states, steps = expand(search.states)
        states, costs = states.reshape(-1, len(start)), (search.costs[:, None] + steps).ravel()
        scores, numbers = costs + miss(states), jnp.arange(len(costs))

        def paths(children: Array) -> Array:
            parents, moves = jnp.divmod(children, steps.shape[1])
            return search.paths[parents].at[..., search.level].set(moves)

        # Of the ways to one state, only the cheapest goes on, and only one of equals.
        slots = (jnp.round(states * GRID).astype(jnp.int32).astype(jnp.uint32) * mixer).sum(1) >> 32 - SLOT_BITS
        cheap = costs <= search.cheapest.at[slots].min(costs)[slots]
        owners = jnp.full(2**SLOT_BITS, -1).at[slots].max(jnp.where(cheap, numbers, -1))
        costs = jnp.where(owners[slots] == numbers, costs, jnp.inf)
        kept = jax.lax.top_k(-jnp.where(costs < jnp.inf, scores, jnp.inf), width)[1]
        return Search(
            level=search.level + 1,
            states=states[kept],
            costs=costs[kept],
            paths=paths(kept),
            cheapest=search.cheapest.at[slots[kept]].min(costs[kept]),
            best_score=jnp.minimum(search.best_score, scores.min()),
            best_path=jnp.where(scores.min() < search.best_score, paths(scores.argmin()), search.best_path),
        )

    def hopeful(search: Search) -> Array:
        return (search.level < depth) & (search.costs.min() + 1 < search.best_score)

    first = Search(
        level=jnp.int32(0),
        states=jnp.tile(start, (width, 1)),
        costs=jnp.full(width, jnp.inf).at[0].set(0),
        paths=jnp.full((width, depth), -1),
        cheapest=jnp.full(2**SLOT_BITS, jnp.inf),
        best_score=jnp.float32(jnp.inf),
        best_path=jnp.full(depth, -1).at[0].set(0),
    )
    return jax.lax.while_loop(hopeful, deepen, first).best_path
