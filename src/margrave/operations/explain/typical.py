"""Rows like those that an Auto model was trained on, drawn from the summaries that it keeps of each column."""

from math import sqrt

import numpy as np
from scipy import sparse

from margrave.arrays import Array
from margrave.models.drift_reference import LEVELS, OUTWARDS, Distributions
from margrave.workflows.auto.model import AutoModel
from margrave.workflows.tables.columns import Factor
from margrave.workflows.tables.cycles import date_features
from margrave.workflows.tables.schema import Readings, SparseSchema
from margrave.workflows.text.terms import Counts

# The number of rows in a default background. The time of an explanation grows in proportion.
TYPICAL_ROWS = 32


def typical_readings(model: AutoModel) -> Readings | None:
    """Each column is drawn by itself, evenly over its quantiles, and texts are empty. None if there is no summary."""
    schema, reference = model.schema_, getattr(model, "drift_reference_", None)
    if isinstance(schema, SparseSchema):
        return Readings(sparse.csr_array((1, len(schema.kept))), (), ())
    if reference is None or reference.columns is None:
        return None
    columns, random = reference.columns, np.random.default_rng(0)

    def ranks(count: int) -> Array:
        return random.permuted(np.tile((np.arange(TYPICAL_ROWS) + 0.5) / TYPICAL_ROWS, (count, 1)), axis=1)

    count, dates, scaling = len(schema.used["number"]), len(schema.used["date"]), model.encoding_.scaling
    gaps = ranks(count + dates) < columns.numbers.gaps[: count + dates, None]
    blocks = [np.where(gaps[:count], np.nan, _quantiles(columns.numbers, ranks(count))).T]
    for rank, gap in zip(ranks(dates), gaps[count:], strict=True):
        at = sum(block.shape[1] for block in blocks)
        spread = sqrt(12) / scaling.factors[at] if scaling.factors[at] else 0.0  # That of an even spread in time.
        blocks.append(
            date_features(np.where(gap, np.nan, scaling.fills[at] + scaling.centres[at] + spread * (rank - 0.5)))
        )
    categories = tuple(
        Factor(list(levels), (counts.cumsum() / counts.sum()).searchsorted(rank))
        for levels, counts, rank in zip(columns.levels, columns.counts, ranks(len(columns.levels)), strict=True)
    )
    return Readings(np.hstack(blocks), categories, (Counts.of([""] * TYPICAL_ROWS),) * len(schema.used["text"]))


def _quantiles(numbers: Distributions, ranks: Array) -> Array:
    """The values at these ranks in the first columns. A summary's edges are its quantiles, rounded to a step."""
    steps, commons = numbers.steps[: len(ranks), None], numbers.commons[: len(ranks), None]
    quantiles = numbers.edges[: len(ranks)] - steps * (OUTWARDS - 0.5)
    values = np.reshape([np.interp(rank, LEVELS, own) for rank, own in zip(ranks, quantiles, strict=True)], ranks.shape)
    return np.where(np.abs(values - commons) <= steps, commons, values)
