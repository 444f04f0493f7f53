"""Time and peak memory of exact kernel fits from ten thousand rows to a million: python -m benchmarks.growth"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import margrave
from benchmarks.datasets import board, friedman, noisy
from benchmarks.report import duration, table

CASES = {
    "board": (board, "SVC", {"C": 10, "gamma": 10}),
    "noisy": (lambda count: noisy(count, 12), "SVC", {}),
    "regression": (friedman, "SVR", {"epsilon": 0.5}),
    "one-class": (lambda count: noisy(count, 12), "OneClassSVM", {"nu": 0.05}),
}


def measure(case: str, count: int) -> list[str]:
    """One fit, after a small one that loads the compiled code. The memory is the whole process's."""
    load, name, parameters = CASES[case]
    data, model = load(count), getattr(margrave, name)(**parameters)
    model.fit(data.X[:3000], data.y[:3000])
    start = time.perf_counter()
    model.fit(data.X, data.y)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    found = f"{len(model.support_):,}", f"{model.certificate_.kkt_violation:.1e}"
    return [f"{name} on {case}", f"{count:,}", duration(seconds), f"{peak:.0f} MB", *found]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rows", nargs="+", type=int, default=[10**4, 10**5, 10**6])
    options = parser.parse_args()
    print(table(["Fit", "Rows", "Time", "Peak memory", "Support vectors", "KKT violation"], []))
    for case in options.only:
        for count in options.rows:
            with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
                print(f"| {' | '.join(process.submit(measure, case, count).result())} |", flush=True)


if __name__ == "__main__":
    main()
