"""How good some predictions are, as the report and the command both show it."""

from dataclasses import dataclass
from math import floor, log10, nan

import numpy as np
from sklearn.metrics import average_precision_score, mean_pinball_loss, roc_auc_score

from margrave.arrays import Array, Indices, Mask, Vector

# A class is rare below this share of the rows that equal classes would have. Accuracy then says little.
RARE_SHARE = 0.5
# The table of thresholds has one that catches each of these shares of the positive rows.
RECALLS = (0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
# The reliability curve has up to `MAX_BINS` points, with at least `MIN_BIN_ROWS` rows for each on average.
MAX_BINS = 10
MIN_BIN_ROWS = 20


@dataclass(frozen=True)
class Score:
    """A model's score, beside that of the best prediction that ignores the columns. `key` is its name in JSON."""

    key: str
    name: str
    value: float
    constant: float
    # Whether it reads best as a percentage.
    is_share: bool = False


@dataclass(frozen=True)
class Threshold:
    """What comes of flagging the rows that score at least `threshold`."""

    threshold: float
    caught: int
    missed: int
    false_alarms: int

    @property
    def recall(self) -> float:
        return self.caught / (self.caught + self.missed)

    @property
    def precision(self) -> float:
        return self.caught / flagged if (flagged := self.caught + self.false_alarms) else nan


@dataclass(frozen=True)
class Ranking:
    """How a two-class model orders the rows. The `positive` class is the second, unless the first is rare."""

    positive: int
    is_positive: Mask
    # Each row's probability of the positive class or, for a model that has none, its decision value towards it.
    scores: Vector
    calibrated: bool

    @staticmethod
    def of(truth: Indices, probabilities: Array | None, decisions: Vector | None) -> "Ranking | None":
        """None unless the rows hold both classes, and no other."""
        if len(counts := np.bincount(truth)) != 2 or not counts.all():
            return None
        positive = int(counts[0] >= RARE_SHARE * len(truth) / 2)
        if probabilities is not None:
            return Ranking(positive, truth == positive, probabilities[:, positive], True)
        return (
            None if decisions is None else Ranking(positive, truth == positive, decisions * (2 * positive - 1), False)
        )

    @property
    def auc(self) -> float:
        return float(roc_auc_score(self.is_positive, self.scores))

    @property
    def average_precision(self) -> float:
        return float(average_precision_score(self.is_positive, self.scores))

    def outcome(self, flagged: Mask, threshold: float = nan) -> Threshold:
        caught = int(np.count_nonzero(flagged & self.is_positive))
        return Threshold(threshold, caught, int(self.is_positive.sum()) - caught, int(flagged.sum()) - caught)

    def thresholds(self) -> list[Threshold]:
        """A round threshold for each of `RECALLS`, the highest first."""
        exact = np.quantile(self.scores[self.is_positive], 1 - np.array(RECALLS), method="lower")
        rounded = dict.fromkeys(_rounded_down(value) for value in exact.tolist())
        return [self.outcome(self.scores >= threshold, threshold) for threshold in rounded]


def _rounded_down(value: float) -> float:
    """To three significant digits."""
    if abs(value) < 1e-300:
        return value
    digits = 2 - floor(log10(abs(value)))
    return round(value if (near := round(value, digits)) <= value else near - 10.0**-digits, digits)


def has_rare_class(counts: Indices) -> bool:
    """Whether any class that occurs is rare, given the rows in each."""
    counts = counts[counts > 0]
    return bool(counts.min() < RARE_SHARE * counts.mean())


def class_scores(
    truth: Indices, predicted: Indices, probabilities: Array | None, ranking: Ranking | None, costs: Vector | None
) -> list[Score]:
    """The scores of a classifier, led by the one that suits the job. `costs` are those of missing each class."""
    counts, right = np.bincount(truth), truth == predicted
    shares = counts[counts > 0] / len(truth)
    recalls = np.bincount(truth, right)[counts > 0] / counts[counts > 0]
    accuracy = Score("accuracy", "Accuracy", float(right.mean()), float(shares.max()), True)
    others = []
    if ranking is not None:
        prevalence = float(ranking.is_positive.mean())
        others.append(Score("roc_auc", "ROC AUC", ranking.auc, 0.5))
        others.append(Score("average_precision", "Average precision", ranking.average_precision, prevalence))
    others.append(Score("balanced_accuracy", "Balanced accuracy", float(recalls.mean()), 1 / len(shares), True))
    if probabilities is not None:
        loss = -np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-300)).mean()
        others.append(Score("log_loss", "Log loss", float(loss), abs(float(shares @ np.log(shares)))))
    scores = [*others, accuracy] if has_rare_class(counts) else [accuracy, *others]
    if costs is None:
        return scores
    class_costs = np.bincount(truth, costs[truth]) / len(truth)
    cost = float(costs[truth] @ ~right) / len(truth)
    return [Score("mean_cost", "Mean cost", cost, float(class_costs.sum() - class_costs.max())), *scores]


def regression_scores(truth: Array, predicted: Array, quantile: float | None) -> list[Score]:
    """The scores of a regressor, averaged over its targets. A model of a `quantile` is led by the loss for that."""
    errors, variances = predicted - truth, truth.var(axis=0)
    squared, absolute = np.mean(errors**2, axis=0), float(np.abs(truth - np.median(truth, axis=0)).mean())
    scores = [
        Score("r2", "R²", float(np.mean(1 - squared / variances)) if np.all(variances) else nan, 0.0),
        Score("rmse", "RMSE", float(squared.mean()) ** 0.5, float(variances.mean()) ** 0.5),
        Score("mae", "Mean error", float(np.abs(errors).mean()), absolute),
    ]
    if quantile is None:
        return scores
    constant = np.broadcast_to(np.quantile(truth, quantile, axis=0), truth.shape)
    loss, constant_loss = (float(mean_pinball_loss(truth, one, alpha=quantile)) for one in (predicted, constant))
    below = Score("share_below", "Share below", float(np.mean(errors >= 0)), quantile, True)
    return [Score("pinball_loss", "Pinball loss", loss, constant_loss), below, *scores]


@dataclass(frozen=True)
class Reliability:
    """Events in bins of similar probability: the mean probability in each, the share that occurred, and their count."""

    probabilities: Vector
    shares: Vector
    counts: Indices

    @staticmethod
    def of(probabilities: Vector, occurred: Mask) -> "Reliability":
        bins = int(np.clip(len(probabilities) // MIN_BIN_ROWS, 2, MAX_BINS))
        places = np.minimum(probabilities * bins, bins - 1).astype(np.intp)
        counts = np.bincount(places)
        means, shares = (np.bincount(places, own)[counts > 0] / counts[counts > 0] for own in (probabilities, occurred))
        return Reliability(means, shares, counts[counts > 0])

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(np.average(np.abs(self.probabilities - self.shares), weights=self.counts))

    @property
    def overconfidence(self) -> float:
        """The part of the error in which the probabilities are too extreme."""
        excess = (self.probabilities - self.shares) * np.sign(self.probabilities - 0.5)
        return float(np.average(np.maximum(excess, 0), weights=self.counts))

    @property
    def noise(self) -> Vector:
        """The standard deviation of each share, if the probabilities are right."""
        return np.sqrt(self.probabilities * (1 - self.probabilities) / self.counts)
