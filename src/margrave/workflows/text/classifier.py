"""A tuned, calibrated classifier from raw texts."""

import os
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import accuracy_score, f1_score, make_scorer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.estimators.kernel.manual import documented
from margrave.estimators.svm import SVM, amended
from margrave.runtime.messages import listed
from margrave.runtime.quiet import quietly
from margrave.sklearn_private import Interval, constraints_of
from margrave.workflows.auto.choice import Choice, beats
from margrave.workflows.auto.classifier import AutoSVC
from margrave.workflows.auto.held_out import HeldOut
from margrave.workflows.auto.manual import ATTRIBUTES, CLASS_ATTRIBUTES, PARAMETERS
from margrave.workflows.auto.selection import Selection
from margrave.workflows.auto.summary import Summary, class_findings, no_better_finding
from margrave.workflows.auto.target import Target
from margrave.workflows.auto.validation import Validation
from margrave.workflows.embeddings import is_same_network, other_features
from margrave.workflows.tables import cells, columns
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.kinds import Field
from margrave.workflows.tables.notes import warn_of
from margrave.workflows.tables.schema import Readings, Schema
from margrave.workflows.text import embedding, explanation, multilabel
from margrave.workflows.text.explanation import Explanation
from margrave.workflows.text.search import FINAL_TOLERANCE, EmbeddingSelection, TextSelection


@dataclass(frozen=True)
class _Dates:
    """The texts' dates, which go to `_validation` in the place of groups."""

    dates: Any


OWN_PARAMETERS = {
    "features": """str, path or callable, optional
        A pretrained sentence encoder, by its name on the Hugging Face Hub or its folder, such as
        "sentence-transformers/all-MiniLM-L6-v2"; or a function from one text to a vector. By default, terms alone.""",
    "idf_power": """float, optional
        The power to which inverse document frequencies are raised, if 1 and 2 are not both to be tried.""",
    "scoring": """str or callable, optional
        What the search maximises, as in scikit-learn. By default macro-F1.""",
}


OWN_ATTRIBUTES = """label_form_ : str or None
        After a multi-label fit, the form in which `predict` gives the labels, such as "list" or "matrix".
    always_labelled_ : bool
        Whether every training text had a label. `predict` then gives each text at least one.
    network_mark_ : ndarray or None
        The network's embedding of a fixed text, by which it is known again.
    """


