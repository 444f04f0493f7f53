"""Tells, without labels, whether new rows still look like those that a model was fitted on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_outlier_detector
from sklearn.utils.validation import validate_data

from margrave.arrays import Array, Rows, Vector, row_count, take
from margrave.estimators.svm import SVM
from margrave.matrices.canonical import canonical
from margrave.models.drift_reference import Columns, Decisions, DriftReference, columns_at, monitored_values, rows_for
from margrave.operations import shifts
from margrave.operations.column_names import encoded_columns
from margrave.operations.given import at_most
from margrave.operations.recognition import trained_on
from margrave.operations.shifts import Check
from margrave.operations.subject import has_columns, scheme_of, values_of
from margrave.runtime.quiet import quietly
from margrave.workflows.parts import Parts
from margrave.workflows.tables.frames import NUMERIC, Table
from margrave.workflows.tables.notes import TableWarning
from margrave.workflows.tables.profile import columns_of, followed_numbers
from margrave.workflows.tables.schema import Readings, Schema
from margrave.workflows.text.terms import Vocabulary

# The chance of an alarm on a batch that has not drifted is at most about this, however many tests are made.
FALSE_ALARMS = 0.02
# A larger batch is sampled. On MOST_ROWS rows, any shift that matters is far beyond chance.
MOST_ROWS = 10_000
# With fewer rows on either side, a shift of half a standard deviation often goes unseen.
FEW_ROWS = 150
# The most reasons that are printed.
MOST_PRINTED = 12


@dataclass(frozen=True, repr=False)
class Drift:
    """The answer of `drift`. It prints as a short report, and is true if the batch has drifted.

    Attributes
    ----------
    drifted : bool
    reasons : list of str
        A sentence for each change: the columns' first, the most significant leading, and then the decision values'.
    columns : list of str
        The columns that changed. Those of an array are called x0, x1 and so on.
    rows : int
        The rows that were compared: all of the batch, or a sample of a large one.
    notes : list of str
        What could not be compared, and why.
    """

    drifted: bool
    reasons: list[str]
    columns: list[str]
    rows: int
    notes: list[str]

    def __bool__(self) -> bool:
        return self.drifted

    def __repr__(self) -> str:
        rest = len(self.reasons) - MOST_PRINTED
        lines = [f"- {reason}" for reason in self.reasons[:MOST_PRINTED]] + [f"- And {rest:,} more."] * (rest > 0)
        lines += [f"Note: {note}" for note in self.notes]
        head = f"{'Drift' if self.drifted else 'No drift'} in {self.rows:,} rows."
        return "\n".join([head, *(fill(line, 110, subsequent_indent="  ") for line in lines)])


def drift(model: BaseEstimator, X: Any, *, reference: Any = None) -> Drift:
    """Check whether the rows `X` differ from those that the model was fitted on, in a way that matters.

    It compares each column, with its gaps and categories; the distribution of the decision values; their share
    near zero; and the share of each predicted class. No labels are needed.

    Parameters
    ----------
    model : fitted estimator
        One of Margrave's SVMs, alone or in a pipeline or a search; or an Auto model or another workflow.
    X : rows as `predict` takes them
        They may have gaps, even if the model takes none.
    reference : rows as `predict` takes them, optional
        What to compare with: best, rows that were held out of training. Auto models, and classifiers with
        `probability=True`, keep a reference of their own and need none.

    Examples
    --------
    >>> import numpy as np
    >>> from margrave import SVC, drift
    >>> X, new = np.random.default_rng(0).normal(size=(2, 500, 3))
    >>> model = SVC(probability=True).fit(X, X[:, 0] > 0)
    >>> drift(model, new).drifted, drift(model, new * [1, 1, 2.54]).columns
    (False, ['x2'])
    """
    parts = Parts.of(model, "drift", thresholds=True)
    owner = parts.owner
    if reference is None and getattr(owner, "drift_reference_", None) is None:
        raise ValueError(
            f"This {type(owner).__name__} keeps no reference to compare with. Pass rows that were held out of training "
            "as reference= (--reference on the command line), or fit an Auto model or one with probability=True."
        )
    if reference is None:
        schema, known, notes = getattr(owner, "schema_", None), owner.drift_reference_, list[str]()
    else:
        schema = getattr(owner, "schema_", None) or _schema_of(at_most(reference, MOST_ROWS), parts.svm)
        known, notes = _reference_of(_Batch.of(parts, schema, reference))
    return _compared(known, _Batch.of(parts, schema, X), notes)


@dataclass(frozen=True)
class _Batch:
    """Some rows as a `schema` reads them, if there is one, and as they reach the SVM."""

    parts: Parts
    X: Any
    schema: Schema | None
    readings: Readings | None
    unreadable: dict[str, Counter[str]]
    rows: Rows
    # For an SVM that has columns, `rows` as a checked matrix, which may have gaps.
    matrix: Rows

    @staticmethod
    def of(parts: Parts, schema: Schema | None, X: Any) -> "_Batch":
        in_order = getattr(parts.owner, "window", None) or getattr(parts.owner, "baseline_", None)
        X = X if in_order else at_most(X, MOST_ROWS)  # A detector of a time series needs the rows before each.
        owner, svm, readings, unreadable = parts.owner, parts.svm, None, {}
        if owner is not svm:
            readings, unreadable = owner.read_quietly(parts.owners_rows(X))
            with quietly(TableWarning):  # A detector takes the season and the drift off the cells first.
                rows = owner.encode(parts.owners_rows(X) if in_order else readings)
        else:
            rows = parts.encode(X)
            if schema is not None:
                readings, problems = schema.read(Table.of(X))
                unreadable = problems.unreadable
        matrix = None
        if has_columns(svm):
            rows = canonical(rows)
            matrix = validate_data(svm, rows, reset=False, accept_sparse="csr", dtype=float, ensure_all_finite=False)
        return _Batch(parts, X, schema, readings, unreadable, rows, matrix)

    @property
    def vocabularies(self) -> Sequence[Vocabulary] | None:
        return getattr(getattr(self.parts.owner, "encoding_", None), "vocabularies", None)

    def values(self) -> tuple[Array | None, str]:
        """The decision values of the rows that have any; or None, and the reason."""
        svm, rows = self.parts.svm, self.rows
        if self.matrix is not None:
            with np.errstate(invalid="ignore"):  # Only a gap or an infinity survives a product with zero.
                rows = take(rows, np.flatnonzero(self.matrix @ np.zeros(self.matrix.shape[1]) == 0))
        if not row_count(rows):
            return None, "Every row has a gap, which the model cannot take"
        if trained_on(svm, rows):
            return None, "These are the model's training rows, which sit on its margin as new ones never do"
        if is_outlier_detector(owner := self.parts.owner) and owner is not svm:
            with quietly(TableWarning):
                return owner.decision_function(self.parts.owners_rows(self.X))[None], ""
        return values_of(svm, at_most(rows, 2 * rows_for(len(svm.intercept_)))), ""


def _schema_of(reference: Any, svm: SVM) -> Schema | None:
    """Numbers stay numbers, even if they are constant or look like identifiers."""
    if not has_columns(svm):
        return None
    table = Table.of(reference)
    keys = enumerate(table.names or range(table.shape[1]))
    numbers = [key for at, key in keys if table.numeric or table.column(at).dtype.kind in NUMERIC]
    return Schema.of(table, dict.fromkeys(numbers, "number"))


def _reference_of(batch: _Batch) -> tuple[DriftReference, list[str]]:
    columns = (
        None
        if batch.schema is None or batch.readings is None
        else columns_of(batch.schema, batch.readings, None, batch.vocabularies)
    )
    values, why = batch.values()
    if values is None:
        return DriftReference(None, columns), [f"Only the columns were compared. In the reference: {why}."]
    return DriftReference(Decisions.of(scheme_of(batch.parts.svm), values, values.shape[1]), columns), []


def _compared(known: DriftReference, batch: _Batch, notes: list[str]) -> Drift:
    columns = [] if known.columns is None else list(_column_checks(known.columns, batch))
    decisions: list[Check] = []
    if known.decisions is not None:
        values, why = batch.values()
        if values is None:
            notes = [*notes, f"{why}, so only the columns were compared."]
        else:
            decisions = list(_decision_checks(known.decisions, values, batch.parts))
    limit, count = FALSE_ALARMS / max(len(columns) + len(decisions), 1), row_count(batch.rows)
    changed = sorted(((name, one) for name, one in columns if one.p_value < limit), key=lambda pair: pair[1])
    reasons = [f"Column {name!r} {one.description}." for name, one in changed]
    reasons += [f"{one.description}." for one in decisions if one.p_value < limit]
    if min(count, *(side.rows for side in (known.columns, known.decisions) if side), FEW_ROWS) < FEW_ROWS:
        notes = [*notes, f"With under {FEW_ROWS} rows in the batch or the reference, only large shifts can show."]
    return Drift(bool(reasons), reasons, list(dict.fromkeys(name for name, _ in changed)), count, notes)


def _column_checks(old: Columns, batch: _Batch) -> Iterator[tuple[str, Check]]:
    schema, readings = batch.schema, batch.readings
    if schema is None or readings is None:
        names, numbers = encoded_columns(batch.parts)[0], batch.matrix
        in_units = not batch.parts.preprocessors
    else:
        names = [field.name for kind in ("number", "date", "text", "text") for field in schema.used[kind]]
        numbers, in_units = followed_numbers(schema, readings, batch.vocabularies), True
    texts = 0 if readings is None else len(readings.texts)
    found = shifts.number_checks(old.numbers, old.rows, columns_at(numbers, old.positions), in_units)
    for at, (values, gaps) in zip(old.positions.tolist(), found, strict=True):
        if at >= len(names) - texts:
            words = "has texts with another share of unfamiliar words, as texts on other topics do"
            yield names[at], replace(values, description=words)
            continue
        if at >= len(names) - 2 * texts:
            values = replace(values, description="has texts of other lengths than the reference's")
        if names[at] in batch.unreadable:
            gaps = replace(
                gaps, description=f"{gaps.description}; it has cells like {next(iter(batch.unreadable[names[at]]))!r}"
            )
        yield from ((names[at], values), (names[at], gaps))
    if schema is not None and readings is not None:
        for at, field in enumerate(schema.used["category"]):
            checks = shifts.category_checks(old.levels[at], old.counts[at], readings.categories[at].counts())
            yield from ((field.name, check) for check in checks)


def _decision_checks(old: Decisions, values: Array, parts: Parts) -> Iterator[Check]:
    scheme, count = scheme_of(parts.svm), values.shape[1]
    scores, leads = monitored_values(scheme, values)
    subject = "The prediction" if scheme == "regression" else "The decision value"
    for check, _ in shifts.number_checks(old.values, old.rows, scores, in_units=scheme != "regression"):
        yield replace(check, description=f"{subject} {check.description}")
    if scheme == "regression":
        return

    def compared(before: Vector, heights: Array) -> tuple[float, int, float]:
        """Of the shares of `heights` that are positive: a p-value, which differs most, and that share."""
        less, after, more = ((heights > side * old.values.steps[0]).mean(axis=1) for side in (1, 0, -1))
        p_value, at = shifts.share_test(before, old.rows, after, count, np.clip(before, less, more))
        return p_value, at, after[at]

    p_value, _, near = compared(np.array([old.near_zero]), old.band - np.abs(scores))
    description = f"The model is {'less' if near > old.near_zero else 'more'} sure: decision values are near zero in"
    yield Check(p_value, f"{description} {shifts.against(near, old.near_zero)}")
    # With two classes, one share determines the other.
    own = {"binary": slice(1, 2), "outliers": slice(0, 1)}.get(scheme, slice(None))
    p_value, at, share = compared(old.shares[own], leads[own])
    label = "'outlier'" if scheme == "outliers" else repr(parts.owner.classes_.tolist()[own][at])
    yield Check(p_value, f"The decision is {label} in {shifts.against(share, old.shares[own][at])}")
