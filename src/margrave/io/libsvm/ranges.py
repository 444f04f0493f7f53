"""Scaling each feature to a range as `svm-scale` does, and the range files that record it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Vector
from margrave.io.atomic import FilePath, writing
from margrave.io.libsvm.lines import HIGHEST_INDEX, Lines
from margrave.io.text import lines_of

Interval = tuple[float, float]
# Entries filled in at a time, where a zero does not scale to zero.
CHUNK = 1 << 18


@dataclass(frozen=True)
class Ranges:
    """The `features` that vary, in rising order, each going from its `least` and `most` to the `limits`."""

    limits: Interval
    features: Array
    least: Vector
    most: Vector
    # If labels are scaled too: their limits, and their least and most.
    labels: tuple[Interval, Interval] | None = None

    @staticmethod
    def learn(batches: Sequence[Lines], limits: Interval, label_limits: Interval | None) -> "Ranges":
        features = np.unique(np.concatenate([np.unique(lines.indices) for lines in batches]))
        least, most, counts = np.full((3, len(features)), [[np.inf], [-np.inf], [0]])
        for lines in batches:
            places = features.searchsorted(lines.indices)
            np.minimum.at(least, places, lines.values)
            np.maximum.at(most, places, lines.values)
            counts += np.bincount(places, minlength=len(features))
        labels = np.concatenate([lines.labels for lines in batches])
        lacked = counts < len(labels)  # A feature that some row lacks is zero there.
        least[lacked], most[lacked] = np.minimum(least[lacked], 0), np.maximum(most[lacked], 0)
        varies, scaled = least < most, label_limits and (label_limits, (labels.min(), labels.max()))
        return Ranges(limits, features[varies], least[varies], most[varies], scaled)

    def unseen(self, batches: Sequence[Lines]) -> Array:
        """The indices that have no range and are not always zero. Scaling drops them."""
        used = np.concatenate([np.unique(lines.indices[lines.values != 0]) for lines in batches])
        return np.setdiff1d(used, self.features)

    def apply(self, lines: Lines) -> Iterator[tuple[Array, sparse.csr_matrix]]:
        """The scaled labels and rows, in parts. Column i holds the feature with index i."""
        labels = lines.labels if self.labels is None else _scaled(lines.labels, *self.labels[1], self.labels[0])
        width, places = int(self.features.max(initial=0)) + 1, self.features.searchsorted(lines.indices)
        known = np.append(self.features, -1)[places] == lines.indices
        places, starts = places[known], np.append(0, known.cumsum())[lines.starts]
        values = _scaled(lines.values[known], self.least[places], self.most[places], self.limits)
        shape = len(labels), max(len(self.features), 1)
        given = sparse.csr_matrix((values, places, starts), shape)
        present = sparse.csr_matrix((np.ones(len(places)), places, starts), shape)
        zero = sparse.csr_matrix(np.resize(_scaled(0 * self.least, self.least, self.most, self.limits), (1, shape[1])))
        for start in range(0, len(labels), step := CHUNK // (zero.nnz + 1) + 1):
            rows = slice(start, start + step)
            zeros = zero[np.zeros(len(labels[rows]), np.intp)]
            part = zeros - zeros.multiply(present[rows]) + given[rows]  # Sums leave out what comes to zero.
            entries = part.data, self.features[part.indices], part.indptr
            yield labels[rows], sparse.csr_matrix(entries, (part.shape[0], width))

    def write(self, path: FilePath) -> None:
        rows = [] if self.labels is None else ["y", *self.labels]
        rows += ["x", self.limits, *zip(self.features.tolist(), self.least.tolist(), self.most.tolist(), strict=True)]
        text = "\n".join(row if isinstance(row, str) else " ".join(f"{one:.17g}" for one in row) for row in rows)
        with writing(path) as file:
            file.write(f"{text}\n".encode())

    @staticmethod
    def read(path: FilePath) -> "Ranges":
        text = lines_of(path)
        rows = [(number, line.split()) for number, line in enumerate(text, 1) if line.strip()]
        rows.append((len(text) + 1, []))

        def numbers(at: int, count: int) -> tuple[Any, ...]:
            number, words = rows[min(at, len(rows) - 1)]
            with suppress(ValueError):
                found = tuple(map(float, words))
                index_fits = count == 2 or (found and found[0].is_integer() and 0 <= found[0] <= HIGHEST_INDEX)
                if len(found) == count and all(map(isfinite, found)) and found[-2] <= found[-1] and index_fits:
                    return found
            wanted = "an index, then " * (count == 3) + "a lower and an upper end"
            raise ValueError(f"{path}, line {number}: expected {wanted}. Write the file again with svm-scale -s.")

        labels = (numbers(1, 2), numbers(2, 2)) if rows[0][1] == ["y"] else None
        start = 3 if labels else 0
        if rows[start][1] != ["x"]:
            raise ValueError(f"{path}, line {rows[start][0]}: expected 'x'. Pass a file that svm-scale -s wrote.")
        limits, ranges = numbers(start + 1, 2), [numbers(at, 3) for at in range(start + 2, len(rows) - 1)]
        table = np.array(sorted({one[0]: one for one in ranges if one[1] < one[2]}.values())).reshape(-1, 3)
        return Ranges(limits, table[:, 0].astype(np.int32), table[:, 1], table[:, 2], labels)


def _scaled(values: Array, least: Array | float, most: Array | float, limits: Interval) -> Array:
    lower, upper = limits
    with np.errstate(all="ignore"):
        between = lower + (upper - lower) * (values - least) / (most - least)
    scaled = np.where(values == least, lower, np.where(values == most, upper, between))
    if not np.isfinite(scaled).all():
        raise ValueError("Scaling overflows float64, or the labels' range is empty. Check the data and the ranges.")
    return scaled
