"""One SVR that predicts the next change in a series, and feeds on its own predictions to go further."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Mask, Vector, sampled
from margrave.compiled.features.lags import feed_back
from margrave.estimators.kernel.regressors import SVR
from margrave.workflows.forecast.features import NO_FILTERS, STRETCH, Filters, differenced, fourier_terms, relevance
from margrave.workflows.forecast.shape import ROUNDING

# Lags are held within this many times the largest that training saw, so that feedback cannot run away.
REACH = 1.5
# A drift is checked on this many parts of the series.
PARTS = 4
# The most rows, roughly, that an SVR is fitted on.
MOST_ROWS = 8000


@dataclass(frozen=True)
class Past:
    """A scaled series with its gaps filled, and which values were `known`. The `drivers` may run on past its end."""

    values: Vector
    known: Mask
    drivers: Array

    def before(self, step: int) -> "Past":
        return Past(self.values[:step], self.known[:step], self.drivers)


@dataclass(frozen=True)
class Form:
    """How a series is made steady: by `differences` at these lags, or by taking off a `trend`, or not at all.

    Unless it is `lagged`, the model sees only the calendar and the drivers.
    """

    differences: tuple[int, ...]
    trend: bool
    seasons: tuple[float, ...]
    lagged: bool = True

    def __str__(self) -> str:
        steadied = "about a trend" if self.trend else "levels"
        if self.differences:
            steadied = f"differences at lag {' and '.join(map(str, self.differences))}"
        return steadied + ", no season" * (not self.seasons) + ", no lags" * (not self.lagged)


@dataclass(frozen=True)
class Member:
    """The target of `svm` is the differenced series, less `centre` + `slope` × the step, over `spread`."""

    form: Form
    centre: float
    slope: float
    spread: float
    filters: Filters
    limit: float
    # Features are standardised by these.
    means: Vector
    factors: Vector
    svm: Any = None

    @staticmethod
    def prepare(form: Form, past: Past) -> "Lesson":
        """A member with no SVM yet, and the rows to fit one on."""
        lost, changes = sum(form.differences), differenced(past.values, form.differences)
        steps = np.arange(lost, len(past.values))
        slope, centre = np.polyfit(steps, changes, 1) if form.trend else (0.0, _usual(changes, form.differences))
        spread = max(float(np.sqrt(np.mean((changes - centre - slope * steps) ** 2))), ROUNDING)
        filters = Filters.of(len(changes), form.seasons) if form.lagged else NO_FILTERS
        member = Member(form, float(centre), float(slope), spread, filters, 0.0, np.empty(0), np.empty(0))
        # The first rows have no lags to speak of. As many go as can be spared.
        skipped = min(round(max(form.seasons, default=0)) + filters.width, len(steps) // 6) if form.lagged else 0
        targets, steps = member._targets(past), _fitted_steps(steps[skipped:], past.known)
        rows = np.hstack([filters.at(targets, steps), member._outside(past, steps)])
        means, spreads = rows.mean(axis=0), rows.std(axis=0)
        # Lags are not centred, so that forecasts settle on the line and not on a drift of the SVM's own.
        means[: filters.width] = 0.0
        factors = 1 / np.where(spreads > 1e-6, spreads, np.inf)
        member = replace(member, limit=REACH * float(np.abs(targets).max()), means=means, factors=factors)
        return Lesson(member, (rows - means) * factors, targets[filters.memory + steps], steps)

    def _targets(self, past: Past) -> Vector:
        """The target at every step, after a memory's length of zeros."""
        lost, changes = sum(self.form.differences), differenced(past.values, self.form.differences)
        line = self.centre + self.slope * np.arange(lost, len(past.values))
        return np.concatenate([np.zeros(self.filters.memory + lost), (changes - line) / self.spread])

    def _outside(self, past: Past, steps: Indices) -> Array:
        """The features that do not come from the series: Fourier terms, and drivers differenced as it is."""
        removed = [lag for lag in self.form.differences if lag > 1]
        seasons = tuple(one for one in self.form.seasons if not any(lag % round(one) == 0 for lag in removed))
        drivers = differenced(past.drivers, self.form.differences)
        now = steps - sum(self.form.differences)
        lagged = [drivers.take(now - lag, axis=0, mode="clip") for lag in (0, 1)]
        # The trend was taken off before the seasons and drivers were known, so the model may correct it.
        return np.concatenate([fourier_terms(steps, seasons), *lagged, *[steps[..., None]] * self.form.trend], axis=-1)

    def paths(self, past: Past, origins: Indices, horizon: int) -> Array:
        """For each origin, the forecasts of that step and those after it, from the values before it."""
        steps, memory = origins + np.arange(horizon)[:, None], self.filters.memory
        targets = np.empty((memory + horizon, len(origins)))
        targets[:memory] = self._targets(past)[origins + np.arange(memory)[:, None]]
        values = self._predicted(targets, self._outside(past, steps)) * self.spread + self.centre + self.slope * steps
        for done, lag in reversed(list(enumerate(self.form.differences))):
            earlier = differenced(past.values, self.form.differences[:done])
            values[:lag] += earlier[steps[:lag] - lag - sum(self.form.differences[:done])]
            for ahead in range(lag, horizon):
                values[ahead] += values[ahead - lag]
        return values.T

    def _predicted(self, targets: Array, outside: Array) -> Array:
        """By step and path. `targets` has the past of each path, and room for the steps ahead."""
        filters, width = self.filters, self.filters.width
        if not isinstance(self.svm, SVR):  # A linear model of the filters is one filter.
            weights = self.svm.coef_ * self.factors
            predicted = (outside - self.means[width:]) @ weights[width:]
            feed_back(targets, filters.lags, filters.weights @ weights[:width], predicted, self.limit)
            return predicted
        predicted = np.empty(outside.shape[:2])
        for ahead, known in enumerate(outside):
            rows = np.hstack([filters.across(targets, filters.memory + ahead), known])
            predicted[ahead] = self.svm.predict((rows - self.means) * self.factors)
            targets[filters.memory + ahead] = predicted[ahead].clip(-self.limit, self.limit)
        return predicted


