"""What an automatic fit chose, how well it scored, and what looks wrong."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import isnan
from textwrap import fill

from margrave.arrays import Array, Indices
from margrave.runtime.messages import listed, parameter

# A class is rare when the largest has this many times its rows, and too small to learn with under so many.
IMBALANCE, FEW_ROWS = 10, 5
# A kernel classifier with more than this share of its rows as support vectors is close to memorising them.
CROWDED = 0.9
# A column with more than this share of gaps is worth a look.
GAPPY = 0.5
# On at least so many rows, an accuracy or R² past this is too good to take on trust.
PERFECT, PERFECT_ROWS = 0.9995, 100
# The classes whose accuracy is printed, and the mistakes that are listed.
MOST_CLASSES, MOST_CONFUSIONS = 20, 5

TOO_FEW_ROWS = "There are too few rows to cross-validate, so the settings are defaults."
OUT_OF_TIME = "Time ran out before the search was done."
ON_LANDMARKS = (
    "The final model approximates the kernel through {:,} landmarks, and the score is that of exact fits. "
    "Pass {} for an exact model, which may take much longer."
)
ON_EDGE = "The best {} is at the edge of what was tried."


@dataclass(frozen=True, repr=False)
class Summary:
    """The account of a fit. It prints as a short report."""

    kernel: str
    parameters: dict[str, float]
    metric: str
    # The cross-validated score of the chosen settings, its standard deviation over the splits, and the score
    # of a constant prediction. They are NaN if nothing could be held out.
    score: float
    spread: float
    baseline: float
    # The best score of each kernel that was tried and not chosen.
    rivals: dict[str, float]
    # The rows that were searched on, given and fitted. The search knows only the first, and nothing after it.
    searched_rows: int
    # If each score came from rows later than its model's: how many of the searched rows were scored.
    later_rows: int = 0
    rows: int = 0
    fitted_rows: int = 0
    support_share: float = 0.0
    # The columns in use by kind, unless they are a large sparse matrix's; those on a logarithmic scale; and those
    # left out, with the reason.
    columns: dict[str, list[str]] = field(default_factory=dict)
    tamed: list[str] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)
    # If they were counted: each class's cross-validated accuracy, and the commonest mistakes, each as the true class,
    # the predicted class and the number of rows.
    by_class: dict[str, float] = field(default_factory=dict)
    confusions: list[tuple[str, str, int]] = field(default_factory=list)

    def with_mistakes(self, truth: Indices, guesses: Indices, classes: Array) -> "Summary":
        """With `by_class` and `confusions`, from the true and the predicted places in `classes`."""
        pairs, names = Counter(zip(truth.tolist(), guesses.tolist(), strict=True)), list(map(str, classes.tolist()))
        by_class = {names[at]: pairs[at, at] / rows for at, rows in sorted(Counter(truth.tolist()).items())}
        wrong = [(names[one], names[other], rows) for (one, other), rows in pairs.most_common() if one != other]
        return replace(self, by_class=by_class, confusions=wrong[:MOST_CONFUSIONS])

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={float(f'{value:.3g}'):g}" for name, value in self.parameters.items())
        others = "".join(f"; {kernel} scored {score:.4g}" for kernel, score in self.rivals.items())
        sample = f"a sample of {self.searched_rows:,}" if self.searched_rows < self.rows else f"all {self.rows:,}"
        if self.searched_rows > self.rows:  # Some have been forgotten since.
            sample = f"the original {self.searched_rows:,}"
        method = f"cross-validated on {sample} rows"
        if self.later_rows:
            method = (
                f"on the {self.later_rows:,} later rows of {self.searched_rows:,}, each predicted from earlier ones"
            )
        score = f"{self.metric} {self.score:.4g} ± {self.spread:.2g}, {method}; a constant scores {self.baseline:.4g}"
        weakest = sorted(self.by_class.items(), key=lambda item: item[1])
        by_class = ", ".join(f"{name!r} {share:.0%}" for name, share in weakest[:MOST_CLASSES])
        confusions = ", ".join(f"{one!r} taken for {other!r} ({count})" for one, other, count in self.confusions)
        lines = [
            ("Model", f"{self.kernel} kernel" + f", {settings}" * bool(settings) + others),
            ("Score", "not cross-validated" if isnan(self.score) else score),
            *[("By class", by_class + "; the rest do better" * (len(weakest) > MOST_CLASSES))] * bool(by_class),
            *[("Confused", confusions)] * bool(confusions),
            ("Support", f"{self.support_share:.1%} of the {self.fitted_rows:,} fitted rows are support vectors"),
            *((kind.capitalize(), listed(names, 12)) for kind, names in self.columns.items() if names),
            *[("Log scale", listed(self.tamed, 12))] * bool(self.tamed),
            *[("Dropped", ", ".join(f"{name!r} ({why})" for name, why in self.dropped.items()))] * bool(self.dropped),
            *(("Check", finding) for finding in self.findings or ["Nothing looks wrong."]),
        ]
        return "\n".join(
            fill(text, 110, initial_indent=f"{title:<11}", subsequent_indent=" " * 11) for title, text in lines
        )


def search_findings(summary: Summary) -> list[str]:
    """The findings that are about the search, and quote nothing from the rows."""
    known = (TOO_FEW_ROWS, OUT_OF_TIME, *map(ON_EDGE.format, summary.parameters))
    return [finding for finding in summary.findings if finding.startswith(known)]


def score_findings(summary: Summary, bounded: bool, classifies: bool) -> Iterator[str]:
    """`bounded` says that the best possible score is 1."""
    if summary.score <= summary.baseline + summary.spread / 2:
        yield (
            "The model does no better than a constant. "
            f"Check that {parameter('X')} and {parameter('y')} line up, or find more telling columns."
        )
    if bounded and summary.score > PERFECT and summary.searched_rows >= PERFECT_ROWS:
        yield "The score is all but perfect. Check that no column gives the answer away, and drop any that does."
    if classifies and summary.kernel != "linear" and summary.support_share > CROWDED:
        yield "Nearly every row is a support vector, so the model is large and close to memorising. Add rows."
    if summary.fitted_rows < summary.rows:
        yield (
            f"Time allowed fitting only {summary.fitted_rows:,} of the {summary.rows:,} rows. "
            f"Raise {parameter('time_limit')}."
        )


def class_findings(classes: Array, counts: Array, weighted: bool) -> Iterator[str]:
    if few := classes[counts < FEW_ROWS].tolist():
        yield f"With under {FEW_ROWS} rows each, little can be learned or checked of the classes {listed(few)}."
    if not weighted and counts.max() > IMBALANCE * counts.min():
        yield (
            f"The class {classes.tolist()[counts.argmin()]!r} has only {counts.min() / counts.sum():.1%} of the rows, "
            f"so it may seldom be predicted. If missing it is costly, pass {parameter('class_weight', 'balanced')}."
        )


def gap_findings(shares: Mapping[str, float]) -> Iterator[str]:
    if gappy := [name for name, share in shares.items() if share > GAPPY]:
        yield f"Over half of the cells are gaps in {listed(gappy)}. Check that the table was read as meant."
