"""Sets the refits of a model side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import sqrt
from textwrap import fill
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin

from margrave.arrays import Vector, take
from margrave.estimators.svm import SVM
from margrave.operations import subject
from margrave.operations.footprint import duration, latency
from margrave.workflows.parts import Parts

# A share of support vectors has risen once it is higher by this factor, and by two standard errors.
RISE = 1.1
# A scaler has shifted once it is this far from the first model's, in that one's spreads.
SHIFTED = 0.5


@dataclass(frozen=True)
class Refit:
    """One model's figures. Those that its kind lacks are None."""

    name: str
    kind: str
    rows: int | None
    support_vectors: int | None
    support_share: float | None
    # The seconds that the SVM takes to predict one encoded row.
    latency: float
    # The width of the margin, or the median over several binary problems.
    margin: float | None
    # The furthest that a column's centre or spread is from the first model's, in that one's spreads; and the column.
    scaler_shift: float | None
    shifted_column: str | None


@dataclass(frozen=True, repr=False)
class Refits:
    """The answer of `compare_refits`. `rising` says that some model's share of support vectors has risen."""

    models: list[Refit]
    rising: bool
    flags: list[str]

    def __repr__(self) -> str:
        lines = [("Model", "Kind", "Rows", "Support vectors", "Share", "Latency", "Margin", "Scaler shift")]
        for one in self.models:
            counts = (_shown(count, ",") for count in (one.rows, one.support_vectors))
            shift = _shown(one.scaler_shift, ".2f") + f" in {one.shifted_column!r}" * bool(one.scaler_shift)
            figures = _shown(one.support_share, ".1%"), duration(one.latency), _shown(one.margin, ".3g"), shift
            lines.append((one.name, one.kind, *counts, *figures))  # type: ignore[arg-type]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        flags = self.flags or ["The share of support vectors is steady, or falling."]
        return "\n".join([*table, "", *(fill(flag, 110) for flag in flags)])


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def compare_refits(*models: BaseEstimator, names: Sequence[str] | None = None) -> Refits:
    """Set fitted models side by side, the oldest first, and flag a rising share of support vectors.

    That share bounds the leave-one-out error, so it rises when the data gets noisier or the settings go stale.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from margrave import SVC, compare_refits
    >>> old, new = (SVC().fit(*make_classification(900, flip_y=noise, random_state=0)) for noise in (0, 0.3))
    >>> compare_refits(old, new).rising
    True
    """
    names = [f"model {number}" for number in range(1, len(models) + 1)] if names is None else names
    if len(models) < 2 or len(names) != len(models):
        raise ValueError(
            f"Got {len(models)} model(s) and {len(names)} name(s). Pass two models or more, the oldest first, as in "
            "compare_refits(old, new), and a name for each or none."
        )
    everything = [Parts.of(model, "compare_refits") for model in models]
    first = _scaler(everything[0])
    refits = [_refit(parts, name, first) for parts, name in zip(everything, names, strict=True)]
    rises = list(_rises([one for one in refits if one.rows]))
    shifts = [
        f"In {one.name}, the column {one.shifted_column!r} is scaled {one.scaler_shift:.3g} spreads away from "
        f"{names[0]}. Check that its unit and its source are the same."
        for one in refits
        if (one.scaler_shift or 0) >= SHIFTED
    ]
    return Refits(refits, bool(rises), rises + shifts)


def _refit(parts: Parts, name: str, first: dict[str, Vector]) -> Refit:
    svm, own = subject.unnamed(parts.svm), _scaler(parts)
    vectors, rows = subject.support_and_rows(svm) or (None, None)
    shifts = {column: np.abs(own[column] - old).max() / old[1] for column, old in first.items() if column in own}
    column = max(shifts, key=shifts.__getitem__, default=None)
    margin = float(np.median(getattr(svm, "margin_width_", np.nan)))
    return Refit(
        name=name,
        kind=type(parts.owner).__name__,
        rows=rows,
        support_vectors=vectors,
        support_share=vectors / rows if vectors is not None and rows else None,
        latency=latency(partial(subject.values_of, svm, _probe(svm))),
        margin=margin if np.isfinite(margin) else None,
        scaler_shift=None if column is None else float(shifts[column]),
        shifted_column=column,
    )


def _probe(svm: SVM) -> Any:
    """A row to time. A support vector is as sparse as real rows are."""
    if (support := svm.fitted_.support) and len(support.rows) and support.kernel != "precomputed":
        return take(support.vectors, np.arange(1))
    return np.ones((1, svm.n_features_in_))


def _scaler(parts: Parts) -> dict[str, Vector]:
    """The centre and the spread of each column that has any."""
    pairs, names = np.empty((0, 2)), []
    scalers = [*filter(_is_scaler, parts.preprocessors)]
    if known := getattr(parts.workflow, "drift_reference_", None):
        fields, columns = parts.workflow.schema_.used["number"], known.columns
        names = [fields[at].name for at in columns.positions.tolist() if at < len(fields)]
        pairs = np.column_stack([columns.numbers.means, columns.numbers.spreads])
    elif scalers:  # Whatever the scaler, these are the values that it takes to 0 and to 1.
        names = scalers[0].get_feature_names_out().tolist()
        zero, one = np.asarray(subject.unnamed(scalers[0]).inverse_transform(np.outer([0.0, 1.0], np.ones(len(names)))))
        pairs = np.column_stack([zero, one - zero])
    return {name: pair for name, pair in zip(names, pairs, strict=False) if pair[1] > 2e-6 * abs(pair[0]) + 1e-99}


def _is_scaler(step: BaseEstimator) -> bool:
    invertible = isinstance(step, OneToOneFeatureMixin) and hasattr(step, "inverse_transform")
    return invertible and not hasattr(step, "categories_")


def _rises(refits: list[Any]) -> Iterator[str]:
    """Each model is held against the lowest before it, so that a slow creep shows too."""
    for at, new in enumerate(refits[1:], 1):
        old = min(refits[:at], key=lambda one: one.support_share)
        noise = sqrt(sum(one.support_share * (1 - one.support_share) / one.rows for one in (old, new)))
        if new.support_share > max(RISE * old.support_share, old.support_share + 2 * noise):
            yield (
                f"The share of support vectors is rising: from {old.support_share:.1%} in {old.name} to "
                f"{new.support_share:.1%} in {new.name}. Look for label errors in a report, and search C and γ again."
            )
