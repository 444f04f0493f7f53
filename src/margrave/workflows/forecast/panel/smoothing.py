"""Each series' own model: a regression on its drivers and long seasons, and exponential smoothing of what is left."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.features.smoothing import MIN_DIVISOR, fill_seasonal_indices, smooth
from margrave.workflows.forecast.features import fourier_terms
from margrave.workflows.forecast.intervals import FLAT_ERROR
from margrave.workflows.forecast.preprocessing import ROUNDING
from margrave.workflows.forecast.seasons import MIN_CYCLES

# The smoothing rates of the level and of the season that are tried.
ALPHAS = (0.005, 0.02, 0.05, 0.1, 0.2, 0.35, 0.55, 0.8, 1.0)
GAMMAS = (0.0, 0.12, 0.3)
# The kinds of trend, each as its smoothing rate β, its damping φ and its starting share of the overall slope. They are
# no trend, the Theta method's half drift, a whole drift, a damped trend and a nearly linear one.
TRENDS = ((0.0, 1.0, 0.0), (0.0, 1.0, 0.5), (0.0, 1.0, 1.0), (0.2, 0.85, 0.0), (0.08, 0.98, 1.0))
# A member is a kind of trend with a multiplicative season, or with an additive one.
MEMBERS = 2 * len(TRENDS)
# The longest season that is smoothed place by place. A longer one has Fourier terms.
MAX_PERIOD = 1500
# A second season, such as the week in hourly data, is smoothed once the series has this many cycles of it.
SECOND_SEASON_CYCLES = 4
# The smoothing rates that are tried for the level that the regression allows for.
REGRESSION_ALPHAS = (0.01, 0.15, 1.0)


@dataclass(frozen=True)
class Smoothers:
    """Fitted models, one along the first axis of each array. All but `sizes` are in units of the series' size."""

    sizes: Vector
    # For each member: its weight, its last level and slope, and its seasonal indices from the next step on.
    weights: Array
    levels: Array
    slopes: Array
    indices: Array
    # The last cycle, from the next step's place on, which seasonal naive repeats.
    last_cycles: Array
    # The standard deviation of the next step's error, and the smoothing rate of the level.
    sigmas: Vector
    alphas: Vector
    # The regression's coefficients, and its columns' means.
    coefficients: Array
    means: Array

    @staticmethod
    def stack(parts: Sequence["Smoothers"]) -> "Smoothers":
        return Smoothers(*(np.concatenate([getattr(part, one.name) for part in parts]) for one in fields(Smoothers)))

    def __getitem__(self, rows: Indices) -> "Smoothers":
        return Smoothers(*(getattr(self, one.name)[rows] for one in fields(self)))

    def paths(self, regressors: Array) -> Array:
        """Forecasts by series, member and step ahead, given the regressors. Seasonal naive's follow the members'."""
        ahead, half = np.arange(regressors.shape[1]), len(TRENDS)
        damped = np.cumsum(np.tile([phi for _, phi, _ in TRENDS], 2)[:, None] ** (ahead + 1), axis=1)
        paths, indices = self.levels[..., None] + self.slopes[..., None] * damped, self._indices(ahead)
        paths[:, :half] *= indices[:, :half]
        paths[:, half:] += indices[:, half:]
        paths = np.concatenate([paths, self.last_cycles[:, None, ahead % self.last_cycles.shape[1]]], axis=1)
        return paths + np.einsum("shr,sr->sh", regressors - self.means[:, None], self.coefficients)[:, None]

    def mean(self, paths: Array) -> Array:
        return np.einsum("sm,smh->sh", self.weights, paths[:, :MEMBERS])

    def deviations(self, horizon: int) -> Array:
        """The errors' standard deviations by series and step ahead, if the level is a random walk."""
        ahead, half = np.arange(horizon), len(TRENDS)
        swings = np.einsum("sm,smh->sh", self.weights[:, :half], self._indices(ahead)[:, :half] - 1)
        variances = (1 + ahead * self.alphas[:, None] ** 2) * np.maximum(1 + swings, MIN_DIVISOR)
        return self.sigmas[:, None] * np.sqrt(variances)

    def _indices(self, ahead: Indices) -> Array:
        return self.indices[..., ahead % self.indices.shape[2]]


@dataclass(frozen=True)
class Seasonality:
    """How a group's `seasons` are modelled: by smoothing at one of `periods`, and the rest by Fourier terms."""

    seasons: tuple[float, ...]

    @property
    def periods(self) -> list[int]:
        """Each divides the next. The first is 1, for no season."""
        periods = [1]
        for season in self.seasons:
            if season <= MAX_PERIOD and (len(periods) == 1 or season % periods[-1] == 0):
                periods.append(round(season))
        return periods

    def period(self, count: int) -> int:
        """The period that is smoothed in a series of `count` steps."""
        needs = (0, MIN_CYCLES, *[SECOND_SEASON_CYCLES] * len(self.seasons))
        return max(period for period, cycles in zip(self.periods, needs, strict=False) if cycles * period < count)

    def fourier_terms(self, steps: Indices, count: int | None = None) -> Array:
        """The terms of each season but a first that is whole. Those that `count` steps do not need or show are zero."""
        blocks = [np.empty((*steps.shape, 0))]
        for at, season in enumerate(self.seasons):
            if at or season not in self.periods:
                terms = fourier_terms(steps, (season,))
                unused = count is not None and (MIN_CYCLES * season > count or self.period(count) % season == 0)
                blocks.append(0 * terms if unused else terms)
        return np.concatenate(blocks, axis=-1)


