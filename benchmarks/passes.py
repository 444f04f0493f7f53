"""The two factors of each kernel fit's time, on one core: python -m benchmarks.passes --data FOLDER

A pass is one `predict` on the training rows, which takes every row against every support vector.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import margrave
from benchmarks.measure import best_time
from benchmarks.report import duration, table, verdict
from benchmarks.workloads import KERNEL, Workload

# The most passes that a fit should cost, in geometric mean over the workloads whose time goes to kernel values.
MOST_PASSES = 2.5
NAMES = ("spambase", "ijcnn1", "adult", "a9a", "w8a", "fashion-2", "news-2", "california", "cpu-nu")


def measure(workload: Workload, folder: Path) -> tuple[float, float, float]:
    """The seconds of a fit, the passes that they amount to, and the seconds of each kernel value in a pass."""
    data, model = workload.load(folder), getattr(margrave, workload.estimator)(**workload.params, n_jobs=1)
    fit, one_pass = (
        best_time(call)[0] for call in (partial(model.fit, data.X, data.y), partial(model.predict, data.X))
    )
    return fit, fit / one_pass, one_pass / (len(data.y) * len(model.support_))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.passes", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    folder = parser.parse_args().data
    found = {workload.name: measure(workload, folder) for workload in KERNEL if workload.name in NAMES}
    lines = [[name, duration(fit), f"{passes:.1f}", f"{each * 1e9:.2f}"] for name, (fit, passes, each) in found.items()]
    mean = geometric_mean(passes for _, passes, _ in found.values())
    lines.append(["**Geometric mean**", "", f"**{mean:.1f}**", ""])
    print(table(["Workload", "Fit", "Passes", "Nanoseconds a value"], lines))
    print(f"\nUnder {MOST_PASSES} passes: {verdict(mean < MOST_PASSES)}.")


if __name__ == "__main__":
    main()
