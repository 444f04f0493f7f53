"""Tunes an SVR for each way of steadying a series, and weighs them by their forecasts from rolling origins."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.kernel_checks import ScalingWarning
from margrave.estimators.linear.regressor import LinearSVR
from margrave.estimators.regressors import SVR
from margrave.runtime.quiet import quietly
from margrave.tuning.search import SVMSearchCV
from margrave.workflows.forecast.features import LONGEST_LAG
from margrave.workflows.forecast.member import Form, Member, Past

# The later share of the series is forecast, in so many folds with so many origins in each.
CHECKED, FOLDS, ORIGINS = 0.4, 3, 32
# Forecasts are checked a season ahead, but within these bounds, and no further than this share of the series.
NEAREST, FARTHEST, FARTHEST_SHARE = 18, 200, 0.2
# The most rows that a linear SVR is fitted on, and that an RBF one is searched and fitted on.
LINEAR_ROWS, SEARCH_ROWS, RBF_ROWS = 8000, 1000, 2500
# The values to try. ε is in units of the noise.
LINEAR_COSTS = [1e-4, 1e-3, 4e-3, 0.015, 0.06, 0.3, 3.0, 100.0]
COSTS, GAMMAS, TUBES = [0.3, 3.0, 30.0], [0.03, 0.15, 0.75], [0.1, 0.5]
LOSS = "squared_epsilon_insensitive"
# A weight follows the errors of steps within about this much in the logarithm, and this sets how closely.
BLUR, SHARPNESS = 1.0, 3.0
# A member that never has this share of the best one's weight is left out.
SLIGHT = 0.15


@dataclass(frozen=True)
class Entry:
    """A form, an unfitted SVM tuned for it, and its errors by origin and step ahead, NaN where none is known."""

    form: Form
    svm: Any
    errors: Array


@dataclass(frozen=True)
class Contest:
    """Each fold's model is fitted on the steps before one of `cuts`, and forecasts from origins up to the next."""

    past: Past
    seasons: tuple[float, ...]
    cuts: Indices
    horizon: int
    n_jobs: int | None

    @staticmethod
    def of(past: Past, seasons: tuple[float, ...], n_jobs: int | None) -> "Contest":
        known, count = np.flatnonzero(past.known), len(past.values)
        # A short series is checked on less, so that the first fold has seen a whole turn of each season.
        first = max(
            int((1 - CHECKED) * len(known)), min(int(known.searchsorted(max(seasons, default=0) + 4)), len(known) - 3)
        )
        cuts = np.r_[known[np.linspace(first, len(known), FOLDS, endpoint=False).astype(np.intp)], count]
        horizon = min(max(NEAREST, round(max(seasons, default=0))), FARTHEST, round(FARTHEST_SHARE * count) + 1)
        return Contest(past, seasons, np.unique(cuts), min(horizon, count - cuts[0]), n_jobs)

    def run(self) -> tuple[list[Member], Array, Array]:
        """The members fitted on the whole series, heaviest first; their weights; and the errors of their mean."""
        with quietly(ConvergenceWarning, ScalingWarning):  # A poor cell loses by its errors.
            entries = [self._entry(form, rbf=False) for form in self._forms()]
            ranked = [entries[at].form for at in np.argsort(-self._weights(entries).mean(axis=1), kind="stable")]
            # Differences hide the level of a driver, which a curved response depends on.
            curved = [form for form in ranked if not form.differences][: self.past.drivers.shape[1] > 0]
            entries += [self._entry(form, rbf=True) for form in dict.fromkeys([ranked[0], *curved])]
            weights = self._weights(entries)
            kept = [at for at in np.argsort(-weights.mean(axis=1), kind="stable") if weights[at].max() >= SLIGHT]
            members = [fitted(entries[at].form, entries[at].svm, self.past) for at in kept]
        weights = weights[kept] / weights[kept].sum(axis=0)
        return members, weights, (weights[:, None] * [entries[at].errors for at in kept]).sum(axis=0)

    def _forms(self) -> list[Form]:
        whole = [season for season in self.seasons if season % 1 == 0] or self.seasons[:1]
        lags = [round(season) for season in whole if season <= LONGEST_LAG and season + 4 <= self.cuts[0]]
        differences = [(), (1,), *((lag,) for lag in lags), *((1, lag) for lag in lags[-1:])]
        forms = [Form(one, False, self.seasons) for one in differences]
        if self.seasons or self.past.drivers.shape[1]:
            forms.append(Form((), True, self.seasons, lagged=False))
        return list(dict.fromkeys([*forms, Form((), True, self.seasons), Form((1,), False, ())]))

    def _entry(self, form: Form, rbf: bool) -> Entry:
        svm, errors = self._tuned(form, rbf), []
        truth = np.r_[np.where(self.past.known, self.past.values, np.nan), np.full(self.horizon, np.nan)]
        for start, end in pairwise(self.cuts.tolist()):
            # An origin follows a known value, as what fills a gap was taken from both its sides.
            origins = start + np.flatnonzero(np.r_[True, self.past.known[start : end - 1]])
            origins = np.unique(origins[(np.arange(ORIGINS) * 0.618034 % 1 * len(origins)).astype(np.intp)])
            paths = fitted(form, svm, self.past.before(start)).paths(self.past, origins, self.horizon)
            errors.append(truth[origins[:, None] + np.arange(self.horizon)] - paths)
        return Entry(form, svm, np.vstack(errors))

    def _tuned(self, form: Form, rbf: bool) -> Any:
        """The SVR that best predicts one step ahead, over the folds."""
        _, rows, targets, steps = Member.prepare(form, self.past, SEARCH_ROWS if rbf else LINEAR_ROWS, rbf)
        noise, cuts = _noise(rows, targets), steps.searchsorted(self.cuts).tolist()
        svm: Any = LinearSVR(C=0.015, epsilon=TUBES[0] * noise, loss=LOSS, fit_intercept=False, n_jobs=self.n_jobs)
        grid = {"C": LINEAR_COSTS}
        if rbf:
            svm = SVR(epsilon=TUBES[0] * noise, n_jobs=self.n_jobs)
            grid = {
                "C": COSTS,
                "gamma": GAMMAS,
                "epsilon": [one * noise for one in TUBES],
            }
        if not (
            splits := [(np.arange(start), np.arange(start, end)) for start, end in pairwise(cuts) if 1 < start < end]
        ):
            return svm
        # A named score lets RBF cells share kernel values, but its checks take as long as a small linear fit.
        scoring = "neg_mean_absolute_error" if rbf else _closeness
        search = SVMSearchCV(svm, grid, cv=splits, scoring=scoring, refit=False, n_jobs=self.n_jobs)
        return svm.set_params(**search.fit(rows, targets).best_params_)

    def _weights(self, entries: list[Entry]) -> Array:
        """By entry and step ahead, with 1 for the best. The more separate forecasts, the faster they fall off."""
        sizes = np.array([np.nansum(np.abs(entry.errors), axis=0) for entry in entries]) + 1e-11
        ahead = np.arange(1, self.horizon + 1)
        stress = np.count_nonzero(~np.isnan(entries[0].errors), axis=0) / np.sqrt(ahead)
        nearby = np.exp(-((np.subtract.outer(np.log1p(ahead), np.log1p(ahead)) / BLUR) ** 2))
        losses = (sizes / np.median(sizes, axis=0) * stress) @ nearby
        separate = min((self.cuts[-1] - self.cuts[0]) / self.horizon, FOLDS * ORIGINS)
        return (losses.min(axis=0) / losses) ** (SHARPNESS * np.sqrt(separate))


def fitted(form: Form, svm: Any, past: Past) -> Member:
    rbf = isinstance(svm, SVR)
    member, rows, targets, _ = Member.prepare(form, past, RBF_ROWS if rbf else LINEAR_ROWS, rbf)
    return replace(member, svm=clone(svm).fit(rows, targets))


def _closeness(svm: Any, rows: Array, targets: Vector) -> float:
    return -float(np.abs(svm.predict(rows) - targets).mean())


def _noise(rows: Array, targets: Vector) -> float:
    """The standard deviation of what a ridge regression leaves, allowing for what it fits by chance."""
    gram = rows.T @ rows
    inverse = np.linalg.inv(gram + np.eye(len(gram)))
    residuals = targets - targets.mean() - rows @ (inverse @ (rows.T @ targets))
    return float(np.sqrt(residuals @ residuals / max(len(rows) - 1 - np.sum(inverse * gram), 1)))