def fit_smoother(values: Vector, regressors: Array, seasonality: Seasonality) -> Smoothers:
    """The model of one series with no gaps. Every setting is run, and the results are averaged by their likelihood."""
    count, size = len(values), float(np.abs(values).mean()) or 1.0
    period, values, means = seasonality.period(count), values / size, regressors.mean(axis=0)
    positive, coefficients = values.min() >= 0, np.zeros(len(means))
    if len(means) and len(varying := np.flatnonzero(np.ptp(regressors, axis=0) > 0)):
        centred = regressors[:, varying] - means[varying]
        coefficients[varying] = _regression(values, centred, period)
        values = values - centred @ coefficients[varying]
    settings = _settings(period > 1)
    states = np.empty((2, 4 + period, settings.shape[1]))
    for multiplicative, own in zip((True, False), states, strict=True):
        indices = np.full(period, float(multiplicative))
        if period > 1:
            fill_seasonal_indices(values, multiplicative, indices)
        smooth(values, indices, multiplicative, settings, own)
    # By state, member and setting. A run that overflowed, or a ratio of negative values, has no weight.
    states = states.swapaxes(0, 1).reshape(4 + period, MEMBERS, -1)
    failed = ~(states[0] < 1e100)
    failed[: len(TRENDS)] |= not positive and period > 1
    states[:, failed] = 0.0
    losses = np.where(failed, 1e100, states[0]) + ROUNDING**2
    within = (losses.min(axis=1, keepdims=True) / losses) ** (count / 2)
    within /= within.sum(axis=1, keepdims=True)
    states, losses = np.einsum("kms,ms->km", states, within), np.einsum("ms,ms->m", losses, within)
    weights = (losses.min() / losses) ** (count / 2)
    weights /= weights.sum()
    sigma, alpha = np.sqrt(weights @ states[1]), weights @ within @ settings[0, : within.shape[1]]
    indices = states[4 + (count + np.arange(seasonality.periods[-1])) % period].T
    cycle = np.resize(values[-period:], seasonality.periods[-1])
    parts = size, weights, states[2], states[3], indices, cycle, sigma if sigma > 1e-9 else FLAT_ERROR, alpha
    return Smoothers(*(np.asarray(part)[None] for part in (*parts, coefficients, means)))


@cache
def _settings(seasonal: bool) -> Array:
    """The rows α, β, γ, φ and drift, with the runs of each trend together. A fast level leaves less to the season."""
    runs = [
        (alpha, beta, gamma * (1 - 0.8 * alpha), phi, drift)
        for beta, phi, drift in TRENDS
        for alpha in ALPHAS
        for gamma in (GAMMAS if seasonal else GAMMAS[:1])
    ]
    return np.array(runs).T.copy()


def _regression(values: Vector, regressors: Array, period: int) -> Vector:
    """Generalised least squares beside a wandering level and a fixed season, with an adaptive ridge penalty.

    Each column is replaced by its one-step errors under simple smoothing, at the rate that leaves the least residual.
    The penalty then shrinks each coefficient by as much as it is uncertain, and those that noise explains to nothing.
    """
    from scipy.signal import lfilter  # Slow to import, and most forecasts do without it.

    count, columns = len(values), np.vstack([regressors.T, values])
    places = np.arange(count) % period
    fits = []
    for alpha in REGRESSION_ALPHAS:
        start = columns[:, : round(1 / alpha)].mean(axis=1, keepdims=True)
        errors = lfilter([1.0, -1.0], [1.0, alpha - 1], columns - start)
        totals = np.pad(errors, ((0, 0), (0, -count % period))).reshape(len(errors), -1, period).sum(axis=1)
        errors -= (totals / np.bincount(places))[:, places]
        products = errors @ errors.T
        gram, moments = products[:-1, :-1], products[-1, :-1]
        penalties = 1e-6 * np.diag(gram) + 1e-9
        coefficients = np.linalg.solve(gram + np.diag(penalties), moments)
        fits.append((max(products[-1, -1] - coefficients @ moments, 0.0), gram, moments, coefficients))
    residual, gram, moments, coefficients = min(fits, key=lambda fit: fit[0])
    if (freedom := count - period - len(gram) - 1) < 2:
        return np.zeros(len(gram))
    for _ in range(3):
        penalties = residual / freedom / (coefficients**2 + 1e-30) + 1e-9
        coefficients = np.linalg.solve(gram + np.diag(penalties), moments)
    return coefficients
