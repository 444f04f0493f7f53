"""What a round of an exact fit costs on Dask, and what more workers should give: python -m benchmarks.cluster"""

import argparse
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass
from unittest.mock import patch

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, get_task_stream

from benchmarks.datasets import noisy
from benchmarks.report import duration, table
from margrave import SVC
from margrave.kernels.sharded import ShardedGram

# The rounds that are measured, with every row still active.
FIRST, LAST = 1, 5
# The projection's network, in bytes a second, and the cores of each of its workers.
BANDWIDTH, CORES = 10e9 / 8, 8


@dataclass(frozen=True)
class Round:
    """Seconds in the workers' tasks together, on the client's block, and in waiting; and the bytes that moved."""

    workers: float
    client: float
    waiting: float
    traffic: float


class Enough(Exception):
    """Ends a fit whose rounds have been measured."""


def measure_round(X: np.ndarray, y: np.ndarray) -> Round:
    marks, passes, apply = [], [], ShardedGram.apply

    def marked(*arguments: object) -> None:
        marks.append((time.time(), psutil.net_io_counters(pernic=True)["lo"].bytes_sent))
        if len(marks) > LAST:
            raise Enough
        apply(*arguments)
        passes.append(time.time() - marks[-1][0])

    with patch.object(ShardedGram, "apply", marked), get_task_stream() as stream, suppress(Enough):
        with warnings.catch_warnings(action="ignore"):  # Dask frowns on sending it an array from the client.
            SVC(shrinking=False).fit(da.from_array(X, (len(X) // 8, -1)), y)
    spans = [span for task in stream.data for span in task["startstops"] if span["action"] == "compute"]
    work = sum(span["stop"] - span["start"] for span in spans if span["start"] > marks[FIRST][0])
    (seconds, traffic), remote = np.subtract(marks[LAST], marks[FIRST]), sum(passes[FIRST:])
    return Round(*np.array([work, seconds - remote, max(remote - work / 2, 0), traffic]) / (LAST - FIRST))


def projected(small: Round, large: Round, sizes: list[int], rows: int, workers: int) -> float:
    """A round's seconds, with each cost carried on in a straight line from the two sizes.

    All the traffic crosses one link. What does not grow with the rows is paid again for every two workers.
    """

    def line(cost: str) -> tuple[float, float]:
        slope = max(getattr(large, cost) - getattr(small, cost), 0) / (sizes[1] - sizes[0])
        return max(getattr(small, cost) - slope * sizes[0], 0), slope * rows

    (each, by_row), work = line("traffic"), large.workers * rows / sizes[1]
    traffic, waiting = each * workers / 2 + by_row, line("waiting")[0] * workers / 2
    return work / (workers * CORES) + sum(line("client")) + waiting + traffic / BANDWIDTH


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[200_000, 1_000_000])
    parser.add_argument("--columns", type=int, default=50)
    options = parser.parse_args()
    data = noisy(options.rows[1], options.columns)
    with LocalCluster(2, 1, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster):
        SVC().fit(da.from_array(data.X[:5000]), data.y[:5000])  # Loads the compiled code.
        rounds = [measure_round(data.X[:count], data.y[:count]) for count in options.rows]
    lines = [
        [f"{count:,}", *map(duration, (one.workers, one.client, one.waiting)), f"{one.traffic / 1e6:.2f} MB"]
        for count, one in zip(options.rows, rounds, strict=True)
    ]
    print(table(["Rows", "Workers' work", "Client's work", "Waiting", "Bytes moved"], lines), end="\n\n")
    lines = []
    for rows in 10**6, 10**7, 10**8:
        one, *more = (projected(*rounds, options.rows, rows, workers) for workers in (1, 16, 100))
        lines.append([f"{rows:,}", duration(one), *(f"{duration(own)}, {one / own:.1f}x" for own in more)])
    print(table(["Projected round", "1 worker", "16 workers", "100 workers"], lines))


if __name__ == "__main__":
    main()
