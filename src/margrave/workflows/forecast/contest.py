"""Tunes an SVR for each way of steadying a series, and weighs them by their forecasts from rolling origins."""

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
from margrave.workflows.forecast.features import LONGEST_LAG
from margrave.workflows.forecast.member import Form, Lesson, Member, Past

# The later share of the series is forecast, in so many folds with so many origins in each.
CHECKED, FOLDS, ORIGINS = 0.4, 3, 32
# The first fold is fitted on at least so many steps past a season's first turn.
FEWEST_ROWS = 4
# Forecasts are checked a season ahead, but within these bounds, and no further than this share of the series.
NEAREST, FARTHEST, FARTHEST_SHARE = 18, 200, 0.2
# The most rows that an RBF SVR is searched on, and fitted on.
SEARCH_ROWS, RBF_ROWS = 600, 1500
# On a shorter series the work is mostly Python's, and threads would only queue for the GIL.
THREADED = 1000
# A weight follows the errors of steps within about this much in the logarithm, and this sets how closely.
BLUR, SHARPNESS = 1.0, 3.0
# A member that never has this share of the best one's weight is left out.
SLIGHT = 0.15


def _heaviest_first(weights: Array) -> Indices:
    return np.argsort(-weights.mean(axis=1), kind="stable")


def threads_for(steps: int, n_jobs: int | None) -> int:
    return thread_count(n_jobs) if steps > THREADED else 1


@dataclass(frozen=True)
class Entry:
    """A form, its errors by origin and step ahead, with NaN where none is known, and the way to its final member."""

    form: Form
    errors: Array
    finish: Callable[[], Member]


@dataclass(frozen=True)
class Contest:
    """Each fold's model is fitted on the steps before one of `cuts`, and forecasts from origins up to the next."""

    past: Past
    seasons: tuple[float, ...]
    cuts: Indices
    horizon: int
    threads: int

    @staticmethod
    def of(past: Past, seasons: tuple[float, ...], n_jobs: int | None) -> "Contest":
        known, count = np.flatnonzero(past.known), len(past.values)
        # A short series is checked on less, so that the first fold has seen a whole turn of each season.
        seasoned = min(int(known.searchsorted(max(seasons, default=0) + FEWEST_ROWS)), len(known) - FOLDS)
        first = max(int((1 - CHECKED) * len(known)), seasoned)
        cuts = np.r_[known[np.linspace(first, len(known), FOLDS, endpoint=False).astype(np.intp)], count]
        horizon = min(max(NEAREST, round(max(seasons, default=0))), FARTHEST, round(FARTHEST_SHARE * count) + 1)
        return Contest(past, seasons, np.unique(cuts), min(horizon, count - cuts[0]), threads_for(count, n_jobs))

    def run(self) -> tuple[list[Member], Array, Array]:
        """The members fitted on the whole series, heaviest first; their weights; and the errors of their mean."""
        with quietly(ConvergenceWarning, ScalingWarning):  # A poor cell loses by its errors.
            entries = run_all(self._linear, self._forms(), self.threads)
            ranked = [entries[at].form for at in _heaviest_first(self._weights(entries))]
            # Differences hide the level of a driver, which a curved response depends on.
            curved = [form for form in ranked if not form.differences][: self.past.drivers.shape[1] > 0]
            entries += map(self._rbf, dict.fromkeys([ranked[0], *curved]))
            weights = self._weights(entries)
            kept = [at for at in _heaviest_first(weights) if weights[at].max() >= SLIGHT]
            members = run_all(lambda at: entries[at].finish(), kept, self.threads)
        weights = weights[kept] / weights[kept].sum(axis=0)
        return members, weights, (weights[:, None] * [entries[at].errors for at in kept]).sum(axis=0)

    def _forms(self) -> list[Form]:
        whole = [season for season in self.seasons if season % 1 == 0] or self.seasons[:1]
        lags = [round(season) for season in whole if season <= LONGEST_LAG and season + FEWEST_ROWS <= self.cuts[0]]
        differences = [(), (1,), *((lag,) for lag in lags), *((1, lag) for lag in lags[-1:])]
        forms = [Form(one, False, self.seasons) for one in differences]
        if self.seasons or self.past.drivers.shape[1]:
            forms.append(Form((), True, self.seasons, lagged=False))
        return list(dict.fromkeys([*forms, Form((), True, self.seasons), Form((1,), False, ())]))

    def _linear(self, form: Form) -> Entry:
        cost = tuning.linear_cost(whole := Member.prepare(form, self.past), self.cuts)

        def draft(lesson: Lesson) -> Member:
            return replace(lesson.member, svm=tuning.Tubeless.of(lesson.rows, lesson.targets, cost))

        def finish() -> Member:
            return whole.taught(tuning.linear_svr(whole, cost, self.threads))

        return Entry(form, self._errors(form, draft), finish)

    def _rbf(self, form: Form) -> Entry:
        whole = Member.prepare(form, self.past)
        svm = tuning.rbf_svr(whole.curved(SEARCH_ROWS), self.cuts, self.threads)

        def fit(lesson: Lesson) -> Member:
            return lesson.curved(RBF_ROWS).taught(clone(svm))

        return Entry(form, self._errors(form, fit), lambda: fit(whole))

    def _errors(self, form: Form, fit: Callable[[Lesson], Member]) -> Array:
        paths = [
            fit(Member.prepare(form, self.past.before(start))).paths(self.past, origins, self.horizon)
            for start, origins in zip(self.cuts.tolist(), self._origins, strict=False)
        ]
        truth = np.append(np.where(self.past.known, self.past.values, np.nan), np.full(self.horizon, np.nan))
        return truth[np.concatenate(self._origins)[:, None] + np.arange(self.horizon)] - np.vstack(paths)

    @cached_property
    def _origins(self) -> list[Indices]:
        """For each fold. An origin follows a known value, as what fills a gap was taken from both its sides."""
        spaced = np.arange(ORIGINS) * 0.618034 % 1  # By the golden ratio, which no season divides.
        folds = [
            start + np.flatnonzero(np.append(True, self.past.known[start : end - 1]))
            for start, end in pairwise(self.cuts.tolist())
        ]
        return [np.unique(fold[(spaced * len(fold)).astype(np.intp)]) for fold in folds]

    def _weights(self, entries: list[Entry]) -> Array:
        """By entry and step ahead, with 1 for the best. The more separate forecasts, the faster they fall off."""
        sizes = np.array([np.nansum(np.abs(entry.errors), axis=0) for entry in entries]) + 1e-11
        ahead = np.arange(1, self.horizon + 1)
        # A step says more if it was checked from more origins, and if it is near, since far forecasts overlap.
        say = np.count_nonzero(~np.isnan(entries[0].errors), axis=0) / np.sqrt(ahead)
        nearby = np.exp(-((np.subtract.outer(np.log1p(ahead), np.log1p(ahead)) / BLUR) ** 2))
        losses = (sizes / np.median(sizes, axis=0) * say) @ nearby
        separate = min((self.cuts[-1] - self.cuts[0]) / self.horizon, FOLDS * ORIGINS)
        return (losses.min(axis=0) / losses) ** (SHARPNESS * np.sqrt(separate))
