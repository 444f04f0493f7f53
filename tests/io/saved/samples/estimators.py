"""Kernel, linear and streaming estimators, pipelines and searches."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import margrave as mg
from tests.io.saved.samples import Sample, on

_random = np.random.RandomState(0)  # Its stream is frozen, unlike a Generator's.
X, NEW = _random.normal(size=(30, 3)).round(2), _random.normal(size=(4, 3)).round(2)
X[-1] = X[0]
TARGET = X @ [1, -2, 0.5]
TWO, THREE = X[:, 0] > 0, np.array(["ash", "elm", "oak"])[np.digitize(X[:, 0], [-0.4, 0.6])]
THIN, FRAME = sparse.csr_array(X * (np.abs(X) > 0.5)), pd.DataFrame(X, columns=["length", "größe", "007"])
NEW_FRAME = pd.DataFrame(NEW, columns=FRAME.columns)
WORDS = ["cat", "cart", "act", "tack", "dog", "good", "god", "gold"]


def shared_letters(left, right):
    return np.array([[len(set(one) & set(other)) for other in right] for one in left], float)


def fitted(model, X=X, y=None, new=NEW, kernel=None):
    return Sample(lambda: clone(model).fit(X, y), on(new), kernel)


def scaled(*scalers):
    return make_pipeline(*scalers, mg.SVC(C=10))


SAMPLES = {
    "svc": fitted(mg.SVC(probability=True, class_weight={"ash": 2}), FRAME, THREE, NEW_FRAME),
    "svc-sparse-ovr": fitted(mg.SVC(kernel="poly", coef0=1, multi_class="ovr", probability=True), THIN, THREE),
    "svc-multilabel": fitted(mg.SVC(kernel="laplacian", probability=True), X.astype(np.float32), X[:, :2] > 0),
    "svc-linear": fitted(mg.SVC(kernel="linear"), X + 1000, THREE, NEW + 1000),
    "svc-precomputed": fitted(mg.SVC(kernel="precomputed"), X @ X.T, TWO, NEW @ X.T),
    "svc-callable": fitted(mg.SVC(kernel=shared_letters), WORDS, [0] * 4 + [1] * 4, ["tact", "log"], shared_letters),
    "svc-landmarks": fitted(mg.SVC(n_landmarks=8, probability=True), y=np.digitize(X[:, 0], [-0.6, 0, 0.6])),
    "svc-compressed": Sample(lambda: mg.compress(scaled(preprocessing.StandardScaler()).fit(X, THREE), 5, X), on(NEW)),
    "nu-svc": fitted(mg.NuSVC(probability=True), y=TWO),
    "svr": fitted(mg.SVR(quantile=0.8), y=np.column_stack([TARGET, X[:, 0]])),
    "nu-svr": fitted(mg.NuSVR(kernel="sigmoid", gamma=0.05), y=TARGET),
    "one-class": fitted(mg.OneClassSVM(nu=0.2)),
    "svdd": fitted(mg.SVDD(kernel="linear", nu=0.2), X + 1000, new=NEW + 1000),
    "linear-svc": fitted(mg.LinearSVC(probability=True), FRAME, THREE, NEW_FRAME),
    "linear-svc-sparse": Sample(lambda: mg.LinearSVC("l1", C=0.1).fit(THIN, TWO).sparsify(), on(NEW)),
    "linear-svr": fitted(mg.LinearSVR(), y=TARGET),
    "linear-one-class": fitted(mg.LinearOneClassSVM(), X + 5, new=NEW + 5),
    "streaming-svc": fitted(mg.StreamingSVC(), y=THREE),
    "streaming-svr": fitted(mg.StreamingSVR(), THIN, TARGET),
    "pipeline": fitted(
        scaled(
            preprocessing.RobustScaler(),
            preprocessing.PowerTransformer(),
            preprocessing.QuantileTransformer(n_quantiles=5),
            preprocessing.MinMaxScaler(),
            preprocessing.StandardScaler(),
            preprocessing.MaxAbsScaler(),
            preprocessing.Normalizer(),
        ).set_output(transform="pandas"),
        FRAME,
        THREE,
        NEW_FRAME,
    ),
    "search": fitted(
        mg.SVMSearchCV(scaled(preprocessing.StandardScaler()), {"svc__C": np.array([1, 10])}, cv=KFold(2)), y=TWO
    ),
}
