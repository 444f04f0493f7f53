"""Races `SVC(probability=True)` against scikit-learn's calibrated SVC, and prints a Markdown table."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import margrave
from benchmarks.contenders import OURS
from benchmarks.datasets import Data, arrays, standardised
from benchmarks.measure import best_time

PEER = "scikit-learn"
TARGET = 10


def held_out(folder: Path, name: str) -> Data:
    """A data set with no test split of its own, standardised, with a stratified 30% held out."""
    whole = arrays(folder, name)
    X, X_test, y, y_test = train_test_split(whole.X, whole.y, test_size=0.3, stratify=whole.y, random_state=0)
    return Data(X, y, X_test, y_test).standardised()


WORKLOADS: dict[str, tuple[Callable[[Path, str], Data], dict[str, Any]]] = {
    "adult": (standardised, {}),
    "letter": (standardised, {"C": 10}),
    "mammography": (held_out, {"class_weight": "balanced"}),
    "spambase": (held_out, {}),
    "pendigits": (standardised, {"C": 10}),
    "dna": (standardised, {"C": 4}),
}
MODELS: dict[str, Callable[..., Any]] = {
    OURS: lambda **params: margrave.SVC(probability=True, **params),
    PEER: lambda **params: CalibratedClassifierCV(svm.SVC(cache_size=2000, **params), ensemble=False, n_jobs=-1),
}


def measure(model: Any, data: Data) -> dict[str, float]:
    seconds, _ = best_time(lambda: model.fit(data.X, data.y))
    return {"fit": seconds, "log_loss": log_loss(data.y_test, model.predict_proba(data.X_test))}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.probabilities", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="the folder of data sets")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--contenders", nargs="*", choices=MODELS, default=list(MODELS))
    parser.add_argument("--json", type=Path, metavar="FILE", help="keep results here, and reuse those not measured")
    options = parser.parse_args(argv)

    known = json.loads(options.json.read_text()) if options.json and options.json.exists() else {}
    print(f"| Workload | Fit, s | {PEER} | Speed-up (target {TARGET}x) | Log loss | {PEER} |\n" + "|---" * 6 + "|")
    for name in options.only:
        load, params = WORKLOADS[name]
        data, row = load(options.data, name), known.setdefault(name, {})
        row.update((contender, measure(MODELS[contender](**params), data)) for contender in options.contenders)
        if options.json:
            options.json.write_text(json.dumps(known, indent=1) + "\n")
        if row.keys() == MODELS.keys():
            ours, peer = row[OURS], row[PEER]
            print(
                f"| {name} | {ours['fit']:.3g} | {peer['fit']:.3g} | {peer['fit'] / ours['fit']:.1f}x "
                f"| {ours['log_loss']:.5f} | {peer['log_loss']:.5f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
