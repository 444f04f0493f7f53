"""Times `margrave` as a whole process, on small files and on a million rows, and prints Markdown tables."""

import argparse
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.report import duration, table, verdict
from margrave import load
from margrave.cli.data import chunks_for

ROWS = 1_000_000
HELP_TARGET = 0.3
# A child's peak memory starts at its parent's, so the command is started by a small process.
_MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def measured(arguments: str, runs: int = 3) -> tuple[float, float]:
    """The least seconds that Python takes with these arguments, and its peak memory in MB."""
    command = [sys.executable, "-c", _MEASURED, sys.executable, *arguments.split()]
    seconds, memory = min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(runs))
    return seconds, memory


def small_jobs(adult: pl.DataFrame) -> str:
    adult.head(400).write_csv("small.csv")
    jobs = "--help", "fit small.csv --target income -o small.model", "predict small.model small.csv"
    seconds = {f"`margrave {job}`": measured(f"-m margrave {job}")[0] for job in jobs}
    seconds["importing scikit-learn, for comparison"] = measured("-c __import__('sklearn.svm')")[0]
    met = verdict(seconds["`margrave --help`"] < HELP_TARGET)
    lines = [[name, duration(value)] for name, value in seconds.items()]
    return table(["On 400 rows", "Time"], lines) + f"\n\nHelp in under {HELP_TARGET} s: {met}."


def prediction(name: str, training: pl.DataFrame, rows: pl.DataFrame, options: str) -> list[str]:
    training.write_csv("train.csv")
    rows.write_csv("rows.csv")
    measured(f"-m margrave fit train.csv -o model {options}", runs=1)
    seconds, memory = measured("-m margrave predict model rows.csv -o out.csv", runs=2)
    model, inside = load("model"), 0.0
    for chunk in chunks_for(model, "rows.csv"):
        start = time.perf_counter()
        model.predict_proba(chunk.X)
        inside += time.perf_counter() - start
    support = f"{len(model.estimator_.support_):,}"
    return [
        name,
        support,
        duration(seconds),
        f"{inside / seconds:.0%}",
        f"{memory:.0f} MB",
        verdict(inside > seconds / 2),
    ]


def numbers() -> pl.DataFrame:
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, 10))
    y = X[:, 0] * X[:, 1] + X[:, 2] + random.normal(0, 0.5, ROWS) > 0
    return pl.DataFrame(X.round(6)).with_columns(y=pl.Series(y))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds adult.csv.gz")
    adult = pl.read_csv(parser.parse_args().data / "adult.csv.gz", infer_schema=False)
    adult, made = adult.filter(split="train").drop("split"), numbers()
    with TemporaryDirectory() as folder, chdir(folder):
        print(small_jobs(adult), end="\n\n")
        many = adult.sample(ROWS, with_replacement=True, seed=0)
        lines = [
            prediction("adult, 14 mixed columns", adult, many, "--target income -C 3 --gamma 0.03"),
            prediction("10 columns of numbers", made.head(5000), made, "--target y -C 3 --gamma 0.05"),
        ]
    print(table(["A million rows", "Support vectors", "Time", "In the model", "Memory", "Over half"], lines))


if __name__ == "__main__":
    main()
