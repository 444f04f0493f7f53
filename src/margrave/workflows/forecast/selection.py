"""Tunes an SVR for each way of making a series stationary, and weighs them by their forecasts from rolling origins."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from margrave.arrays import Array, Indices
from margrave.estimators.validation.kernels import ScalingWarning
from margrave.runtime.quiet import quietly
from margrave.runtime.threads import run_all, thread_count
from margrave.workflows.forecast import tuning
from margrave.workflows.forecast.autoregression import Autoregression, Observations, Ridge, Specification, TrainingSet
from margrave.workflows.forecast.features import MAX_LAG

# The last `VALIDATED_SHARE` of the series is forecast, in `FOLDS` folds with up to `ORIGINS` origins in each.
VALIDATED_SHARE = 0.4
FOLDS = 3
ORIGINS = 32
# The first fold is fitted on at least this many steps past a season's first cycle.
MIN_ROWS = 4
# Forecasts are validated a season ahead, but within these bounds, and no further than a share of the series' length.
MIN_HORIZON = 18
MAX_HORIZON = 200
MAX_HORIZON_SHARE = 0.2
# The most rows that an RBF SVR is tuned on, and fitted on.
SEARCH_ROWS = 600
RBF_ROWS = 1500
# On a shorter series the work is mostly Python's, and threads would only queue for the GIL.
MIN_THREADED_STEPS = 1000
# The errors behind a weight are smoothed over the logarithm of the steps ahead, with this bandwidth.
BANDWIDTH = 1.0
# How strongly the weights favour the candidates with the least error.
WEIGHT_EXPONENT = 3.0
# A candidate that never has this share of the best one's weight is left out.
MIN_WEIGHT = 0.15
# A series with more than this share of zeros is not differenced.
SPARSE = 0.8


def _heaviest_first(weights: Array) -> Indices:
    return np.argsort(-weights.mean(axis=1), kind="stable")


def threads_for(steps: int, n_jobs: int | None) -> int:
    return thread_count(n_jobs) if steps > MIN_THREADED_STEPS else 1


@dataclass(frozen=True)
class Candidate:
    """A form, its errors by origin and step ahead (NaN where unknown), and what fits it on the whole series."""

    form: Specification
    errors: Array
    refit: Callable[[], Autoregression]


@dataclass(frozen=True)
class RollingValidation:
    """Each fold's model is fitted on the steps before one of `cuts`, and forecasts from origins up to the next."""

    observed: Observations
    seasons: tuple[float, ...]
    cuts: Indices
    horizon: int
    threads: int

    @staticmethod
    def of(observed: Observations, seasons: tuple[float, ...], n_jobs: int | None) -> "RollingValidation":
        known, count = np.flatnonzero(observed.known), len(observed.values)
        # A short series is checked on less, so that the first fold has seen a whole cycle of each season.
        one_cycle = min(int(known.searchsorted(max(seasons, default=0) + MIN_ROWS)), len(known) - FOLDS)
        first = max(int((1 - VALIDATED_SHARE) * len(known)), one_cycle)
        cuts = np.r_[known[np.linspace(first, len(known), FOLDS, endpoint=False).astype(np.intp)], count]
        horizon = min(
            max(MIN_HORIZON, round(max(seasons, default=0))), MAX_HORIZON, round(MAX_HORIZON_SHARE * count) + 1
        )
        return RollingValidation(
            observed, seasons, np.unique(cuts), min(horizon, count - cuts[0]), threads_for(count, n_jobs)
        )

    def run(self) -> tuple[list[Autoregression], Array, Array]:
        """The members fitted on the whole series, heaviest first; their weights; and the errors of their mean."""
        with quietly(ConvergenceWarning, ScalingWarning):  # A poor setting loses by its errors.
            candidates = run_all(self._linear, self._forms(), self.threads)
            ranked = [candidates[at].form for at in _heaviest_first(self._weights(candidates))]
            # Differences hide the level of a driver, which a curved response depends on.
            curved = [form for form in ranked if not form.differences][: self.observed.drivers.shape[1] > 0]
            candidates += map(self._rbf, dict.fromkeys([ranked[0], *curved]))
            weights = self._weights(candidates)
            kept = [at for at in _heaviest_first(weights) if weights[at].max() >= MIN_WEIGHT]
            members = run_all(lambda at: candidates[at].refit(), kept, self.threads)
        weights = weights[kept] / weights[kept].sum(axis=0)
        return members, weights, (weights[:, None] * [candidates[at].errors for at in kept]).sum(axis=0)

    @cached_property
    def _power(self) -> int:
        """The power of the errors that judge a model. Absolute ones favour a median, which for a slow seller is 0."""
        return 2 if self.observed.intermittent else 1

    def _forms(self) -> list[Specification]:
        whole = [season for season in self.seasons if season % 1 == 0] or self.seasons[:1]
        lags = [round(season) for season in whole if season <= MAX_LAG and season + MIN_ROWS <= self.cuts[0]]
        differences = [(), (1,), *((lag,) for lag in lags), *((1, lag) for lag in lags[-1:])]
        forms = [Specification(one, False, self.seasons) for one in differences]
        if self.seasons or self.observed.drivers.shape[1]:
            forms.append(Specification((), True, self.seasons, lagged=False))
        forms += [Specification((), True, self.seasons), Specification((1,), False, ())]
        # In a series that is nearly all zeros, differencing would take one sale for a new level.
        sparse = np.mean(self.observed.values == 0) > SPARSE
        return [form for form in dict.fromkeys(forms) if not (sparse and form.differences)]

    def _linear(self, form: Specification) -> Candidate:
        cost = tuning.linear_cost(whole := Autoregression.prepare(form, self.observed), self.cuts, self._power)

        def fit_ridge(training: TrainingSet) -> Autoregression:
            return replace(training.model, svm=Ridge.of(training.rows, training.targets, cost))

        def refit() -> Autoregression:
            return whole.fitted(tuning.linear_svr(whole, cost, self.threads))

        return Candidate(form, self._errors(form, fit_ridge), refit)

    def _rbf(self, form: Specification) -> Candidate:
        whole = Autoregression.prepare(form, self.observed)
        svm = tuning.rbf_svr(whole.for_rbf(SEARCH_ROWS), self.cuts, self.threads)

        def fit(training: TrainingSet) -> Autoregression:
            return training.for_rbf(RBF_ROWS).fitted(clone(svm))

        return Candidate(form, self._errors(form, fit), lambda: fit(whole))

    def _errors(self, form: Specification, fit: Callable[[TrainingSet], Autoregression]) -> Array:
        paths = [
            fit(Autoregression.prepare(form, self.observed.before(start))).paths(self.observed, origins, self.horizon)
            for start, origins in zip(self.cuts.tolist(), self._origins, strict=False)
        ]
        truth = np.append(np.where(self.observed.known, self.observed.values, np.nan), np.full(self.horizon, np.nan))
        return truth[np.concatenate(self._origins)[:, None] + np.arange(self.horizon)] - np.vstack(paths)

    @cached_property
    def _origins(self) -> list[Indices]:
        """For each fold. An origin follows a known value, as what fills a gap was taken from both its sides."""
        spaced = np.arange(ORIGINS) * 0.618034 % 1  # By the golden ratio, which no season divides.
        folds = [
            start + np.flatnonzero(np.append(True, self.observed.known[start : end - 1]))
            for start, end in pairwise(self.cuts.tolist())
        ]
        return [np.unique(fold[(spaced * len(fold)).astype(np.intp)]) for fold in folds]

    def _weights(self, candidates: list[Candidate]) -> Array:
        """By candidate and step ahead, with 1 for the best. They fall off faster on more evidence."""
        sizes = np.array([np.nansum(np.abs(one.errors) ** self._power, axis=0) for one in candidates])
        sizes = sizes ** (1 / self._power) + 1e-11
        ahead = np.arange(1, self.horizon + 1)
        # A step counts for more if it has more origins, and if it is near, since far forecasts overlap.
        information = np.count_nonzero(~np.isnan(candidates[0].errors), axis=0) / np.sqrt(ahead)
        nearby = np.exp(-((np.subtract.outer(np.log1p(ahead), np.log1p(ahead)) / BANDWIDTH) ** 2))
        losses = (sizes / np.median(sizes, axis=0) * information) @ nearby
        independent = min((self.cuts[-1] - self.cuts[0]) / self.horizon, FOLDS * ORIGINS)
        return (losses.min(axis=0) / losses) ** (WEIGHT_EXPONENT * np.sqrt(independent))
