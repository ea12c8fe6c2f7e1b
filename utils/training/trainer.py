"""Many updates of one or many seeds in one compiled call, with the dataset on the device."""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from utils.data.dataset import Dataset
from utils.data.sampler import Batch, Index, join_frames
from utils.training.learner import Learner
from utils.training.rotation import NEVER, Feed, Loaded, Rotation
from utils.training.state import Arrays, State, Stream, stream_key
from utils.workers import usable_cores

PREFETCH = 2  # Batches read from disk ahead of the update that needs them.


class OnDevice(NamedTuple):
    episodes: Index
    actions: Any
    observations: Any  # This is None where they stream from disk.


Placed = tuple[OnDevice, np.ndarray | None]  # The second is the observations, where they stream.


@dataclasses.dataclass
class Stack:
    """The seeds that one compiled call updates. The arrays lead with a seed axis, unless there is only one seed."""

    seeds: np.ndarray
    state: State
    embeddings: Array | None = None


def vmaps_seeds(devices: Sequence[Any]) -> bool:
    """Whether all seeds make one stack. A CPU is faster with a stack for each seed, and a thread for each core."""
    return [device.platform for device in devices] != ['cpu']


def streams(dataset: Dataset, devices: Sequence[Any]) -> bool:
    """Whether observations stay on disk: they are mapped, and would take over half of an accelerator's memory."""
    room = (devices[0].memory_stats() or {}).get('bytes_limit', 0) if devices[0].platform != 'cpu' else 0
    return isinstance(dataset.observations, np.memmap) and dataset.observations.nbytes > room / 2


