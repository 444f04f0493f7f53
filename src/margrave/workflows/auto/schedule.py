"""Which rows an Auto model searches and fits on, given their number and the time that there is."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from time import perf_counter

import numpy as np

from margrave.arrays import Indices
from margrave.runtime.messages import parameter
from margrave.workflows.auto import summary
from margrave.workflows.auto.choice import Choice
from margrave.workflows.auto.selection import Selection
from margrave.workflows.auto.validation import Validation
from margrave.workflows.splits import stratified_sample

# Under a time limit, samples grow by the factor `GROWTH` from about `FIRST_ROWS`.
GROWTH = 4
FIRST_ROWS = 300
# The shares of a time limit by which the search ends, and then any second round between the kernels.
SEARCH_SHARE = 0.5
CHOICE_SHARE = 0.7
# A linear model's win on a sample of fewer rows than this says little about the whole table.
TELLING_ROWS = 2000


@dataclass(frozen=True)
class Schedule:
    """Samples keep the shares of `strata`. `end` is when the whole fit must be done, by `perf_counter`."""

    validation: Validation
    strata: Indices
    seed: int
    end: float

    def sample(self, size: int) -> Indices:
        return stratified_sample(self.strata, size, self.seed)

    def samples(self, most: int, end: float) -> Iterator[Indices]:
        """The `most` rows; under a time limit, ever larger samples for as long as the next may be done by `end`."""
        sizes = [most]
        while end < inf and sizes[-1] > 2 * FIRST_ROWS:
            sizes.append(max(sizes[-1] // GROWTH, FIRST_ROWS))
        for size in reversed(sizes):
            start = perf_counter()
            yield self.sample(size)
            if 2 * perf_counter() - start > end:
                return

    def choose(self, selection: Selection, most: int) -> tuple[list[Choice], Indices, list[str]]:
        """The kernels' best settings on the `most` rows, winner first; the rows that they were judged on; any notes."""
        choices, searched, finished = list[Choice](), np.empty(0, np.intp), False
        start = perf_counter()
        search_end, end = (start + share * (self.end - start) for share in (SEARCH_SHARE, CHOICE_SHARE))
        for rows in self.samples(most, search_end):
            if not (splits := self.validation.within(rows, self.strata)):
                continue
            found, whole = selection.run(rows, splits, search_end)
            # A search that was cut short beats one on fewer rows only if it has already scored higher.
            if found and (whole or not choices or found[0].score > choices[0].score):
                choices, searched, finished = found, rows, whole and len(rows) >= most
        contested = len(choices) > 1 or (len(selection.kernels) > 1 and not finished)
        if choices and choices[0].kernel == "linear" and contested and len(searched) < len(self.strata):
            choices, searched = self._second_round(selection, choices, searched, end)
        if not self.validation.splits or (not choices and end == inf):
            return choices, searched, [summary.TOO_FEW_ROWS]
        if not finished:
            return choices, searched, [f"{summary.OUT_OF_TIME} Raise {parameter('time_limit')}."]
        notes = [f"{summary.ON_EDGE.format(name)} Pass a {parameter(name)} beyond it." for name in choices[0].on_edge]
        return choices, searched, notes

    def _second_round(
        self, selection: Selection, choices: list[Choice], searched: Indices, end: float
    ) -> tuple[list[Choice], Indices]:
        """Score the kernels again on more rows. A sample favours the linear one, as the other gains more from them."""
        finalists = choices[:2] if len(choices) > 1 else [*choices, selection.plain(selection.kernels[-1])]
        rows = self.sample(max(GROWTH * len(searched), TELLING_ROWS))
        found, _ = selection.run(rows, self.validation.within(rows, self.strata), end, finalists)
        if len(found) == len(finalists):
            return found, rows
        return finalists[::-1] if len(searched) < TELLING_ROWS else choices, searched
