"""An SVR that predicts the next change in a series from its lags, and forecasts further by recursion."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Mask, Vector, sampled
from margrave.compiled.features.lags import feed_back
from margrave.estimators.kernel.regressors import SVR
from margrave.estimators.linear.regressor import LinearSVR
from margrave.workflows.forecast.features import BLOCK, NO_FILTERS, Filters, differenced, fourier_terms, relevance
from margrave.workflows.forecast.preprocessing import MAX_ZEROS, ROUNDING

# Targets and lags are clipped to this many times the largest target before the last `RECENT` steps. A recursion then
# cannot diverge, and a late jump, which no fold has checked, cannot take over the fit.
CLIP_FACTOR = 1.5
RECENT = 6
# A drift is checked on this many parts of the series.
DRIFT_PARTS = 4
# The most rows, roughly, that an SVR is fitted on.
MAX_ROWS = 8000


@dataclass(frozen=True)
class Observations:
    """A scaled series with its gaps filled, and which values were `known`. The `drivers` may run on past its end."""

    values: Vector
    known: Mask
    drivers: Array

    @property
    def intermittent(self) -> bool:
        """Whether the series is often zero, as a slow seller's is."""
        return bool(np.mean(self.values == 0) > MAX_ZEROS)

    def before(self, step: int) -> "Observations":
        return Observations(self.values[:step], self.known[:step], self.drivers)


@dataclass(frozen=True)
class Specification:
    """How a series is made stationary: by `differences` at these lags, or by taking off a `trend`, or not at all.

    Unless it is `lagged`, the model sees only the calendar and the drivers.
    """

    differences: tuple[int, ...]
    trend: bool
    seasons: tuple[float, ...]
    lagged: bool = True

    def __str__(self) -> str:
        stationary = "about a trend" if self.trend else "levels"
        if self.differences:
            stationary = f"differences at lag {' and '.join(map(str, self.differences))}"
        return stationary + ", no season" * (not self.seasons) + ", no lags" * (not self.lagged)


class Ridge(NamedTuple):
    """Ridge regression, which is the linear SVR with a squared loss and ε = 0, solved in closed form.

    It stands in for the SVR on the folds, since the narrow tube hardly moves the weights.
    """

    coef_: Array

    @staticmethod
    def of(rows: Array, targets: Vector, costs: Vector | float) -> "Ridge":
        """Given several costs, `coef_` has a row for each."""
        penalties = np.multiply.outer(0.5 / costs, np.eye(rows.shape[1]))
        return Ridge(np.linalg.solve(rows.T @ rows + penalties, (targets @ rows)[:, None])[..., 0])


