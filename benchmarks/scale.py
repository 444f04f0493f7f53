"""How a linear fit's time and memory grow with the rows of a sparse matrix."""

import tracemalloc
from dataclasses import dataclass

from benchmarks.datasets import long_documents
from benchmarks.measure import best_time

SIZES = (100_000, 1_000_000)
LOSSES = ("squared_hinge", "hinge")


@dataclass(frozen=True)
class Growth:
    """For each size: the seconds that a fit takes, and its peak memory as a share of the data's."""

    loss: str
    seconds: list[float]
    memory: list[float]
    converged: bool


def measure_scale(sizes: tuple[int, ...] = SIZES) -> list[Growth]:
    from margrave import LinearSVC

    X, y = long_documents(max(sizes))
    growths = []
    for loss in LOSSES:
        model, seconds, memory, converged = LinearSVC(loss=loss), [], [], True
        for size in sizes:
            rows = X if size == X.shape[0] else X[:size]
            seconds.append(best_time(lambda model=model, rows=rows, size=size: model.fit(rows, y[:size]))[0])
            tracemalloc.start()  # Compiled loops allocate next to nothing, so NumPy's arrays are the whole cost.
            converged &= model.fit(rows, y[:size]).certificate_.converged
            memory.append(tracemalloc.get_traced_memory()[1] / (rows.data.nbytes + rows.indices.nbytes))
            tracemalloc.stop()
        growths.append(Growth(loss, seconds, memory, converged))
    return growths