class Trainer:
    """Trains seeds that are at the same step. Seeds share one copy of the data per device, and never mix."""

    def __init__(
        self,
        learner: Learner,
        states: Sequence[State],
        train: Dataset,
        validation: Dataset | None,
        look_up_embeddings: bool = False,
        block: int = 1,
        rotation: Rotation | None = None,
    ) -> None:
        """`block` updates make one `lax.scan`, and `advance` takes a multiple of it.

        With a `rotation`, batches come from its shards, and `train` only shows what kind of data they hold.
        """
        self._learner, self._constants, self.step = learner, states[0].constants, int(states[0].step)
        self._block = math.gcd(block, rotation.granularity) if rotation else block
        devices = jax.local_devices()
        devices = devices[: max(n for n in range(1, len(devices) + 1) if len(states) % n == 0)]
        self._width = len(states) if vmaps_seeds(devices) else 1  # Seeds in a stack.
        mesh = Mesh(np.array(devices), ('seeds',))
        self._shared = NamedSharding(mesh, PartitionSpec())
        self._split = NamedSharding(mesh, PartitionSpec('seeds')) if self._width > 1 else self._shared
        self._data, self._streamed = dict[Stream, OnDevice](), dict[Stream, np.ndarray | None]()
        self._feed = rotation and Feed(rotation, functools.partial(self._put_shard, rotation), self.step, learner.steps)
        self._data[Stream.BATCH], self._streamed[Stream.BATCH] = (
            self._feed.next() if self._feed else self._put(train, streams(train, devices))
        )
        if validation:
            held_out = self._put(validation, streams(validation, devices))
            self._data[Stream.VALIDATION], self._streamed[Stream.VALIDATION] = held_out
        # Inside a loop, XLA's CPU back end takes a convolution's gradient many times slower.
        self._looped = self._streamed[Stream.BATCH] is None and not (train.pixels and devices[0].platform == 'cpu')
        parts = (states[i : i + self._width] for i in range(0, len(states), self._width))
        self._stacks = [Stack(np.array([state.seed for state in part]), self._place(part)) for part in parts]
        # A shard has about as many rows as its turn draws, so a table of its embeddings would save nothing.
        if look_up_embeddings and not rotation:
            self._embed_dataset(train)
        self._rows = jax.jit(self._pick_rows, static_argnums=0)
        self._validate = jax.jit(self._per_seed(self._measure))
        self._advance = self._any_shape = jax.jit(self._updates, donate_argnums=0)

    def lower(self) -> jax.stages.Lowered:
        stack = self._stacks[0]
        frames = self._frames(Stream.BATCH, stack.seeds, self.step)
        return self._any_shape.lower(stack.state, self._data[Stream.BATCH], stack.embeddings, frames, 1)

    def compile(self) -> None:
        """Compile the updates now, so that the first call's time is not mistaken for theirs."""
        self._advance = self.lower().compile()  # type: ignore[assignment]

    def advance(self, steps: int) -> list[dict[str, float] | None]:
        """Run `steps` updates. Return each seed's last metrics, or None if any of its losses was not finite."""
        end, good = self.step + steps, np.True_
        while self.step < end:
            if self._feed and self.step == self._feed.turn_end:
                self._swap(self._feed)
            until = min(end, self._feed.turn_end if self._feed else NEVER)
            with ThreadPoolExecutor(usable_cores()) as pool:
                metrics, finite = zip(
                    *pool.map(self._advance_stack, self._stacks, [until] * len(self._stacks)), strict=True
                )
            self.step, good = until, good & np.concatenate(finite)
        return [_floats(row) if ok else None for row, ok in zip(self._fetch(metrics), good, strict=True)]

    def validate(self) -> list[dict[str, float]]:
        if Stream.VALIDATION not in self._data:
            return [{}] * (self._width * len(self._stacks))
        metrics = (
            self._validate(self._data[Stream.VALIDATION], x.state, self._frames(Stream.VALIDATION, x.seeds, self.step))
            for x in self._stacks
        )
        return [_floats(row) for row in self._fetch(metrics)]

    def states(self) -> list[State | None]:
        """Return a host copy of each seed's state, or None if it holds a number that is not finite."""
        states = self._fetch(stack.state for stack in self._stacks)
        return [state if all(np.isfinite(x).all() for x in jax.tree.leaves(state)) else None for state in states]

    def _advance_stack(self, stack: Stack, until: int) -> tuple[Arrays, np.ndarray]:
        """Return the last update's metrics, and for each seed whether all of its losses were finite."""
        calls: Any = [(None, (until - self.step) // self._block)]
        if not self._looped:
            calls = ((frames, 1) for frames in self._prefetch(stack.seeds, range(self.step, until)))
        good = np.ones(self._width, bool)
        for frames, blocks in calls:
            stack.state, metrics, finite = self._advance(
                stack.state, self._data[Stream.BATCH], stack.embeddings, frames, blocks
            )
            good &= np.asarray(finite)
        return metrics, good

    def _put(self, dataset: Dataset, streamed: bool) -> Placed:
        index = self._learner.index(dataset, self._constants)
        data = OnDevice(index, dataset.actions, None if streamed else dataset.observations)
        return jax.device_put(data, self._shared), dataset.observations if streamed else None

    def _put_shard(self, rotation: Rotation, loaded: Loaded) -> Placed:
        """Shards of images always stream: copying one to the device would take longer than its turn."""
        shard = loaded.shard
        index = rotation.padded_index(self._learner.index(shard, self._constants))
        data = jax.device_put(OnDevice(index, loaded.actions, loaded.states), self._shared)
        return jax.block_until_ready(data), shard.observations if shard.pixels else None

    def _swap(self, feed: Feed[Placed]) -> None:
        shapes = jax.tree.map(np.shape, self._data.pop(Stream.BATCH))
        del self._streamed[Stream.BATCH]
        self._data[Stream.BATCH], self._streamed[Stream.BATCH] = feed.next()
        if jax.tree.map(np.shape, self._data[Stream.BATCH]) != shapes:
            self._advance = self._any_shape

    def _per_seed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function's first argument is shared, and the others have a seed axis unless there is only one seed."""
        if self._width == 1:
            return function
        return lambda shared, *own: jax.vmap(functools.partial(function, shared))(*own)

    def _place(self, trees: Sequence[Any]) -> Any:
        # This always makes a copy, because the updates overwrite their input.
        stacked = jax.tree.map(lambda *x: np.stack(x) if self._width > 1 else np.array(x[0]), *trees)
        return jax.device_put(stacked, self._split)

    def _fetch(self, stacked: Iterable[Any]) -> list[Any]:
        """From a tree for each stack, a host copy of each seed's tree."""
        trees = [jax.tree.map(np.array, tree) for tree in stacked]
        if self._width == 1:
            return trees
        return [jax.tree.map(lambda x, i=i: x[i], tree) for tree in trees for i in range(self._width)]

    def _batch(self, stream: Stream, data: OnDevice, state: State, frames: Any, embeddings: Any) -> Batch:
        sampler = self._learner.sampler
        picked = sampler.pick(data.episodes, stream_key(state.seed, stream, state.step))
        if data.observations is not None:
            frames = {name: data.observations[rows] for name, rows in picked.frames.items()}
        return sampler.assemble(picked, frames, data.actions, embeddings)

    def _measure(self, data: OnDevice, state: State, frames: Any) -> Arrays:
        return self._learner.loss(state.params, state, self._batch(Stream.VALIDATION, data, state, frames, None))[1]

    def _updates(self, state: State, data: OnDevice, embeddings: Any, frames: Any, blocks: Array) -> tuple[Any, ...]:
        """The number of blocks is an argument, so one program serves every interval and gives the same weights."""

        def update(data: OnDevice, state: State, frames: Any, embeddings: Any) -> tuple[State, Arrays]:
            return self._learner.update(state, self._batch(Stream.BATCH, data, state, frames, embeddings))

        traced = jax.jit(self._per_seed(update))  # One trace serves both the shapes and the loop.

        def step(carry: tuple[Any, ...], _: None) -> tuple[tuple[Any, ...], None]:
            state, metrics = traced(data, carry[0], frames, embeddings)
            return (state, metrics, carry[2] & jnp.isfinite(metrics['loss'])), None

        metrics = jax.tree.map(jnp.zeros_like, traced.eval_shape(data, state, frames, embeddings)[1])
        start = state, metrics, jnp.ones_like(metrics['loss'], bool)
        if not self._looped:
            return step(start, None)[0]
        return jax.lax.fori_loop(0, blocks, lambda _, carry: jax.lax.scan(step, carry, length=self._block)[0], start)

    def _pick_rows(self, stream: Stream, index: Index, seed: Array, step: Array) -> dict[str, Array]:
        return self._learner.sampler.pick(index, stream_key(seed, stream, step)).frames

    def _frames(self, stream: Stream, seeds: np.ndarray, step: int) -> Any:
        """A step's observations, read from disk where they are not on the device."""
        if (observations := self._streamed[stream]) is None:
            return None
        picks = (self._rows(stream, self._data[stream].episodes, seed, step) for seed in seeds)
        return self._place([{name: observations[np.asarray(rows)] for name, rows in pick.items()} for pick in picks])

    def _prefetch(self, seeds: np.ndarray, steps: range) -> Iterator[Any]:
        with ThreadPoolExecutor(PREFETCH) as pool:
            ahead: collections.deque[Future[Any]] = collections.deque()
            for step in steps:
                ahead.append(pool.submit(self._frames, Stream.BATCH, seeds, step))
                if len(ahead) > PREFETCH:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def _embed_dataset(self, dataset: Dataset) -> None:
        """Compute the frozen ψ of every time step. The table is filled in place, a slice at a time."""
        rows, index = len(dataset.actions), self._data[Stream.BATCH].episodes
        size = min(256 if dataset.pixels else 4096, rows)
        embed = self._per_seed(lambda frames, state: self._learner.embed(state, join_frames(frames)))
        stacked = jax.jit(
            lambda index, start: index.stacked(start + jnp.arange(size), self._learner.sampler.frame_stack)
        )

        def frames(start: int) -> np.ndarray:
            return dataset.observations[np.asarray(stacked(index, start))]

        @functools.partial(jax.jit, donate_argnums=0)
        def fill(table: Array, state: State, frames: Array, start: Array) -> Array:
            return jax.lax.dynamic_update_slice_in_dim(table, embed(frames, state), start, axis=table.ndim - 2)

        *seeds, _, width = jax.eval_shape(embed, frames(0), self._stacks[0].state).shape
        for stack in self._stacks:
            stack.embeddings = jnp.zeros((*seeds, rows, width), device=self._split)
        for start in [*range(0, rows - size, size), rows - size]:
            read = frames(start)
            for stack in self._stacks:
                stack.embeddings = fill(stack.embeddings, stack.state, read, start).block_until_ready()


def _floats(metrics: Arrays) -> dict[str, float]:
    return {name: float(str(value)) for name, value in metrics.items()}  # This keeps float32's shortest digits.