@dataclass(frozen=True)
class Autoregression:
    """The target of `svm` is the differenced series, less `centre` + `slope` × the step, over `spread`."""

    form: Specification
    centre: float
    slope: float
    spread: float
    filters: Filters
    limit: float
    # Features are standardised by these.
    means: Vector
    factors: Vector
    svm: LinearSVR | SVR | Ridge | None = None
    # The mean residual, which is added to an RBF SVR's prediction since its loss fits a median.
    bias: float = 0.0

    @staticmethod
    def prepare(form: Specification, observed: Observations) -> "TrainingSet":
        """A model with no SVM yet, and the rows to fit one on."""
        lost, changes = sum(form.differences), differenced(observed.values, form.differences)
        steps = np.arange(lost, len(observed.values))
        slope, centre = np.polyfit(steps, changes, 1) if form.trend else (0.0, _centre(changes, form.differences))
        spread = max(float(np.sqrt(np.mean((changes - centre - slope * steps) ** 2))), ROUNDING)
        filters = Filters.of(len(changes), form.seasons) if form.lagged else NO_FILTERS
        model = Autoregression(form, float(centre), float(slope), spread, filters, np.inf, np.empty(0), np.empty(0))
        # The first rows have incomplete lags, and are left out if the series can spare them.
        skipped = min(round(max(form.seasons, default=0)) + filters.width, len(steps) // 6) if form.lagged else 0
        earlier = model.targets_of(observed)[: -min(RECENT, len(steps) // 4) or None]
        model = replace(model, limit=CLIP_FACTOR * float(np.abs(earlier).max()))
        targets, steps = model.targets_of(observed), _fitted_steps(steps[skipped:], observed.known)
        rows = np.hstack([filters.at(targets, steps), model.exogenous_at(observed, steps)])
        means, spreads = rows.mean(axis=0), rows.std(axis=0)
        # Lags are not centred, so that forecasts settle on the line and not on a drift of the SVM's own.
        means[: filters.width] = 0.0
        factors = 1 / np.where(spreads > 1e-6, spreads, np.inf)
        model = replace(model, means=means, factors=factors)
        return TrainingSet(model, (rows - means) * factors, targets[filters.max_lag + steps], steps)

    def targets_of(self, observed: Observations) -> Vector:
        """The target at every step, after `max_lag` zeros."""
        lost, changes = sum(self.form.differences), differenced(observed.values, self.form.differences)
        line = self.centre + self.slope * np.arange(lost, len(observed.values))
        targets = ((changes - line) / self.spread).clip(-self.limit, self.limit)
        return np.concatenate([np.zeros(self.filters.max_lag + lost), targets])

    def exogenous_at(self, observed: Observations, steps: Indices) -> Array:
        """The features that do not come from the series: Fourier terms, and drivers differenced as it is."""
        removed = [lag for lag in self.form.differences if lag > 1]
        seasons = tuple(one for one in self.form.seasons if not any(lag % round(one) == 0 for lag in removed))
        drivers = differenced(observed.drivers, self.form.differences)
        now = steps - sum(self.form.differences)
        lagged = [drivers.take(now - lag, axis=0, mode="clip") for lag in (0, 1)]
        # The trend was taken off before the seasons and drivers were known, so the model may correct it.
        return np.concatenate([fourier_terms(steps, seasons), *lagged, *[steps[..., None]] * self.form.trend], axis=-1)

    def paths(self, observed: Observations, origins: Indices, horizon: int) -> Array:
        """For each origin, the forecasts of that step and those after it, from the values before it."""
        steps, max_lag = origins + np.arange(horizon)[:, None], self.filters.max_lag
        targets = np.empty((max_lag + horizon, len(origins)))
        targets[:max_lag] = self.targets_of(observed)[origins + np.arange(max_lag)[:, None]]
        values = (
            self._predicted(targets, self.exogenous_at(observed, steps)) * self.spread
            + self.centre
            + self.slope * steps
        )
        for done, lag in reversed(list(enumerate(self.form.differences))):
            earlier = differenced(observed.values, self.form.differences[:done])
            values[:lag] += earlier[steps[:lag] - lag - sum(self.form.differences[:done])]
            for ahead in range(lag, horizon):
                values[ahead] += values[ahead - lag]
        return values.T

    def _predicted(self, targets: Array, exogenous: Array) -> Array:
        """By step and path. `targets` has the past of each path, and room for the steps ahead."""
        filters, width = self.filters, self.filters.width
        assert self.svm is not None
        if not isinstance(self.svm, SVR):  # A linear model of the filters is one filter.
            weights = self.svm.coef_ * self.factors
            predicted = (exogenous - self.means[width:]) @ weights[width:]
            feed_back(targets, filters.lags, filters.weights @ weights[:width], predicted, self.limit)
            return predicted
        predicted = np.empty(exogenous.shape[:2])
        for ahead, known in enumerate(exogenous):
            rows = np.hstack([filters.across(targets, filters.max_lag + ahead), known])
            predicted[ahead] = self.svm.predict((rows - self.means) * self.factors) + self.bias
            targets[filters.max_lag + ahead] = predicted[ahead].clip(-self.limit, self.limit)
        return predicted


class TrainingSet(NamedTuple):
    """A model with no SVM yet, and the features, targets and steps of the rows to fit one on."""

    model: Autoregression
    rows: Array
    targets: Vector
    steps: Indices

    def for_rbf(self, most: int) -> "TrainingSet":
        """For the RBF kernel: at most `most` of the rows, with each feature weighted by its relevance."""
        kept = sampled(len(self.steps), most)
        weights = relevance(rows := self.rows[kept], self.targets[kept])
        model = replace(self.model, factors=self.model.factors * weights)
        return TrainingSet(model, rows * weights, self.targets[kept], self.steps[kept])

    def fitted(self, svm: LinearSVR | SVR) -> Autoregression:
        svm.fit(self.rows, self.targets)
        bias = np.mean(self.targets - svm.predict(self.rows)) if isinstance(svm, SVR) else 0.0
        return replace(self.model, svm=svm, bias=float(bias))


def _fitted_steps(steps: Indices, known: Mask) -> Indices:
    """The known steps; or of very many, blocks at random, as an even stride could skip part of every season."""
    steps = steps[known[steps]] if known[steps].sum() > 1 else steps
    if len(steps) <= MAX_ROWS:
        return steps
    draws = np.random.default_rng(0).random(len(known) // BLOCK + 1)[steps // BLOCK]
    return steps[draws <= np.partition(draws, MAX_ROWS)[MAX_ROWS]]


def _centre(changes: Vector, differences: tuple[int, ...]) -> float:
    """The mean of levels; for first differences, a drift that is shrunk as far as parts of the series disagree."""
    mean = float(changes.mean())
    if len(differences) != 1:
        return 0.0 if differences else mean
    parts = [part.mean() for part in np.array_split(changes, min(DRIFT_PARTS, len(changes)))]
    return mean**3 / (mean**2 + float(np.var(parts)) / max(len(parts) - 1, 1) + 1e-300)
