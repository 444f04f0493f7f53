"""A tuned, calibrated classifier from raw texts."""

from collections.abc import Iterator, Mapping, ValuesView
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import f1_score, make_scorer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.kernel.manual import documented
from margrave.runtime.messages import listed
from margrave.sklearn_private import Interval, constraints_of
from margrave.workflows.auto.classifier import AutoSVC
from margrave.workflows.auto.manual import ATTRIBUTES, CLASS_ATTRIBUTES, PARAMETERS
from margrave.workflows.auto.target import Target
from margrave.workflows.auto.validation import Validation
from margrave.workflows.tables import cells, columns
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.kinds import Field
from margrave.workflows.tables.schema import Readings, Schema
from margrave.workflows.text import explanation
from margrave.workflows.text.explanation import Explanation


@dataclass(frozen=True)
class _Dates:
    """The texts' dates, which go to `_validation` in the place of groups."""

    dates: Any


OWN_PARAMETERS = {
    "idf_power": """float, optional
        The power to which inverse document frequencies are raised, if 1 and 2 are not both to be tried.""",
    "scoring": """str or callable, optional
        What the search maximises, as in scikit-learn. By default macro-F1.""",
}


@documented(CLASS_ATTRIBUTES, PARAMETERS | OWN_PARAMETERS, ATTRIBUTES)
class TextClassifier(AutoSVC):
    """A linear SVM on tf-idf of words, pairs of words and character n-grams, in any script.

    Examples
    --------
    >>> from margrave import TextClassifier
    >>> texts = ["My card is lost", "I lost my card", "Card stolen!", "Refund me", "I want a refund", "Any refund?"]
    >>> model = TextClassifier().fit(texts, ["card"] * 3 + ["refund"] * 3)
    >>> model.predict(["still not refunded"]).tolist(), list(model.top_features(1)["card"])
    (['refund'], ['card'])
    """

    _searched: ClassVar = ("C", "idf_power")
    _parameter_constraints: ClassVar = {
        **constraints_of(AutoSVC),
        "idf_power": [Interval(Real, 0, 10, closed="both"), None],
    }
    kernel, gamma, search_rows = "linear", None, None

    def __init__(
        self,
        *,
        C: float | None = None,
        idf_power: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        costs: dict[Any, float] | None = None,
        scoring: Any = None,
        cv: Any = 5,
        time_limit: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, dates: Any = None) -> Self:
        """Count the terms, choose C by cross-validation, and fit the model.

        Parameters
        ----------
        X : list, array or Series of n_samples texts
            None and NaN are empty texts.
        y : array or Series of shape (n_samples,)
        sample_weight : array of shape (n_samples,), optional
            How much each text counts in the fit and in the score. A weight of 0 leaves it out.
        groups : array of shape (n_samples,), optional
            Texts of one group, such as one author's, are never on both sides of a split.
        dates : array of shape (n_samples,), optional
            When each text was written, as dates or numbers. Models are then scored only on texts later than theirs.
        """
        if dates is not None and (groups is not None or not isinstance(self.cv, Integral)):
            raise ValueError("dates, groups and a splitter in cv each decide the folds. Pass one of them.")
        return super().fit(X, y, sample_weight, groups if dates is None else _Dates(dates))

    def _table(self, X: Any) -> Table:
        if isinstance(X, str | bytes | Iterator | ValuesView):
            X = [X] if isinstance(X, str | bytes) else list(X)
        flat = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 1)
        if flat and len(X) and not isinstance(X[0], Mapping):
            X = np.fromiter(X, object, len(X))[:, None]
        elif flat and not len(X):
            raise ValueError("X has no texts. Pass at least one.")
        return Table.of(X)

    def _schema(self, table: Table, target: str | None) -> Schema:
        if table.shape[1] > 1:
            raise ValueError(
                f"X has {table.shape[1]} columns, but TextClassifier takes one text for each row. Pass the column "
                "of text alone, or use AutoSVC to learn from them all."
            )
        return Schema((Field((table.names or ("text",))[0], "text"),), table.names is not None)

    def _read(self, X: Any) -> Any:
        table = self._table(X)
        return super()._read(replace(table, names=None) if table.shape[1] == 1 else table)  # Whatever its name.

    def _learn(self, readings: Readings, *rest: Any) -> None:
        if not readings.texts[0].lengths.any():
            raise ValueError("No text has a word in it. Check that X is the column of text.")
        super()._learn(readings, *rest)

    def _validation(
        self, cv: Any, readings: Readings, target: Target, used: Indices, y: Array, groups: Any
    ) -> Validation:
        if isinstance(groups, _Dates):
            return Validation.in_time("dates", _times(groups.dates, len(y))[used], target.strata, cv)
        return super()._validation(cv, readings, target, used, y, groups)

    def _usual_scorer(self) -> tuple[str, Any]:
        return "macro-F1", make_scorer(f1_score, average="macro", pos_label=None, zero_division=0)

    def _criterion(self) -> tuple[str, Any]:
        return self.named_scorer()

    def top_features(self, n: int = 10) -> dict[Any, dict[str, float]]:
        """For each class, the `n` words and pairs of words that speak most for it, with their weights, best first."""
        check_is_fitted(self)
        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n is {n!r}, but it counts the terms of each class. Pass 1 or more.")
        terms = self.encoding_.vocabularies[0].terms
        return {
            label: explanation.strongest(terms, self._hyperplane(at)[0], n)
            for at, label in enumerate(self.classes_.tolist())
        }

    def explain(self, text: str, label: Any = None) -> Explanation:
        """How much each word of `text` speaks for the predicted class, or else for the class `label`."""
        if not isinstance(text, str):
            raise TypeError(f"explain takes one text, not a {type(text).__name__}. Call it for each text.")
        chances, classes = self.predict_proba([text])[0], self.classes_.tolist()
        if label is not None and label not in classes:
            raise ValueError(f"There is no class {label!r}. The classes are {listed(classes, 20)}.")
        at = int(self.decide(chances)) if label is None else classes.index(label)
        weights, intercept = self._hyperplane(at)
        shares = explanation.shares(cells.prose(text), self.encoding_.vocabularies[0], weights)
        return Explanation(classes[at], float(chances[at]), shares, intercept)

    def _hyperplane(self, code: int) -> tuple[Vector, float]:
        """The weights and the intercept that favour one class."""
        svm = self.estimator_
        sign, at = (2 * code - 1, 0) if len(self.classes_) == 2 else (1, code)
        return sign * svm.coef_[at], float(sign * svm.intercept_[at])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        return tags


def _times(dates: Any, count: int) -> Vector:
    column = np.asarray(dates)
    if column.shape != (count,):
        raise ValueError(f"dates has shape {column.shape}, but X has {count} texts. Give one date a text.")
    read = min(columns.moments(column), columns.numbers(column), key=lambda read: np.isnan(read.values).sum())
    if (unread := np.flatnonzero(np.isnan(read.values))).size:
        raise ValueError(
            f"dates has {len(unread)} entries that are no date, first '{column[unread[0]]}' at position {unread[0]}. "
            "Correct them, or leave those texts out."
        )
    if read.spelling is None:
        raise ValueError(f"Dates like '{column[0]}' can be read in two ways. Write them like 2020-04-03.")
    return read.values
