"""A `dask.distributed` cluster, and rows that stay on its workers.

Tasks only read what a worker holds, and that comes from the user's own Dask graph. So Dask can rebuild whatever a
lost worker held, and a fit goes on as if nothing had happened.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from itertools import cycle, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, stacked, take
from margrave.runtime.threads import cancel_when

# The most rows in a shard. A number for each then stays under the size at which Dask warns of a large task.
SHARD_ROWS = 1_000_000
# Rows that are copied to the client for estimates that need no precision, such as a centre.
SAMPLE_ROWS = 256


def is_dask(X: Any) -> bool:
    """Whether this is a Dask array or DataFrame. An xarray has the first attribute too, even when it is in memory."""
    return hasattr(X, "__dask_graph__") and hasattr(X, "npartitions")


def current_client() -> Any:
    """The process's Dask client. None if it has none, or is itself a worker, which must not wait for others."""
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    with suppress(ValueError):
        distributed.get_worker()
        return None
    with suppress(ValueError):
        client = distributed.default_client()
        return client if client.status == "running" else None  # One that failed to start stays the default.
    return None


def workers_of(client: Any) -> list[str]:
    """The workers' addresses. A cluster that is still starting is waited for."""
    client.wait_for_workers(1)
    return sorted(client.nthreads())


def worker_threads() -> int:
    """The threads of the worker that runs this task."""
    return int(sys.modules["distributed"].get_worker().state.nthreads)


def cancellable_task() -> AbstractContextManager[None]:
    """Ends a worker's task at a checkpoint once it is cancelled, or its client has gone. Dask would let it run on."""
    worker = sys.modules["distributed"].get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return cancel_when(lambda: task.state == "cancelled")


@dataclass(frozen=True)
class RowSubset:
    """Some distinct rows of a shard, at one bit a row or at four bytes a chosen row, whichever is less."""

    code: Array

    @staticmethod
    def of(mask: Array) -> "RowSubset":
        few = 32 * np.count_nonzero(mask) < len(mask)
        return RowSubset(np.flatnonzero(mask).astype(np.int32) if few else np.packbits(mask))

    @property
    def rows(self) -> Indices:
        """Their positions in the shard, in rising order."""
        return self.code.astype(np.intp) if self.code.dtype == np.int32 else np.flatnonzero(np.unpackbits(self.code))


@dataclass(frozen=True)
class Selection:
    """Rows sorted by shard. Row i of those asked for is row `places[i]` of all the `subsets` together."""

    subsets: dict[int, RowSubset]
    counts: list[int]
    places: Indices

    def split_values(self, values: Array) -> list[Array]:
        """For each subset, the `values` of its rows, summed over any repeats."""
        return np.split(np.bincount(self.places, values, sum(self.counts)), np.cumsum(self.counts, dtype=int))[:-1]


@dataclass(frozen=True)
class Shards:
    """Futures of something for each run of rows. Shard k stands for the rows from `bounds[k]` to `bounds[k + 1]`."""

    client: Any
    futures: list[Any]
    bounds: Indices

    def gather_map(self, task: Callable[..., Any], *shared: Any) -> list[Any]:
        """`task(shard, *shared)` for every shard."""
        return self.client.gather(self.map(task, *shared).futures)

    def map(self, task: Callable[..., Any], *shared: Any) -> "Shards":
        """The results of `gather_map`, left on the workers."""
        return replace(self, futures=[self.client.submit(task, one, *shared, pure=False) for one in self.futures])

    def broadcast(self, value: Any) -> Any:
        """A future of `value`, which is sent once and which the workers pass on to each other."""
        return self.client.submit(stacked, [value], pure=False)

    def select(self, rows: Indices) -> Selection:
        """`rows` may be in any order, and may repeat."""
        mask = np.zeros(self.bounds[-1], bool)
        mask[rows] = True
        parts = {number: part for number, part in enumerate(self.split(mask)) if part.any()}
        chosen = np.flatnonzero(mask)
        subsets = {number: RowSubset.of(part) for number, part in parts.items()}
        counts = [int(np.count_nonzero(part)) for part in parts.values()]
        ranks = np.empty(len(mask), np.intp)
        ranks[chosen] = np.arange(len(chosen))
        return Selection(subsets, counts, ranks[rows])

    def submit_rows(
        self, task: Callable[..., Any], selection: Selection, *shared: Any, values: Any = None
    ) -> list[Any]:
        """Futures of `task(shard, rows, *shared)` on the shards with selected rows. Any `values` follow the rows."""
        own = [()] * len(selection.subsets) if values is None else [(part,) for part in selection.split_values(values)]
        return [
            self.client.submit(_on_rows, task, self.futures[number], subset, *more, *shared, pure=False)
            for (number, subset), more in zip(selection.subsets.items(), own, strict=True)
        ]

    def gather_rows(
        self, task: Callable[..., Any], selection: Selection, *shared: Any, values: Any = None
    ) -> list[Any]:
        """The results of `submit_rows`."""
        return self.client.gather(self.submit_rows(task, selection, *shared, values=values))

    def split(self, values: Array) -> Iterator[Array]:
        """Each shard's part of an array with an entry for every row."""
        return (values[start:stop] for start, stop in pairwise(self.bounds))


