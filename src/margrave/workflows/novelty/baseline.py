"""What is taken off a time series before it is judged: its season, and the slow drift of its sensors."""

from dataclasses import dataclass, replace

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.features import baselines
from margrave.compiled.features.baselines import (
    GAIN,
    GATE,
    HIGH,
    LEAK,
    LOW,
    NEAR_LEAK,
    PATIENCE,
    RATE,
    SPAN,
    follow_drift,
)
from margrave.workflows.novelty.folds import autocorrelated
from margrave.workflows.novelty.seasons import SeasonalProfile

# The share of its distance from the values by which a steady sensor's level moves at each row, and a wandering one's.
STEADY_RATE = 0.01
WANDERING_RATE = 0.2
# A sensor wanders by its autocorrelation at `SPAN` rows to this power, so that only very smooth ones do.
WANDERING_POWER = 4
# Up to this many rows may show only part of a wandering sensor's range. The allowance for that fades beyond.
SHORT_TRAINING = 400
# A change is abrupt if it takes the values this many times further from the level than is usual in training.
ABRUPT = 3.0
# An abrupt change becomes the new normal once it has lasted as long as training did, and at least this many rows.
MIN_PATIENCE = 1000
# Without a window, which asks for small shifts to be caught, a small abrupt step is followed at this share of the rate.
SMALL_STEP_RATE = 0.2
# Without a window, this multiple of its recent mean is added to each value, so that a small shift that lasts shows.
MEMORY_GAIN = 2.0
# With fewer rows than this, too little is known of how that mean varies.
MIN_MEMORY_ROWS = 100
# A sensor's autocorrelation is taken to be at most this, so that none is ignored.
MAX_PERSISTENCE = 0.99
# How strongly a sensor's weight falls with its autocorrelation.
PERSISTENCE_PENALTY = 2.0


@dataclass(frozen=True)
class Baseline:
    """The number columns at `positions` are standardised by `centres` and `scales`, and their drift is followed."""

    profile: SeasonalProfile | None
    positions: Indices
    centres: Vector
    scales: Vector
    # For each of those columns, the settings of `follow_drift`.
    settings: Array

    @staticmethod
    def learn(numbers: Array, seconds: Vector, windowed: bool) -> tuple["Baseline", Array, Vector]:
        """The baseline; `numbers` as it would adjust them had it not seen their days; and a weight for each column.

        A sensor that wanders has shown only part of its normal range, and so a change in it has less weight.
        """
        profile, held_out = SeasonalProfile.learn(numbers, seconds)
        series = held_out[_in_order_of_time(seconds)]
        positions = np.flatnonzero([_has_many_values(column) for column in series.T])
        series = series[:, positions]
        low, centres, high = np.nanquantile(series, [0.02, 0.5, 0.98], axis=0).reshape(3, -1)
        scales = np.where(high > low, np.nanstd(series.clip(low, high), axis=0), np.nanstd(series, axis=0))
        standard = np.nan_to_num((series - centres) / scales).clip(-baselines.CLIP, baselines.CLIP)
        lag, fading = min(SPAN, len(series) // 2), min(SHORT_TRAINING / len(series), 1.0)
        changes = np.mean((standard[lag:] - standard[:-lag]) ** 2, axis=0) / np.maximum(standard.var(axis=0), 1e-12)
        persistence = np.clip(1 - changes / 2, 0.0, MAX_PERSISTENCE)
        settings = np.zeros((len(positions), baselines.SETTINGS))
        settings[:, LEAK] = persistence**WANDERING_POWER * fading
        settings[:, RATE] = np.maximum(STEADY_RATE, WANDERING_RATE * settings[:, LEAK])
        settings[:, NEAR_LEAK] = np.maximum(settings[:, LEAK], 0.0 if windowed else SMALL_STEP_RATE)
        settings[:, PATIENCE] = max(MIN_PATIENCE, len(series))
        # A first run, with nothing held back, shows how far the level and the values' distance from it usually go.
        settings[:, [GATE, LOW, HIGH]] = baselines.CLIP, -np.inf, np.inf
        follow_drift(np.ascontiguousarray(standard), settings, states := np.zeros((len(positions), baselines.STATES)))
        settings[:, [LOW, HIGH]] = states[:, [baselines.LOWEST, baselines.HIGHEST]]
        settings[:, GATE] = ABRUPT * np.sqrt(states[:, baselines.SQUARES] / len(series))
        settings[:, GAIN] = MEMORY_GAIN * (not windowed and len(series) >= MIN_MEMORY_ROWS and autocorrelated(series))
        weights = np.ones(numbers.shape[1])
        weights[positions] = 1 / np.sqrt(1 + PERSISTENCE_PENALTY * persistence**2 / (1 - persistence) * fading)
        baseline = Baseline(profile, positions, centres, scales, settings)
        return baseline, replace(baseline, profile=None).adjust(held_out, seconds, baseline.start()), weights

    def start(self) -> Array:
        """The state before any row."""
        return np.zeros((len(self.positions), baselines.STATES))

    def adjust(self, numbers: Array, seconds: Vector, state: Array) -> Array:
        """`numbers` without their season and drift. `state` is advanced through them, in order of time."""
        adjusted = numbers.copy() if self.profile is None else self.profile.adjust(numbers, seconds)
        cells = np.ix_(_in_order_of_time(seconds), self.positions)
        standard = np.ascontiguousarray((adjusted[cells] - self.centres) / self.scales)
        follow_drift(standard, self.settings, state)
        adjusted[cells] = self.centres + self.scales * standard
        return adjusted

    def drift(self, state: Array) -> Vector:
        """How much drift is being taken off each of the columns at `positions`, in its own units."""
        return self.scales * state[:, baselines.SHIFT]


def _in_order_of_time(seconds: Vector) -> Indices:
    return np.arange(len(seconds)) if np.isnan(seconds).any() else seconds.argsort(kind="stable")


def _has_many_values(column: Vector) -> bool:
    """A constant or a flag has no level to follow."""
    values = column[~np.isnan(column)]
    return bool(len(values) and np.ptp(values) > 1e-9 * np.abs(values).max()) and len(np.unique(values[:10_000])) > 2
