"""scikit-learn's usual models, each with a small grid, behind the table encoding that the SVM gets."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import ensemble, linear_model, neighbors, neural_network
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import TruncatedSVD
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from margrave.arrays import Array, Rows, dense
from margrave.runtime.threads import thread_count
from margrave.workflows.splits import Split
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.schema import Schema

# Boosting takes no sparse rows, and a network is slow on wide ones. They get this many principal directions.
DIRECTIONS = 200
# From this many training rows, one split is enough to tune on, and a network can spare rows to stop early.
PLENTY = 1000


class _Encoder(TransformerMixin, BaseEstimator):
    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def fit(self, X: Table, y: Any = None) -> Self:
        self.encoding_ = Encoding.learn(self.schema.read(X)[0])
        return self

    def transform(self, X: Table) -> Rows:
        rows = self.encoding_.apply(self.schema.read(X)[0])
        if sparse.issparse(rows):  # scikit-learn's trees refuse 64-bit indices.
            rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
        return rows


class _Dense(TransformerMixin, BaseEstimator):
    def fit(self, X: Rows, y: Any = None) -> Self:
        wide = sparse.issparse(X) and X.shape[1] > DIRECTIONS
        self.reducer_ = TruncatedSVD(min(DIRECTIONS, X.shape[0]), random_state=0).fit(X) if wide else None
        return self

    def transform(self, X: Rows) -> Array:
        return dense(X) if self.reducer_ is None else self.reducer_.transform(X)


def rivals_for(
    schema: Schema, classifies: bool, splits: list[Split], scorer: Any, seed: int, n_jobs: int | None
) -> dict[str, Pipeline]:
    """Unfitted models by name. They take a `Table`, and tune themselves on `splits` of it."""
    rows, kind = min(len(train) for train, _ in splits), "Classifier" if classifies else "Regressor"
    strengths = np.logspace(-3, 3, 7)

    def tuned(model: Any, grid: dict[str, Any], needs_dense: bool = False) -> Pipeline:
        search = GridSearchCV(
            model, grid, scoring=scorer, cv=splits[:1] if rows >= PLENTY else splits, error_score="raise"
        )
        return make_pipeline(_Encoder(schema), *[_Dense()] * needs_dense, search)

    forest = getattr(ensemble, f"RandomForest{kind}")(random_state=seed, n_jobs=thread_count(n_jobs))
    # Early stopping splits by class, which fails on a class of one row.
    boosting = getattr(ensemble, f"HistGradientBoosting{kind}")(
        min_samples_leaf=min(20, rows // 10 + 1), early_stopping=False, random_state=seed
    )
    nearest = getattr(neighbors, f"KNeighbors{kind}")(weights="distance")
    network = getattr(neural_network, f"MLP{kind}")(
        hidden_layer_sizes=(64,),
        learning_rate_init=0.01,
        max_iter=50 if rows >= PLENTY else 200,
        tol=1e-3,
        random_state=seed,
    )
    if classifies:
        logistic = linear_model.LogisticRegression(max_iter=500)
        # scikit-learn 1.10 replaces C by its inverse.
        grid = {"alpha": 1 / strengths} if hasattr(logistic, "alpha") else {"C": strengths}
        linear = {"logistic regression": tuned(logistic, grid)}
    else:
        linear = {"ridge regression": tuned(linear_model.Ridge(), {"alpha": strengths})}
        network = TransformedTargetRegressor(network, transformer=StandardScaler())
    return linear | {
        "random forest": tuned(forest, {"min_samples_leaf": [1, 5]}),
        "gradient boosting": tuned(boosting, {"max_leaf_nodes": [6, 31]}, needs_dense=True),
        "k-NN": tuned(nearest, {"n_neighbors": [k for k in (1, 3, 7, 15, 31) if k <= rows]}),
        "neural network": tuned(
            network, {"alpha" if classifies else "regressor__alpha": [1e-3, 0.1, 1]}, needs_dense=True
        ),
    }
