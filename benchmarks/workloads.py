"""The suites: which model trains on which data, and what ratios each suite aims for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits

from benchmarks.datasets import (
    Data,
    arrays,
    board,
    clusters,
    documents,
    fashion,
    friedman,
    libsvm,
    regression,
    standardised,
    text,
)


@dataclass(frozen=True)
class Workload:
    """One model on one data set. `load` takes the data folder."""

    name: str
    load: Callable[[Path], Data]
    estimator: str = "SVC"
    params: dict[str, Any] = field(default_factory=dict)
    too_slow_for: tuple[str, ...] = ()


@dataclass(frozen=True)
class Target:
    """The least speed-up over the peers in one measure: in geometric mean, and on each workload."""

    measure: str
    mean: float
    each: float | None = None
    above: float = 0.0  # `each` holds where the peer takes more seconds than this.


@dataclass(frozen=True)
class Suite:
    workloads: list[Workload]
    targets: tuple[Target, ...] = ()
    needs_folder: bool = True
    primal: bool = False  # Whether the objectives are primal ones, of which Margrave's must be the lowest.


def _svc(name: str, load: Callable[[Path], Data], **params: Any) -> Workload:
    return Workload(name, load, "SVC", params)


def _odd(y: np.ndarray) -> np.ndarray:
    return y % 2


BUNDLED = [
    _svc("breast-cancer", lambda _: Data.unsplit(*load_breast_cancer(return_X_y=True)).standardised()),
    _svc("digits", lambda _: Data.unsplit(*load_digits(return_X_y=True)).standardised(), C=10),
    _svc("clusters", lambda _: clusters(10_000, 40, 2)),
    _svc("board-15k", lambda _: board(15_000), C=10, gamma=10),
    _svc("documents", lambda _: documents(2_000), C=10),
    Workload("friedman", lambda _: friedman(5_000), "SVR", {"C": 10}),
    Workload("clusters-one", lambda _: clusters(10_000, 10, 2), "OneClassSVM", {"nu": 0.1}),
]

KERNEL = [
    _svc("heart", lambda d: libsvm(d, "heart_scale")),
    _svc("spambase", lambda d: standardised(d, "spambase")),
    _svc("spambase-hard", lambda d: standardised(d, "spambase"), C=1000),
    _svc("ijcnn1", lambda d: arrays(d, "ijcnn1"), C=32, gamma=2),
    _svc("adult", lambda d: standardised(d, "adult")),
    _svc("a9a", lambda d: libsvm(d, "a9a.xz", "a9a.t.xz")),
    _svc("w8a", lambda d: libsvm(d, "w8a.xz"), C=10),
    _svc("skin", lambda d: standardised(d, "skin")),
    _svc("fashion-2", lambda _: fashion().first(20_000).with_labels(_odd), C=10),
    _svc("letter", lambda d: standardised(d, "letter"), C=10),
    _svc("usps", lambda d: arrays(d, "usps"), C=10),  # Its pixels are in [0, 1] already.
    _svc("shuttle", lambda d: standardised(d, "shuttle"), C=10),
    _svc("news-2", lambda d: text(d, "newsgroups20").with_labels(lambda y: (y < 10).astype(int)), C=10),
    Workload("phishing-nu", lambda d: standardised(d, "phishing"), "NuSVC", {"nu": 0.2}),
    Workload("california", lambda d: regression(d, "california_housing"), "SVR", {"C": 10}),
    Workload("cpu-nu", lambda d: regression(d, "cpu_act"), "NuSVR"),
    Workload("shuttle-one", lambda d: standardised(d, "shuttle"), "OneClassSVM", {"nu": 0.05}),
    _svc("pendigits-poly", lambda d: standardised(d, "pendigits"), kernel="poly", coef0=1),
    _svc("phishing-linear", lambda d: standardised(d, "phishing"), kernel="linear"),
]

LARGE = [
    Workload("fashion-10", lambda _: fashion(), "SVC", {"C": 10}, too_slow_for=("scikit-learn",)),
    _svc("covtype", lambda d: standardised(d, "covtype_2v4"), C=10, class_weight="balanced"),
    _svc("board-100k", lambda _: board(100_000), C=10, gamma=10),
    Workload("board-1m", lambda _: board(10**6), "SVC", {"C": 10, "gamma": 10}, ("scikit-learn",)),
]

# Other data, settings and input forms than the kernel suite's, to show whether its ratios carry over.
UNTUNED = [
    _svc("dna", lambda d: standardised(d, "dna"), C=4),
    _svc("leukemia", lambda d: standardised(d, "leukemia"), kernel="linear"),
    _svc("mammography", lambda d: standardised(d, "mammography"), class_weight="balanced"),
    _svc("svmguide1-raw", lambda d: libsvm(d, "svmguide1", "svmguide1.t.xz"), gamma="auto"),
    _svc("ocr-letters", lambda d: arrays(d, "ocr_letters").sample(5_000), C=10),
    _svc("classes-100", lambda _: clusters(5_000, 30, 100), C=10),
    _svc("banking-77", lambda d: text(d, "banking77").sample(4_000), kernel="linear"),
    _svc("float32", lambda _: clusters(8_000, 60, 2).astype(np.float32), C=10),
    _svc("fortran-order", lambda _: clusters(6_000, 100, 3).with_rows(np.asfortranarray)),
    _svc("precomputed", lambda _: clusters(6_000, 20, 2).precomputed(), kernel="precomputed", C=10),
    _svc("ocr-ovr", lambda d: arrays(d, "ocr_letters").sample(2_000), C=10, multi_class="ovr"),
    _svc("dna-sigmoid", lambda d: standardised(d, "dna"), kernel="sigmoid"),
    _svc("large-c", lambda d: standardised(d, "mammography").sample(5_000), C=10_000),
    _svc("small-c", lambda _: clusters(6_000, 20, 2), C=0.01),
    _svc("large-gamma", lambda _: clusters(5_000, 20, 2), gamma=2),
    _svc("small-gamma", lambda _: clusters(6_000, 20, 2), C=1000, gamma=1e-4),
    _svc("weights", lambda _: clusters(8_000, 20, 2).weighted(), gamma=0.05),
    Workload("dna-nu", lambda d: standardised(d, "dna"), "NuSVC", {"nu": 0.3}),
    Workload("abalone", lambda d: regression(d, "abalone"), "SVR"),
    Workload("abalone-linear", lambda d: regression(d, "abalone"), "SVR", {"kernel": "linear"}),
    Workload("diamonds-nu", lambda d: regression(d, "diamonds").sample(5_000), "NuSVR", {"nu": 0.2}),
    Workload("mammography-one", lambda d: standardised(d, "mammography"), "OneClassSVM", {"nu": 0.2}),
]


def _linear(name: str, load: Callable[[Path], Data], **params: Any) -> Workload:
    return Workload(name, load, "LinearSVC", params)


LINEAR = [
    _linear("linear-adult", lambda d: standardised(d, "adult")),
    _linear("adult-hinge", lambda d: standardised(d, "adult"), loss="hinge"),
    _linear("linear-covtype", lambda d: standardised(d, "covtype_2v4")),
    _linear("ijcnn1-hinge", lambda d: standardised(d, "ijcnn1"), loss="hinge"),
    _linear("linear-fashion", lambda _: fashion().first(20_000), C=0.1),
    _linear("linear-w8a", lambda d: libsvm(d, "w8a.xz")),
    _linear("news-20", lambda d: text(d, "newsgroups20")),
    _linear("news-l1", lambda d: text(d, "newsgroups20"), penalty="l1"),
    _linear("linear-banking", lambda d: text(d, "banking77", analyzer="char_wb", ngram_range=(2, 5))),
    Workload("diamonds", lambda d: regression(d, "diamonds"), "LinearSVR", {"epsilon": 0.1}),
]

SUITES = {
    "bundled": Suite(BUNDLED, needs_folder=False),
    "kernel": Suite(KERNEL, (Target("fit", 11, 4, above=0.05), Target("predict", 6, 2), Target("one_row", 3))),
    "large": Suite(LARGE, (Target("fit", 10, 3),)),
    "untuned": Suite(UNTUNED),
    "linear": Suite(LINEAR, (Target("fit", 5, 2),), primal=True),
}