@documented(CLASS_ATTRIBUTES + OWN_ATTRIBUTES, PARAMETERS | OWN_PARAMETERS, ATTRIBUTES)
class TextClassifier(AutoSVC):
    """An SVM on tf-idf of words, pairs of words and character n-grams in any script, or on sentence embeddings.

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
        "features": [str, os.PathLike, callable, None],
        "idf_power": [Interval(Real, 0, 10, closed="both"), None],
    }
    kernel = "linear"
    gamma = n_landmarks = None

    features: Any
    label_form_: str | None = None
    always_labelled_: bool
    network_mark_: Array | None

    def __init__(
        self,
        features: Any = None,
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
        """Read the texts, choose the settings by cross-validation, and fit the model.

        Parameters
        ----------
        X : list, array or Series of n_samples texts
            None and NaN are empty texts.
        y : array or Series of shape (n_samples,)
            Or several labels for each text: a list of lists, or a matrix of 0 and 1 with a column for each label.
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

    def _read_training(self, table: Table, target: str | None) -> tuple[Readings, list[str]]:
        self.network_mark_ = embedding.network_mark(self.features)
        readings, notes = super()._read_training(table, target)
        return self._with_embeddings(readings, table, self.verbose), notes

    def _read(self, X: Any) -> Any:
        table = self._table(X)
        table = replace(table, names=None) if table.shape[1] == 1 else table  # Whatever its name.
        readings, *problems = super()._read(table)
        if is_same_network(embedding.network_mark(self.features), self.network_mark_):
            readings = self._with_embeddings(readings, table, verbose=False)
            if (0 if readings.features is None else readings.features.shape[1]) == self.encoding_.embedding_width:
                return readings, *problems
        raise other_features(self.features, "text")

    def _with_embeddings(self, readings: Readings, table: Table, verbose: bool) -> Readings:
        if self.features is None:
            return readings
        texts = table.column(self.schema_.positions(table)[0]).tolist()
        return replace(readings, features=embedding.embedded(texts, self.features, verbose))

    @property
    def search_rows(self) -> int | None:  # type: ignore[override]
        return None if self.features is None else embedding.SEARCH_TEXTS

    @property
    def _few_shot(self) -> bool:
        return self.features is not None

    def _take_in(self, table: Table, y: Any, sample_weight: Any) -> tuple[Readings, Target, Indices, Array]:
        """Several labels go on as one entry for each text, its row of the indicator matrix."""
        self.label_form_, self.always_labelled_ = multilabel.form_of(y), True
        if self.label_form_ is not None:
            self.classes_, notes = multilabel.labels_of(y, self.label_form_)
            warn_of(notes, stacklevel=4)
            matrix = multilabel.indicators(y, self.classes_, self.label_form_)
            y = np.fromiter(map(tuple, matrix.tolist()), object, len(matrix))
        return super()._take_in(table, y, sample_weight)

    def read_target(self, y: Array, weights: Vector | None) -> Target:
        if self.label_form_ is None:
            return super().read_target(y, weights)
        matrix = np.array(y.tolist(), np.intp)
        self.always_labelled_ = bool(matrix.any(axis=1).all())
        self.class_weight_ = multilabel.label_factors(self.class_weight, self.classes_, matrix, weights)
        return Target(matrix, multilabel.strata_of(matrix), weights, [], self.classes_, self.class_weight_)

    def fitted_targets(self, y: Any) -> Array:
        if self.label_form_ is None:
            return super().fitted_targets(y)
        return multilabel.indicators(y, self.classes_, self.label_form_)[self.fitted_rows_]

    def _kernels(self, readings: Readings) -> list[str]:
        return ["linear" if self.features is None else "rbf"]

    def _selection_type(self, readings: Readings) -> type[Selection]:
        return TextSelection if self.features is None else EmbeddingSelection

    def _needs_held_out(self, choice: Choice) -> bool:
        return True

    def _svm(self, choice: Choice, probability: bool, labels: Any) -> SVM:
        svm = super()._svm(choice, probability, labels)
        if self.label_form_ is not None:
            svm.set_params(class_weight=None)  # The labels' weights enter at the decision.
        return svm if choice.kernel == "linear" else svm.set_params(loss="squared_hinge", multi_class="ovr")

    def _final(self, choice: Choice, X: Rows, target: Target, rows: Indices, held_out: HeldOut | None) -> SVM:
        if self.features is None:
            return self._fitted_svm(choice, X, target, rows, held_out)
        gamma = 1 / embedding.total_variance(X, target.weights_of(rows))
        with quietly(UserWarning):  # A few texts of each class are no sign of a regression here.
            svm = self._fitted_svm(
                replace(choice, parameters={**choice.parameters, "gamma": gamma}), X, target, rows, held_out
            )
        return embedding.with_one_shot_calibration(svm) if held_out is None and svm.fitted_.scheme == "ovr" else svm

    def _fitted_svm(self, choice: Choice, X: Rows, target: Target, rows: Indices, held_out: HeldOut | None) -> SVM:
        if self.label_form_ is None:
            return super()._final(choice, X, target, rows, held_out)
        svm = choice.applied_to(self._svm(choice, held_out is None, self.classes_)).set_params(tol=FINAL_TOLERANCE)
        svm.fit(X, target.y[rows], target.weights_of(rows))
        return svm if held_out is None else amended(svm, calibration=held_out.calibration).set_params(probability=True)

    def _scored(self, account: Summary, held_out: HeldOut, target: Target) -> Summary:
        if self.label_form_ is None:
            return super()._scored(account, held_out, target)
        ours, theirs = (one.scores(self.named_scorer()[1], target) for one in (held_out, held_out.constant(target)))
        findings = account.findings if beats(ours, theirs) else [*account.findings, no_better_finding()]
        return replace(account, score=ours.mean(), spread=ours.std(), baseline=theirs.mean(), findings=findings)

    def _findings(self, account: Summary, readings: Readings, target: Target) -> Iterator[str]:
        if self.label_form_ is None:
            yield from super()._findings(account, readings, target)
        else:
            yield from super(AutoSVC, self)._findings(account, readings, target)
            yield from class_findings(self.classes_, target.y.sum(axis=0), None, weighted=True)

    def _learn(self, readings: Readings, *rest: Any) -> None:
        if not readings.texts[0].lengths.any():
            raise ValueError("No text has a word in it. Check that X is the column of text.")
        super()._learn(readings, *rest)

    def _validation(
        self, cv: Any, readings: Readings, target: Target, used: Indices, y: Array, groups: Any
    ) -> Validation:
        if isinstance(groups, _Dates):
            return Validation.in_time("dates", _times(groups.dates, len(y))[used], target.strata, cv)
        target = target if self.label_form_ is None else replace(target, y=target.strata)
        return super()._validation(cv, readings, target, used, y, groups)

    def _usual_scorer(self) -> tuple[str, Any]:
        return "macro-F1", make_scorer(f1_score, average="macro", pos_label=None, zero_division=0)

    def _criterion(self) -> tuple[str, Any]:
        return self.named_scorer()

    def predict(self, X: Any) -> Any:
        """The most probable class of each text; after a multi-label fit, its labels in the form that `y` had."""
        check_is_fitted(self)
        if self.label_form_ is None:
            return super().predict(X)
        return multilabel.in_form(self._indicators(X), self.classes_, self.label_form_)

    def decision_function(self, X: Any) -> Array:
        """As for `AutoSVC`; after a multi-label fit, the logarithm of weight × odds for each label."""
        check_is_fitted(self)
        if self.label_form_ is None:
            return super().decision_function(X)
        return multilabel.log_odds(self.predict_log_proba(X), self.decision_weights_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The fraction of the texts whose class is predicted right; with several labels, whose labels all are."""
        check_is_fitted(self)
        if self.label_form_ is None:
            return super().score(X, y, sample_weight)
        truth = multilabel.indicators(y, self.classes_, self.label_form_)
        return float(accuracy_score(truth, self._indicators(X), sample_weight=sample_weight))

    def _indicators(self, X: Any) -> Indices:
        return multilabel.decided(self.decision_function(X), self.always_labelled_)

    def top_features(self, n: int = 10) -> dict[Any, dict[str, float]]:
        """For each class, the `n` words and pairs of words that speak most for it, with their weights, best first.

        With `features`, these are the common words that get the highest decision values as texts by themselves.
        """
        check_is_fitted(self)
        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n is {n!r}, but it counts the terms of each class. Pass 1 or more.")
        vocabulary = self.encoding_.vocabularies[0]
        terms = vocabulary.terms if self.features is None else explanation.commonest_words(vocabulary) or [""]
        weights = self._by_class(self.estimator_.coef_) if self.features is None else self._decision_values(terms)
        return {
            label: explanation.strongest(terms, own, n)
            for label, own in zip(self.classes_.tolist(), weights, strict=True)
        }

    def explain(self, text: str, label: Any = None) -> Explanation:
        """How much each word of `text` speaks for the likeliest class, or else for the class `label`."""
        if not isinstance(text, str):
            raise TypeError(f"explain takes one text, not a {type(text).__name__}. Call it for each text.")
        chances, classes = self.predict_proba([text])[0], self.classes_.tolist()
        if label is not None and label not in classes:
            raise ValueError(f"There is no class {label!r}. The classes are {listed(classes, 20)}.")
        at = int(self.decide(chances)) if label is None else classes.index(label)
        if self.features is None:
            weights, intercept = (
                self._by_class(part)[at] for part in (self.estimator_.coef_, self.estimator_.intercept_)
            )
            shares = explanation.shares(cells.prose(text), self.encoding_.vocabularies[0], weights)
        else:
            shares, intercept = explanation.occlusions(text, lambda texts: self._decision_values(texts)[at])
        return Explanation(classes[at], float(chances[at]), shares, float(intercept))

    def _decision_values(self, texts: Sequence[str]) -> Array:
        """The SVM's decision values, with a row for each class."""
        return self._by_class(np.atleast_2d(self.estimator_.decision_values(self.encode(list(texts))).T))

    def _by_class(self, by_problem: Array) -> Array:
        """Two classes share one problem, which favours the second."""
        return np.concatenate([-by_problem, by_problem]) if len(by_problem) == 1 else by_problem

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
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