class Lesson(NamedTuple):
    """A member with no SVM yet, and the features, targets and steps of the rows to fit one on."""

    member: Member
    rows: Array
    targets: Vector
    steps: Indices

    def curved(self, most: int) -> "Lesson":
        """For the RBF kernel: at most `most` of the rows, with each feature weighted by its relevance."""
        kept = sampled(len(self.steps), most)
        weights = relevance(rows := self.rows[kept], self.targets[kept])
        member = replace(self.member, factors=self.member.factors * weights)
        return Lesson(member, rows * weights, self.targets[kept], self.steps[kept])

    def taught(self, svm: Any) -> Member:
        return replace(self.member, svm=svm.fit(self.rows, self.targets))


def _fitted_steps(steps: Indices, known: Mask) -> Indices:
    """The known steps; or of very many, stretches at random, as an even stride could skip part of every season."""
    steps = steps[known[steps]] if known[steps].sum() > 1 else steps
    if len(steps) <= MOST_ROWS:
        return steps
    lots = np.random.default_rng(0).random(len(known) // STRETCH + 1)[steps // STRETCH]
    return steps[lots <= np.partition(lots, MOST_ROWS)[MOST_ROWS]]


def _usual(changes: Vector, differences: tuple[int, ...]) -> float:
    """The mean. Of differences it is a drift, kept as far as parts of the series agree; of second ones, none."""
    mean = float(changes.mean())
    if len(differences) != 1:
        return 0.0 if differences else mean
    parts = [part.mean() for part in np.array_split(changes, min(PARTS, len(changes)))]
    return mean**3 / (mean**2 + float(np.var(parts)) / max(len(parts) - 1, 1) + 1e-300)
