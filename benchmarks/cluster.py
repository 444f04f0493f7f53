"""What a round of an exact fit costs on Dask, and what more workers should give: python -m benchmarks.cluster"""

import argparse
import time
import warnings
from dataclasses import dataclass

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, get_task_stream

from benchmarks.datasets import noisy
from benchmarks.report import duration, table
from margrave import SVC
from margrave.kernels.sharded import ShardedGram

# The rounds that are measured: early ones, in which every row is still active.
FIRST, LAST = 3, 13
# The projection's network, in bytes a second, and the cores of each of its workers.
BANDWIDTH, CORES = 10e9 / 8, 8


@dataclass(frozen=True)
class Round:
    """Seconds in all, in the workers' tasks together and in the client's solver; and the bytes on the network."""

    seconds: float
    workers: float
    client: float
    traffic: float


class Enough(Exception):
    """Ends a fit whose rounds have been measured."""


def measure_round(X: np.ndarray, y: np.ndarray) -> Round:
    marks, apply = [], ShardedGram.apply

    def marked(*arguments: object) -> None:
        marks.append((time.time(), time.thread_time(), psutil.net_io_counters(pernic=True)["lo"].bytes_sent))
        if len(marks) > LAST:
            raise Enough
        apply(*arguments)

    ShardedGram.apply = marked
    try:
        with get_task_stream() as stream, warnings.catch_warnings(action="ignore"):
            try:
                SVC(shrinking=False).fit(da.from_array(X, (len(X) // 8, -1)), y)
            except Enough:
                time.sleep(1)  # The workers report their times in batches.
    finally:
        ShardedGram.apply = apply
    spans = [span for task in stream.data for span in task["startstops"] if span["action"] == "compute"]
    work = sum(span["stop"] - span["start"] for span in spans if span["start"] > marks[FIRST][0])
    seconds, client, traffic = np.subtract(marks[LAST], marks[FIRST]) / (LAST - FIRST)
    return Round(seconds, work / (LAST - FIRST), client, traffic)


def projected(small: Round, large: Round, sizes: list[int], rows: int, workers: int) -> float:
    """A round's seconds, with each cost carried on in a straight line from the two sizes.

    What does not grow with the rows is paid for each worker in traffic, and in half in waiting, as two were
    measured and the scheduler takes their tasks in turn.
    """

    def line(cost: str) -> tuple[float, float]:
        slope = (getattr(large, cost) - getattr(small, cost)) / (sizes[1] - sizes[0])
        return getattr(small, cost) - slope * sizes[0], slope * rows

    waiting = max(small.seconds - small.workers / 2 - small.client, 0) + line("client")[0]
    traffic = line("traffic")[0] * workers / 2 + line("traffic")[1]
    return sum(line("workers")) / (workers * CORES) + line("client")[1] + waiting * workers / 2 + traffic / BANDWIDTH


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--columns", type=int, default=50)
    options = parser.parse_args()
    data = noisy(options.rows[1], options.columns)
    with LocalCluster(2, 1, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster):
        SVC().fit(da.from_array(data.X[:5000]), data.y[:5000])  # Loads the compiled code.
        rounds = [measure_round(data.X[:count], data.y[:count]) for count in options.rows]
    lines = [
        [f"{count:,}", *map(duration, (one.seconds, one.workers, one.client)), f"{one.traffic / 1e6:.2f} MB"]
        for count, one in zip(options.rows, rounds, strict=True)
    ]
    print(table(["Rows", "A round", "Workers' work", "Client's work", "Bytes moved"], lines), end="\n\n")
    lines = []
    for rows in 10**6, 10**7, 10**8:
        one, *more = (projected(*rounds, options.rows, rows, workers) for workers in (1, 16, 100))
        lines.append([f"{rows:,}", duration(one), *(f"{duration(own)}, {one / own:.1f}x" for own in more)])
    print(table(["Projected round", "1 worker", "16 workers", "100 workers"], lines))


if __name__ == "__main__":
    main()
