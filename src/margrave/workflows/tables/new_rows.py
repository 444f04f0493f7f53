"""The cells of new rows that only the training range can explain: codes for gaps, and percentages of fractions."""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy import sparse

from margrave.workflows.tables.gap_codes import UNSEEN_CODES
from margrave.workflows.tables.scaling import Scaling
from margrave.workflows.tables.schema import NEW_PERCENT, Readings, ReadProblems, Schema

# A column may have held fractions, as a workbook stores percentages, if no training value was larger than this.
MAX_FRACTION = 5.0


def reconciled(
    schema: Schema, scaling: Scaling, readings: Readings, problems: ReadProblems
) -> tuple[Readings, ReadProblems]:
    """Takes 12% as 0.12 in a column that held fractions, and a far-off code such as −9999 as an unreadable cell."""
    if sparse.issparse(readings.numbers) or not (fields := schema.used["number"]):
        return readings, problems
    below, above = (bounds[: len(fields)] for bounds in scaling.code_bounds)
    block = readings.numbers[:, : len(fields)]
    far = (block < below) | (block > above)
    if not far.any() and not problems.new_percentages:
        return readings, problems
    numbers, unreadable, notes = readings.numbers.copy(), dict(problems.unreadable), list(problems.ambiguities)
    for at in np.flatnonzero(far.any(axis=0)).tolist():
        unseen = np.setdiff1d(UNSEEN_CODES, fields[at].real_codes)
        if len(rows := np.flatnonzero(far[:, at] & np.isin(numbers[:, at], unseen))):
            codes = Counter(f"{code:.10g}" for code in numbers[rows, at].tolist())
            unreadable[fields[at].name] = unreadable.get(fields[at].name, Counter()) + codes
            numbers[rows, at] = np.nan
    for at, signed in problems.new_percentages.items():
        largest = max(abs(bounds[at]) for bounds in scaling.training_range)
        if largest <= MAX_FRACTION and np.mean(abs(numbers[signed, at]) > largest) > 0.5:
            numbers[signed, at] /= 100
            notes.remove(NEW_PERCENT.format(fields[at].name))
    return replace(readings, numbers=numbers), ReadProblems(unreadable, notes)