def _on_rows(task: Callable[..., Any], shard: Any, subset: RowSubset, *arguments: Any) -> Any:
    return task(shard, subset.rows, *arguments)


@dataclass(frozen=True)
class ShardedRows:
    """A matrix on the workers. `size` counts the entries that are stored."""

    shards: Shards
    shape: tuple[int, int]
    size: int
    sparse: bool

    @staticmethod
    def of(X: Any, client: Any, check: Callable[[Rows], Rows]) -> "ShardedRows":
        """A Dask array in equal runs of rows, as many for each worker, each put through `check`."""
        workers, count = workers_of(client), X.shape[0]
        number = min(len(workers) * -(-count // (len(workers) * SHARD_ROWS)), count)
        bounds = np.arange(number + 1) * count // number
        cuts = np.union1d(bounds, np.cumsum(X.chunks[0]))
        blocks = client.compute(
            X.rechunk((tuple(np.diff(cuts).tolist()), -1), method="tasks").to_delayed()[:, 0].tolist()
        )
        futures = [
            client.submit(_shard, blocks[start:stop], check, workers=[worker], allow_other_workers=True, pure=False)
            for worker, (start, stop) in zip(cycle(workers), pairwise(cuts.searchsorted(bounds)))
        ]
        del blocks  # The workers may let them go.
        return ShardedRows._measured(Shards(client, futures, bounds), X.shape[1])

    @staticmethod
    def _measured(shards: Shards, width: int) -> "ShardedRows":
        sizes, kinds = zip(*shards.gather_map(lambda X: (X.size, sparse.issparse(X))), strict=True)
        return ShardedRows(shards, (int(shards.bounds[-1]), width), sum(sizes), any(kinds))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Rows:
        """A copy of some rows, on the client."""
        selection = self.shards.select(rows if len(rows) else np.zeros(1, np.intp))
        return stacked(self.shards.gather_rows(take, selection))[selection.places[: len(rows)]]

    def subset(self, rows: Array) -> "ShardedRows":
        """The rows at these rising positions, or under this mask. They too stay on the workers."""
        selection = self.shards.select(rows)
        futures = self.shards.submit_rows(take, selection)
        return self._measured(Shards(self.shards.client, futures, np.cumsum([0, *selection.counts])), self.shape[1])

    def columns(self, chosen: Indices) -> "ShardedRows":
        """The same rows on these rising columns."""
        return self._measured(self.shards.map(_columns_of, chosen), len(chosen))

    def sample(self) -> Rows:
        """A few rows from all over."""
        return self[np.arange(0, len(self), -(-len(self) // SAMPLE_ROWS))]


def _shard(blocks: list[Rows], check: Callable[[Rows], Rows]) -> Rows:
    return check(stacked(blocks))


def subset_of(X: Rows, rows: Array) -> Rows:
    """`X[rows]`, left wherever `X` is. The rows are rising positions or a mask."""
    return X.subset(rows) if isinstance(X, ShardedRows) else X[rows]


def _columns_of(X: Rows, chosen: Indices) -> Rows:
    return X[:, chosen] if sparse.issparse(X) else X.take(chosen, axis=1)
