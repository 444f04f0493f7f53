"""What a round of an exact fit costs on Dask, and what more workers should give: python -m benchmarks.cluster"""

import argparse
import os
import time
import warnings
from contextlib import suppress
from dataclasses import astuple, dataclass
from unittest.mock import patch

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster

from benchmarks.datasets import noisy
from benchmarks.report import duration, table
from margrave import SVC
from margrave.matrices.gram.sharded import ShardedGram
from margrave.runtime.cluster import SHARD_ROWS

# The rounds that are measured, with every row still active.
FIRST = 1
LAST = 5
# The projection's network, in bytes a second.
BANDWIDTH = 10e9 / 8
# The cores of each of the projection's workers.
CORES = 8


@dataclass(frozen=True)
class Round:
    """Seconds of the workers' processors together, of the client's block, and of waiting; then the bytes moved."""

    workers: float
    client: float
    waiting: float
    block_bytes: float
    pass_bytes: float


class Enough(Exception):
    """Ends a fit whose rounds have been measured."""


def measure_round(X: np.ndarray, y: np.ndarray, workers: list[psutil.Process]) -> Round:
    marks, apply = [], ShardedGram.apply

    def mark() -> None:
        busy = sum(sum(worker.cpu_times()[:2]) for worker in workers)
        marks.append((time.perf_counter(), busy, psutil.net_io_counters(pernic=True)["lo"].bytes_sent))

    def marked(*arguments: object) -> None:
        mark()
        if len(marks) > 2 * LAST:
            raise Enough
        apply(*arguments)
        mark()

    # Dask warns against sending it an array from the client.
    with patch.object(ShardedGram, "apply", marked), suppress(Enough), warnings.catch_warnings(action="ignore"):
        SVC(shrinking=False).fit(da.from_array(X, (len(X) // 8, -1)), y)
    steps = np.diff(marks, axis=0)[2 * FIRST :]
    (remote, busy, pass_bytes), (client, _, block_bytes) = steps[::2].mean(axis=0), steps[1::2].mean(axis=0)
    return Round(busy, client, max(remote - busy / 2, 0), block_bytes, pass_bytes)


def task_seconds(client: Client, count: int = 500) -> float:
    """What the scheduler and the client spend on each task."""
    start = time.perf_counter()
    client.gather([client.submit(abs, number, pure=False) for number in range(count)])
    return (time.perf_counter() - start) / count


def projected(small: Round, large: Round, sizes: list[int], task: float, rows: int, workers: int) -> float:
    """A round's seconds, with each cost carried on in a straight line from the two sizes.

    Every worker is sent the block's moved rows, and all the traffic crosses one link.
    """

    def line(cost: str) -> tuple[float, float]:
        slope = max(getattr(large, cost) - getattr(small, cost), 0) / (sizes[1] - sizes[0])
        return max(getattr(small, cost) - slope * sizes[0], 0), slope * rows

    (for_two, by_row), work = line("pass_bytes"), large.workers * rows / sizes[1]
    traffic = large.block_bytes + for_two * workers / 2 + by_row
    serial = sum(line("client")) + sum(line("waiting")) + task * max(workers, rows / SHARD_ROWS)
    return work / (workers * CORES) + serial + traffic / BANDWIDTH


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[200_000, 1_000_000])
    sizes = parser.parse_args().rows
    data = noisy(sizes[1])
    with LocalCluster(2, 1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster, Client(cluster) as client:
        SVC().fit(da.from_array(data.X[:5000]), data.y[:5000])  # Loads the compiled code.
        processes, task = [psutil.Process(pid) for pid in client.run(os.getpid).values()], task_seconds(client)
        rounds = [measure_round(data.X[:count], data.y[:count], processes) for count in sizes]
    header, lines = ["Rows", "Workers' work", "Client's work", "Waiting", "Block's bytes", "Pass's bytes"], []
    for count, one in zip(sizes, rounds, strict=True):
        costs = astuple(one)
        lines.append([f"{count:,}", *map(duration, costs[:3]), *(f"{size / 1e6:.1f} MB" for size in costs[3:])])
    print(table(header, lines), f"A task costs {duration(task)}.", sep="\n\n", end="\n\n")
    lines = []
    for rows in 10**6, 10**7, 10**8:
        one, *more = (projected(*rounds, sizes, task, rows, workers) for workers in (1, 16, 100))
        lines.append([f"{rows:,}", duration(one), *(f"{duration(own)}, {one / own:.1f}x" for own in more)])
    print(table(["Projected round", "1 worker", "16 workers", "100 workers"], lines))


if __name__ == "__main__":
    main()
