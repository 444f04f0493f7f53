"""What `compare` found, and whether the differences are more than chance."""

from dataclasses import dataclass
from math import sqrt

from scipy.special import stdtr

from margrave.arrays import Vector

SVM = "SVM"
# A difference counts if chance would give one as large less often than this.
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Entry:
    """One model's score on each fold, and its mean seconds to fit, tuning included, and to predict a fold."""

    name: str
    scores: Vector
    fit_time: float
    predict_time: float
    # A classifier's log loss on each fold, unless another score was asked for.
    log_losses: Vector | None = None

    @property
    def score(self) -> float:
        return float(self.scores.mean())

    @property
    def spread(self) -> float:
        """The standard deviation over the folds."""
        return float(self.scores.std())


@dataclass(frozen=True, repr=False)
class Comparison:
    """The models, best first. It prints as a table with a verdict, and a model's name indexes it."""

    entries: tuple[Entry, ...]
    metric: str
    rows: int
    compared_rows: int
    # The held-out rows of a fold over its training rows. By default, that of plain folds.
    test_ratio: float | None = None
    # The column by which each fold is later than the rows that predict it.
    time_column: str = ""

    def __getitem__(self, name: str) -> Entry:
        return {entry.name: entry for entry in self.entries}[name]

    @property
    def verdict(self) -> str:
        """How the SVM stands against the best of the others, by the score and by any log loss."""
        verdict = f"The SVM {self._against({entry.name: entry.scores for entry in self.entries})}."
        losses = {entry.name: -entry.log_losses for entry in self.entries if entry.log_losses is not None}
        return f"{verdict} In log loss it {self._against(losses)}." if losses else verdict

    def _against(self, scores: dict[str, Vector]) -> str:
        rival = max((name for name in scores if name != SVM), key=lambda name: scores[name].mean())
        lead = scores[SVM] - scores[rival]
        if abs(lead.mean()) < 1e-12:
            return f"ties with {rival}"
        p_value = corrected_t_test(lead, self.test_ratio or 1 / max(len(lead) - 1, 1))
        outcome = f"wins, ahead of {rival}" if lead.mean() > 0 else f"loses to {rival}"
        size = "more than" if p_value < SIGNIFICANCE else "within"
        return f"{outcome} by {abs(lead.mean()):.2g}, which is {size} the noise between folds (p = {p_value:.2g})"

    def __repr__(self) -> str:
        losses = self[SVM].log_losses is not None
        header = f"{'Model':<22}{self.metric:>24}{'  log loss' * losses}{'fit, s':>10}{'predict, s':>12}"
        lines = [
            f"{entry.name:<22}{f'{entry.score:.4f} ± {entry.spread:.4f}':>24}"
            + ("" if entry.log_losses is None else f"{entry.log_losses.mean():>10.4f}")
            + f"{entry.fit_time:>10.3f}{entry.predict_time:>12.4f}"
            for entry in self.entries
        ]
        sample = f"a sample of {self.compared_rows:,} of the " * (self.compared_rows < self.rows)
        later = f", each later by {self.time_column!r} than its training rows" * bool(self.time_column)
        folds = f"{len(self[SVM].scores)} folds of {sample}{self.rows:,} rows{later}."
        return "\n".join([header, *lines, f"{folds} Each model is tuned inside each fold.", self.verdict])


def corrected_t_test(differences: Vector, test_ratio: float) -> float:
    """The two-sided p-value of a mean difference over folds, by Nadeau and Bengio's (2003) corrected t-test.

    Folds share training rows, so their scores vary less than independent ones would. `test_ratio` allows for that.
    """
    if (count := len(differences)) < 2:
        return 1.0
    error = differences.std(ddof=1) * sqrt(1 / count + test_ratio)
    return float(2 * stdtr(count - 1, -abs(differences.mean()) / error)) if error > 0 else 0.0
