"""Labels and regression targets as people have them: of any type, padded, re-cased or held as text."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import column_or_1d

from margrave.arrays import Array, Indices, Vector
from margrave.runtime.messages import listed, parameter
from margrave.workflows.tables import cells, columns, gap_codes

# Numbers that take more values than this are a quantity, if any has a fraction or the task is left open.
FEW_VALUES = 20
_WHOLE = re.compile(r"^(-?\d+)\.0+$")


@dataclass(frozen=True)
class Classes:
    """The sorted classes as they were written, each row's position among them, and notes on merged spellings."""

    classes: Array
    codes: Indices
    notes: list[str]


@dataclass(frozen=True)
class TargetScale:
    """The centre and spread of a regression target."""

    centre: float
    spread: float

    @staticmethod
    def learn(targets: Vector, weights: Vector) -> "TargetScale":
        centre = float(np.average(targets, weights=weights))
        size = float(np.abs(targets - centre).max())
        if not size > 1e-13 * abs(centre):
            return TargetScale(centre, 1.0)
        return TargetScale(centre, size * float(np.average(((targets - centre) / size) ** 2, weights=weights)) ** 0.5)

    def apply(self, targets: Vector) -> Vector:
        return (targets - self.centre) / self.spread

    def undo(self, values: Vector) -> Vector:
        return values * self.spread + self.centre


def target_column(y: Any, count: int, owner: str) -> tuple[Array, str | None]:
    """`y` as a flat array with an entry for each of `count` rows, and its name if it has one."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(f"y is the text {y!r:.40}, but it must hold each row's target. Pass that column itself.")
    series = nw.from_native(y, pass_through=True, allow_series=True)
    if isinstance(series, nw.DataFrame) and series.shape[1] == 1:
        series = series[:, 0]
    name = str(series.name) if isinstance(series, nw.Series) and series.name is not None else None
    mixed = isinstance(y, list | tuple) and len({type(label) for label in y}) > 1
    y = np.array(y, object) if mixed else np.asarray(series.to_native() if isinstance(series, nw.Series) else y)
    if y.ndim != 1 or y.dtype.kind == "c":
        y = column_or_1d(y, warn=True)
    if len(y) != count:
        raise ValueError(f"Found input variables with inconsistent numbers of samples: X has {count}, y has {len(y)}.")
    return y, name


def _refuse_gaps(gaps: Array) -> None:
    if gaps.any():
        raise ValueError(
            f"{parameter('y')} has a gap (NaN, infinity, None, '' or '?') in {gaps.sum()} of its {len(gaps)} rows, "
            f"first at position {gaps.argmax()}. Leave those rows out of {parameter('X')} and {parameter('y')}, "
            "or fill them in."
        )


def quantities_of(y: Array) -> Vector:
    """Regression targets in float64."""
    read = columns.numbers(y)
    if words := [cell for cell in read.unreadable if cell.lstrip("-") != "inf"]:
        raise ValueError(
            f"{parameter('y')} holds {listed(words)}, but a regression needs numbers. "
            f"For classes, use {parameter('AutoSVC')}."
        )
    _refuse_gaps(np.isnan(read.values))
    return read.values


def quantity_notes(targets: Vector) -> list[str]:
    """Notes on any targets that look like codes for a gap. They stay in the fit, since no row is ever dropped."""
    return [
        f"The target is {code:.10g} in {np.count_nonzero(targets == code):,} rows, which is far from its other values "
        "and looks like a code for a gap. If so, leave those rows out, as the model learns from them."
        for code in gap_codes.customary_among(*np.unique_counts(targets))
    ]


def is_quantity(y: Array) -> bool:
    """Whether `y` looks like a regression target: numbers that have fractions, or that are seldom repeated."""
    read = columns.numbers(y)
    values = np.unique(read.values[~np.isnan(read.values)])
    if read.unreadable:
        return False
    if (values != np.round(values)).any():
        return len(values) > min(FEW_VALUES, len(y) / 2)
    if len(values) > FEW_VALUES and np.ptp(values) < 2 * len(values) <= len(y):
        raise ValueError(
            f"{parameter('y')} holds {len(values)} whole numbers from {values[0]:g} to {values[-1]:g}, "
            "which could be classes or a quantity. "
            f"Pass {parameter('task', 'classification')} or {parameter('task', 'regression')}."
        )
    return len(values) > min(FEW_VALUES, max(len(y) / 2, 2))


def classes_of(y: Array, few_shot: bool = False) -> Classes:
    """Labels that differ only in type, padding or letter case are one class, under their commonest spelling.

    `few_shot` allows most classes to have a single row.
    """
    factor = columns.Factor.of(y)
    _refuse_gaps(label_gaps(factor))
    fractions = any(isinstance(label, float) and not label.is_integer() for label in factor.values)
    if fractions and len(factor.values) > min(FEW_VALUES, len(y) / 2):
        raise ValueError(
            f"Unknown label type: {parameter('y')} is continuous, with {len(factor.values)} values. "
            f"Use {parameter('AutoSVR')}."
        )
    if len(factor.values) > max(FEW_VALUES, len(y) / 2) and not few_shot:
        raise ValueError(
            f"{parameter('y')} has {len(factor.values)} classes in {len(y)} rows, so most have nothing to be "
            f"learned from. For a quantity, use {parameter('AutoSVR')}; "
            f"otherwise check that {parameter('y')} is the right column."
        )
    spellings: dict[str, Counter[Any]] = defaultdict(Counter)
    for label, count in factor.counts().items():
        spellings[_key(label)][label] = count
    if len(spellings) < 2:
        raise ValueError(
            f"{parameter('y')} has 1 class, {factor.values[0]!r}. A classifier needs rows of at least two."
        )
    written = _written(spellings)
    alike = len({isinstance(label, str) for label in written.values()}) == 1
    keys = sorted(written, key=written.__getitem__ if alike else lambda key: str(written[key]))
    places = {key: place for place, key in enumerate(keys)}
    classes = np.fromiter((written[key] for key in keys), y.dtype, len(keys))
    if classes.dtype == object and all(isinstance(label, int | float) for label in classes):
        classes = np.array(classes.tolist())  # scikit-learn's metrics refuse numbers held as objects.
    notes = [
        f"The labels {listed(list(counts))} count as one class, {written[key]!r}. Rename them if they differ."
        for key, counts in spellings.items()
        if len(counts) > 1
    ]
    return Classes(classes, np.array([places[_key(label)] for label in factor.values])[factor.codes], notes)


def _written(spellings: dict[str, Counter[Any]]) -> dict[str, Any]:
    """Each class's commonest spelling. Where 1 and "1" both occur, all the classes get the same type if they can."""
    for text in False, True:
        typed = {
            key: [one for one, _ in counts.most_common() if isinstance(one, str) == text]
            for key, counts in spellings.items()
        }
        if all(typed.values()):
            return {key: labels[0] for key, labels in typed.items()}
    return {key: counts.most_common(1)[0][0] for key, counts in spellings.items()}


