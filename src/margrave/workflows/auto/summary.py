"""What an automatic fit chose, how well it scored, and what looks wrong."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import isnan, nan
from textwrap import fill

import numpy as np

from margrave.arrays import Array
from margrave.runtime.messages import listed, parameter

# A class is rare when the largest has this many times its rows.
IMBALANCE = 10
# A class with fewer rows than this is too small to learn.
FEW_ROWS = 5
# A hinge classifier with more than this share of its rows as support vectors is close to memorising them.
CROWDED = 0.9
# A column with more than this share of gaps is worth a look.
GAPPY = 0.5
# On at least `PERFECT_ROWS`, an accuracy or R² past `PERFECT` is too good to take on trust.
PERFECT = 0.9995
PERFECT_ROWS = 100
# The most classes whose accuracy is printed, mistakes that are listed, and columns that are named as important.
MAX_CLASSES = 20
MAX_CONFUSIONS = 5
MAX_IMPORTANT = 6

TOO_FEW_ROWS = "There are too few rows to cross-validate, so the settings are defaults."
OUT_OF_TIME = "Time ran out before the search was done."
ON_LANDMARKS = (
    "The final model approximates the kernel through {:,} landmarks, and the score is that of exact fits. "
    "Pass {} for an exact model, which may take much longer."
)
ON_EDGE = "The best {} is at the edge of what was tried."
NO_BETTER = "The model does no better than a constant."


@dataclass(frozen=True, repr=False)
class Summary:
    """The account of a fit. It prints as a short report."""

    kernel: str
    parameters: dict[str, float]
    metric: str
    # The held-out score of the chosen settings, its standard deviation over the splits, and the score of a constant
    # prediction. They are NaN if nothing could be held out.
    score: float = nan
    spread: float = nan
    baseline: float = nan
    # Other scores of the same rows, such as "log loss" and "AUC", and a constant's.
    other_scores: dict[str, float] = field(default_factory=dict)
    other_baselines: dict[str, float] = field(default_factory=dict)
    # The score by which the settings were chosen, and its value for each kernel that was tried and not chosen.
    criterion: str = ""
    rivals: dict[str, float] = field(default_factory=dict)
    # The rows that were searched on, and those of them that were held out and scored.
    searched_rows: int = 0
    scored_rows: int = 0
    # The column by which each scored row is later than the rows that predicted it.
    time_column: str = ""
    # False if the time itself was left out, since it did not help to predict later rows.
    trend: bool = True
    # The rows that were given and fitted. The search knows none of the fields from here on.
    rows: int = 0
    fitted_rows: int = 0
    support_share: float = 0.0
    # The columns in use by kind, unless they are a large sparse matrix's; those on a logarithmic scale; and those
    # left out, with the reason.
    columns: dict[str, list[str]] = field(default_factory=dict)
    log_scale: list[str] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    # With a learned metric, each column's share in it, largest first.
    importances: dict[str, float] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)
    # If they are shown: each class's held-out accuracy, and the commonest mistakes, each as the true class, the
    # predicted class and the number of rows.
    by_class: dict[str, float] = field(default_factory=dict)
    confusions: list[tuple[str, str, int]] = field(default_factory=list)

    def with_mistakes(self, confusion: Array, classes: Array) -> "Summary":
        """With `by_class` and `confusions`, from the counts of each true class by each predicted one."""
        names, rows = list(map(str, classes.tolist())), confusion.sum(axis=1)
        by_class = {names[at]: float(confusion[at, at] / rows[at]) for at in np.flatnonzero(rows)}
        wrong = Counter(
            {(one, other): int(confusion[one, other]) for one, other in np.argwhere(confusion) if one != other}
        )
        confusions = [(names[one], names[other], count) for (one, other), count in wrong.most_common(MAX_CONFUSIONS)]
        return replace(self, by_class=by_class, confusions=confusions)

    def __repr__(self) -> str:
        weakest = sorted(self.by_class.items(), key=lambda item: item[1])
        by_class = ", ".join(f"{name!r} {share:.0%}" for name, share in weakest[:MAX_CLASSES])
        important = [f"{name!r} {share:.0%}" for name, share in self.importances.items() if share >= 0.005]
        lines = [
            *self._score_lines(),
            ("By class", by_class + "; the rest do better" * (len(weakest) > MAX_CLASSES)),
            ("Confused", ", ".join(f"{one!r} taken for {other!r} ({count})" for one, other, count in self.confusions)),
            *(("Check", finding) for finding in self.findings or [self._all_clear()]),
            ("Matters", ", ".join(important[:MAX_IMPORTANT])),
            *((kind.capitalize(), listed(names, 12)) for kind, names in self.columns.items() if names),
            ("Log scale", listed(self.log_scale, 12) if self.log_scale else ""),
            ("Dropped", ", ".join(f"{name!r} ({why})" for name, why in self.dropped.items())),
            ("Model", self._model()),
        ]
        return "\n".join(
            fill(text, 110, initial_indent=f"{title:<11}", subsequent_indent=" " * 11) for title, text in lines if text
        )

    def _score_lines(self) -> list[tuple[str, str]]:
        if isnan(self.score):
            return [("Score", "not cross-validated")]
        spread = f" ± {_rounded(self.spread, 2)}" * (self.spread > 0)
        own = f"{self.metric} {_rounded(self.score)}{spread} (a constant scores {_rounded(self.baseline)})"
        others = [
            f"{name} {_rounded(value)} ({_rounded(self.other_baselines[name])})"
            for name, value in self.other_scores.items()
        ]
        if self.criterion in self.other_scores:  # Accuracy flatters a model of a rare class, so it does not lead.
            others[0] = others[0].replace("(", "(a constant scores ")
            scores = [*others, own.replace("a constant scores ", "")]
        else:
            scores = [own, *others]
        table = f"a sample of {self.searched_rows:,}" if self.searched_rows < self.rows else f"all {self.rows:,}"
        if self.searched_rows > self.rows:  # Some have been forgotten since.
            table = f"the original {self.searched_rows:,}"
        method = f"cross-validated on {table} rows"
        if self.time_column:
            method = (
                f"on the {self.scored_rows:,} later rows of {self.searched_rows:,} by {self.time_column!r}, "
                f"each predicted from earlier ones{'' if self.trend else '; a trend over time did not help'}"
            )
        elif 0 < self.scored_rows < self.searched_rows:
            method += f", of which {self.scored_rows:,} were held out"
        return [("Score", ", ".join(scores)), ("Measured", method)]

    def _model(self) -> str:
        settings = "".join(f", {name}={_rounded(value, 3)}" for name, value in self.parameters.items())
        rivals = "".join(f"; {kernel} had {self.criterion} {score:.4g}" for kernel, score in self.rivals.items())
        return (
            f"{self.kernel} kernel{' on a learned metric' * bool(self.importances)}{settings}; "
            f"{self.support_share:.0%} of the {self.fitted_rows:,} fitted rows are support vectors{rivals}"
        )

    def _all_clear(self) -> str:
        return "The model beats a constant, is not suspiciously perfect, and has no column that is mostly gaps."


def _rounded(value: float, digits: int = 4) -> str:
    """To this many significant digits, and with no exponent unless it is huge or tiny."""
    return f"{float(f'{value:.{digits}g}'):.12g}"


def search_findings(summary: Summary) -> list[str]:
    """The findings that are about the search, and quote nothing from the rows."""
    known = (TOO_FEW_ROWS, OUT_OF_TIME, NO_BETTER, *map(ON_EDGE.format, summary.parameters))
    return [finding for finding in summary.findings if finding.startswith(known)]


def no_better_finding() -> str:
    return f"{NO_BETTER} Check that {parameter('X')} and {parameter('y')} line up, or find more telling columns."


def score_findings(summary: Summary, hinge: bool) -> Iterator[str]:
    """`hinge` says that the model is a kernel classifier under the hinge loss, which should need few of its rows."""
    bounded = summary.metric in ("accuracy", "balanced_accuracy", "macro-F1", "r2")
    if bounded and summary.score > max(PERFECT, summary.baseline) and summary.searched_rows >= PERFECT_ROWS:
        yield "The score is all but perfect. Check that no column gives the answer away, and drop any that does."
    if hinge and summary.support_share > CROWDED:
        yield "Nearly every row is a support vector, so the model is large and close to memorising. Add rows."
    if summary.fitted_rows < summary.rows:
        yield (
            f"Time allowed fitting only {summary.fitted_rows:,} of the {summary.rows:,} rows. "
            f"Raise {parameter('time_limit')}."
        )


def class_findings(classes: Array, counts: Array, confusion: Array | None, weighted: bool) -> Iterator[str]:
    if few := classes[counts < FEW_ROWS].tolist():
        yield f"With under {FEW_ROWS} rows each, little can be learned or checked of the classes {listed(few)}."
    if not weighted and counts.max() > IMBALANCE * counts.min():
        rare = counts.argmin()
        label, held_out = classes.tolist()[rare], 0 if confusion is None else confusion[rare].sum()
        found = f"{confusion[rare, rare]:,} of the {held_out:,} held out were found" if confusion is not None else ""
        yield (
            f"The class {label!r} has only {counts[rare] / counts.sum():.1%} of the rows, "
            f"{f'and {found}' if held_out else 'so it may seldom be predicted'}. If missing it is costly, "
            f"say how costly with {parameter('costs')}, or pass {parameter('class_weight', 'balanced')}."
        )


def gap_findings(shares: Mapping[str, float]) -> Iterator[str]:
    if gappy := [name for name, share in shares.items() if share > GAPPY]:
        yield f"Over half of the cells are gaps in {listed(gappy)}. Check that the table was read as meant."
