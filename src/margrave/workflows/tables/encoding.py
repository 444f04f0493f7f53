"""Everything that is learned from a table's training rows: fills, scales, categories and vocabularies."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy import sparse

from margrave.arrays import Rows
from margrave.workflows.tables.cells import GAP
from margrave.workflows.tables.scaling import Scaling
from margrave.workflows.tables.schema import Readings
from margrave.workflows.text.terms import Vocabulary

# Categories are encoded sparsely past this many levels in all.
MAX_DENSE_LEVELS = 300
# Many rows are predicted in blocks of about `BLOCK_CELLS` encoded cells.
BLOCK_CELLS = 1 << 18
# On smaller blocks than this, a kernel model's setup would take much of the time.
MIN_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Encoding:
    """Turns readings into rows: scaled numbers, flags for gaps, a column for each category, then tf-idf."""

    scaling: Scaling
    # The sorted categories of each column. A gap is one of them, if the training rows had any.
    levels: tuple[tuple[str, ...], ...]
    vocabularies: tuple[Vocabulary, ...]
    # For texts that have embeddings: the embeddings' width, and the length of the terms before them, which may be zero.
    embedding_width: int = 0
    term_weight: float = 0.0

    @staticmethod
    def learn(
        readings: Readings,
        asinh: bool = False,
        idf_power: float = 1.0,
        spelled: bool = True,
        clip: bool = True,
        term_weight: float = 0.0,
    ) -> "Encoding":
        """`asinh` and `clip` are as in `Scaling.learn`, and `spelled` is as in `Vocabulary.learn`."""
        return Encoding(
            Scaling.learn(readings, asinh, clip),
            tuple(tuple(sorted(factor.counts())) for factor in readings.categories),
            tuple(Vocabulary.learn(counts, idf_power, spelled) for counts in readings.texts),
            readings.features.shape[1] if readings.texts and readings.features is not None else 0,
            term_weight,
        )

    @cached_property
    def _starts(self) -> list[int]:
        """The first column of each category, and then of the texts."""
        return list(accumulate(map(len, self.levels), initial=self.scaling.width))

    @cached_property
    def _places(self) -> list[dict[str, int]]:
        pairs = zip(self.levels, self._starts, strict=False)
        return [{level: place for place, level in enumerate(levels, start)} for levels, start in pairs]

    @cached_property
    def _dense(self) -> bool:
        return not self.vocabularies and self._starts[-1] - self._starts[0] <= MAX_DENSE_LEVELS

    def blocks(self, readings: Readings) -> list[Readings]:
        """The rows in parts that stay in a core's cache when encoded. Sparse rows take no more room than they did."""
        step = max(BLOCK_CELLS // max(self._starts[-1], 1), MIN_BLOCK_ROWS)
        if len(readings) <= step or not self._dense or sparse.issparse(readings.numbers):
            return [readings]
        return [readings[start : start + step] for start in range(0, len(readings), step)]

    def apply(self, readings: Readings) -> Rows:
        """The encoded rows. A category that the training rows lacked sets none of its columns."""
        if readings.features is not None and not self.term_weight:
            return readings.features
        texts = [vocabulary.apply(counts) for vocabulary, counts in zip(self.vocabularies, readings.texts, strict=True)]
        if readings.features is not None:
            terms = [np.float32(self.term_weight) * one for one in texts]
            return sparse.hstack([*terms, sparse.csr_array(readings.features)], format="csr")
        if texts and not self._starts[-1]:
            return texts[0] if len(texts) == 1 else sparse.hstack(texts, format="csr")
        numbers = self.scaling.apply(readings.numbers)
        if not self.levels and not self.vocabularies:
            return numbers
        shape = len(readings), self._starts[-1]
        hot = np.empty((len(self.levels), shape[0]), np.intp)
        for row, places, factor in zip(hot, self._places, readings.categories, strict=True):
            row[:] = factor.looked_up(places)
        known = hot >= 0
        rows, columns = known.nonzero()[1], hot[known]
        if self._dense:
            matrix = np.zeros(shape)
            matrix[:, : numbers.shape[1]], matrix[rows, columns] = numbers, 1.0
            return matrix
        parts = [(*numbers.nonzero(), numbers[numbers != 0]), (rows, columns, np.ones(len(rows)))]
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        order = rows.argsort(kind="stable")
        entries = values[order], columns[order], np.searchsorted(rows, np.arange(shape[0] + 1), sorter=order)
        matrix = sparse.csr_array(entries, shape=shape)
        return sparse.hstack([matrix, *texts], format="csr") if texts else matrix

    def unseen(self, readings: Readings) -> list[Counter[str]]:
        """For each column of categories, the rows that hold each one that the training rows lacked."""
        found: list[Counter[str]] = []
        for places, factor in zip(self._places, readings.categories, strict=True):
            new = {value for value in factor.values if value not in places and value != GAP}
            found.append(Counter({one: rows for one, rows in factor.counts().items() if one in new} if new else None))
        return found