def as_classes(y: Array, classes: Array) -> Array:
    """`y` with each label as it is among `classes`: whatever its case, or else as "7.0" is 7. Others stay."""
    factor, known = columns.Factor.of(y), classes.tolist()
    exact, loose = {_key(label): label for label in known}, defaultdict(list)
    for label in known:
        loose[_loose_key(label)].append(label)

    def match(label: Any) -> Any:
        alike = loose[_loose_key(label)]
        return exact.get(_key(label), alike[0] if len(alike) == 1 else label)

    labels = [match(label) for label in factor.values]
    return np.array(labels, classes.dtype if set(labels) <= set(known) else object)[factor.codes]


def class_codes(y: Array, classes: Array) -> Indices:
    """Each label's position among `classes`, however it is spelled, or −1."""
    places, labels = {label: place for place, label in enumerate(classes.tolist())}, columns.Factor.of(y)
    distinct = y[np.unique(labels.codes, return_index=True)[1]]
    pairs = zip(distinct.tolist(), as_classes(distinct, classes).tolist(), strict=True)
    return np.array([places.get(label, places.get(alike, -1)) for label, alike in pairs])[labels.codes]


def right_answers(y: Array, predicted: Array, classes: Array) -> Array:
    """Whether each prediction is the label in `y`, however that is spelled."""
    _refuse_gaps(label_gaps(columns.Factor.of(y)))
    return class_codes(y, classes) == class_codes(predicted, classes)


def _loose_key(label: Any) -> Any:
    value = cells.number(label)
    return str(label).strip().casefold() if value is None or value != value else value


def label_gaps(labels: columns.Factor) -> Array:
    return np.array([_is_gap(label) for label in labels.values])[labels.codes]


def _key(label: Any) -> str:
    """One text for all spellings of a label. A single letter keeps its case, as "a" and "A" differ in handwriting."""
    text = _WHOLE.sub(r"\1", normalize("NFKC", " ".join(str(label).split())))
    return text.casefold() if len(text) > 1 else text


def _is_gap(label: Any) -> bool:
    """Words such as "None" and "NA" can name a class, so they are no gaps here."""
    if isinstance(label, str):
        return label.strip() in ("", "?")
    return cells.tidy(label) in (cells.GAP, "inf", "-inf")
