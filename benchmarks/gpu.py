"""Times fits on a GPU beside the same machine's CPU, transfers included: python -m benchmarks.gpu"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import margrave
from benchmarks.datasets import FASHION_FOLDER, Data, clusters, fashion, friedman, noisy
from margrave.runtime.device import Device, to_host


def fashion_or_its_shape() -> Data:
    return fashion() if FASHION_FOLDER.is_dir() else clusters(60_000, 784, 10)


# Each workload's data, estimator, parameters and target in seconds.
WORKLOADS: dict[str, tuple[Callable[[], Data], str, dict[str, Any], float | None]] = {
    "c-svc": (lambda: noisy(100_000), "SVC", {}, None),
    "nu-svc": (lambda: noisy(100_000), "NuSVC", {"nu": 0.4}, None),
    "epsilon-svr": (lambda: friedman(100_000), "SVR", {}, None),
    "nu-svr": (lambda: friedman(100_000), "NuSVR", {}, None),
    "one-class": (lambda: noisy(100_000), "OneClassSVM", {"nu": 0.2}, None),
    "svdd": (lambda: noisy(100_000), "SVDD", {"nu": 0.2}, None),
    "landmarks": (lambda: noisy(1_000_000), "SVC", {"n_landmarks": 1000}, None),
    "linear": (fashion_or_its_shape, "LinearSVC", {"C": 0.1}, None),
    "fashion-10": (fashion_or_its_shape, "SVC", {"C": 10}, 2.0),
    "noisy-1m": (lambda: noisy(1_000_000), "SVC", {}, 30.0),
}


def timed_fit(name: str, params: dict[str, Any], data: Data, device: str) -> tuple[float, Any]:
    """One fit, after a small one that loads the compiled code and the device's libraries."""
    small = data.sample(5_000)
    getattr(margrave, name)(**params, device=device).fit(small.X, small.y)
    start = time.perf_counter()
    model = getattr(margrave, name)(**params, device=device).fit(data.X, data.y)
    return time.perf_counter() - start, model


def timed_search(device: str) -> tuple[float, Any]:
    """Seven values of C by seven of γ by five folds, on 10,000 rows."""
    data, steps = noisy(10_000), np.logspace(-3, 3, 7)
    search = margrave.SVMSearchCV(margrave.SVC(device=device), {"C": [1.0], "gamma": [0.02]}).fit(data.X, data.y)
    start = time.perf_counter()
    search.set_params(param_grid={"C": steps, "gamma": steps / data.X.shape[1]}).fit(data.X, data.y)
    return time.perf_counter() - start, search.cv_results_["mean_test_score"]


def peak_rate(device: Device) -> float:
    """Float32 operations a second in a large matrix product."""
    matrix = device.put(np.random.default_rng(0).normal(size=(8192, 8192)).astype(np.float32))
    times = []
    for _ in range(4):
        start = time.perf_counter()
        to_host((matrix @ matrix)[0, :1])
        times.append(time.perf_counter() - start)
    return 2 * 8192**3 / min(times)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--gpu-only", nargs="*", choices=WORKLOADS, default=[], help="skip the CPU on these")
    parser.add_argument("--search", action="store_true", help="also time a grid search")
    options = parser.parse_args()
    peak = peak_rate(Device.cuda())
    print(f"Float32 matrix products peak at {peak / 1e12:.1f} TFLOP/s.\n")
    print("| Workload | GPU | CPU | Speed-up | Vectors | KKT violation | Objectives differ by | Of peak | Target |")
    print("| --- " * 9 + "|")
    for label in options.only:
        load, name, params, target = WORKLOADS[label]
        data = load()
        seconds, model = timed_fit(name, params, data, "cuda")
        against = ["–", "–", "–"]
        if label not in options.gpu_only:
            host_seconds, host = timed_fit(name, params, data, "cpu")
            apart = abs(model.certificate_.objective / host.certificate_.objective - 1)
            against = [f"{host_seconds:.2f} s", f"{host_seconds / seconds:.1f}x", f"{apart:.0e}"]
        # The least that any solver must compute: each support vector against each row of its problems.
        share = 2 / len(model.classes_) if len(getattr(model, "classes_", ())) > 2 else 1
        vectors = len(getattr(model, "support_", ()))  # A linear model keeps none.
        needed = 2 * data.X.size * (share * np.count_nonzero(model.dual_coef_) if vectors else len(model.coef_))
        verdict = "" if target is None else f"{target:g} s: {'met' if seconds < target else 'missed'}"
        cells = [label, f"{seconds:.2f} s", *against[:2], f"{vectors:,}"]
        cells += [f"{model.certificate_.kkt_violation:.1e}", against[2], f"{needed / seconds / peak:.1%}", verdict]
        print(f"| {' | '.join(cells)} |", flush=True)
    if options.search:
        (host_seconds, host_scores), (seconds, scores) = timed_search("cpu"), timed_search("cuda")
        print(
            f"\nA 7 by 7 by 5 grid on 10,000 rows takes {seconds:.1f} s (target: 5 s), and {host_seconds:.1f} s on "
            f"the CPU. Their scores differ by at most {np.abs(scores - host_scores).max():.4f}."
        )


if __name__ == "__main__":
    main()
