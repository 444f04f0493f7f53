"""The lines that data and model files share: some leading numbers, then `index:value` entries."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import isinf
from typing import BinaryIO

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.text.decimals import EXACT, fill_decimals
from margrave.compiled.text.sparse_text import BAD_LABEL, OK, OUT_OF_ORDER, OUT_OF_RANGE, parse_lines, write_lines

# LIBSVM holds an index in a C `int`. One less leaves a file that counts from zero a width that fits too.
HIGHEST_INDEX = 2**31 - 2
# Bytes parsed, and entries formatted, at a time: what they become stays in the processor's caches.
CHUNK_BYTES = 1 << 18
CHUNK_ENTRIES = 1 << 14
# In bytes, with the end of a line: "2147483646:-1.2345678901234567e-308 \n".
LONGEST_ENTRY = 40


@dataclass(frozen=True)
class Lines:
    """Parsed rows, with the indices as they were written. `labels` has a column for each leading number."""

    labels: Array
    starts: Indices
    indices: Array
    values: Vector

    @staticmethod
    def joined(parts: Iterable["Lines"], lead: int = 1) -> "Lines":
        # A bytearray grows in place, where concatenation would hold everything twice.
        labels, starts, indices, values = bytearray(), bytearray(np.zeros(1, np.intp)), bytearray(), bytearray()
        for part in parts:
            starts += (part.starts[1:] + len(values) // 8).data
            labels += part.labels.reshape(-1).data
            indices += part.indices.data
            values += part.values.data
        arrays = np.frombuffer(starts, np.intp), np.frombuffer(indices, np.int32), np.frombuffer(values)
        return Lines(np.frombuffer(labels).reshape(-1, lead), *arrays)

    @property
    def uses_zero(self) -> bool:
        return bool(self.indices.min(initial=1) == 0)

    @property
    def highest(self) -> int:
        return int(self.indices.max(initial=0))

    def matrix(self, base: int, width: int = 1) -> sparse.csr_matrix:
        """The rows with the index `base` in the first column, and at least `width` columns."""
        shape = len(self.labels), max(width, self.highest + 1 - base)
        return sparse.csr_matrix((self.values, self.indices - base if base else self.indices, self.starts), shape)


def parse(
    file: BinaryIO, name: object, lowest: int = 0, highest: int = HIGHEST_INDEX, lead: int = 1, line: int = 1
) -> Iterator[Lines]:
    """The rest of `file`, which is at line number `line`, in parts. Each is valid until the next is asked for."""
    room = 0
    while text := file.read(CHUNK_BYTES) + file.readline():
        text = text.removeprefix(BOM_UTF8) if line == 1 else text
        text = text if text.endswith(b"\n") else text + b"\n"
        if len(text) > room:  # A number takes at least two bytes. Pages that are never touched cost nothing.
            room = len(text) + CHUNK_BYTES // 8
            labels, values, indices = np.empty(room // 2), np.empty(room // 2), np.empty(room // 2, np.int32)
            starts, left = np.zeros(room // 2 + 1, np.intp), np.empty(room, np.intp)
        status, at, passed, rows, unsettled = parse_lines(
            np.frombuffer(text, np.uint8), lead, lowest, highest, labels, starts[1:], indices, values, left
        )
        for place, start, end in left[:unsettled].reshape(-1, 3).tolist():
            if isinf(value := float(text[start:end])):
                where = f"{name}, line {line + len(text[:end].splitlines()) - 1}"
                raise ValueError(f"{where}: {_word(text, start)!r} is too large for float64. Scale the data.")
            (labels if place < 0 else values)[max(place, ~place)] = value
        if status != OK:
            raise ValueError(f"{name}, line {line + passed}: {_error_message(status, text, at, highest)}")
        line, entries = line + passed, starts[rows]
        yield Lines(labels[: rows * lead].reshape(rows, lead), starts[: rows + 1], indices[:entries], values[:entries])


def _word(text: bytes, at: int) -> str:
    return re.split(rb"[ \t\r\n]", text[at : at + 40])[0].decode(errors="replace")


def _error_message(status: int, text: bytes, at: int, highest: int) -> str:
    word = _word(text, at)
    index = word.partition(":")[0]
    if "\0" in word:
        return "the file is UTF-16 or is not text. Save it as ASCII or UTF-8."
    if status == OUT_OF_ORDER:
        return f"index {index} is repeated or out of order. Sort each line's entries by index."
    if status == OUT_OF_RANGE and not index.strip("0"):
        return "it has index 0, but indices were to count from 1. Number the features as in the training file."
    if status == OUT_OF_RANGE and highest == HIGHEST_INDEX:
        return f"index {index} is past the limit of {highest:,}. Renumber the features, or hash them."
    if status == OUT_OF_RANGE:
        return f"index {index} is past the last feature, {highest}. Check n_features and zero_based."
    if re.search(r"(^|:)[+-]?(nan|inf)", word, re.IGNORECASE):
        return f"{word!r} is not finite. Fill in the value, or leave the entry out for a zero."
    expected = "a number" if status == BAD_LABEL else "index:number"
    found = repr(word) if word else "the end of the line"
    return f"expected {expected}, found {found}. A line looks like '1 3:0.5 7:-2'; is it cut short?"


def format_lines(
    labels: Array, X: sparse.csr_matrix, base: int = 1, precision: int = EXACT, spaced: bool = False
) -> Iterator[bytes]:
    """Lines of text, in parts. `labels` has a row for each of `X`, and is written exactly, as by default `X` is."""
    lead = labels.shape[1]
    ends = X.indptr + lead * np.arange(len(X.indptr))
    cuts = np.unique(np.append(ends.searchsorted(np.arange(0, ends[-1], CHUNK_ENTRIES)), len(labels)))
    for first, last in pairwise(cuts.tolist()):
        starts = X.indptr[first : last + 1].astype(np.intp)
        span, count = slice(starts[0], starts[-1]), starts[-1] - starts[0]
        numbers = np.concatenate([X.data[span], labels[first:last].reshape(-1)], dtype=np.float64)
        digits, powers = np.hstack([_decimals(numbers[:count], precision), _decimals(numbers[count:], EXACT)])
        text, indices = np.empty(LONGEST_ENTRY * len(numbers), np.uint8), X.indices[span].astype(np.intp) + base
        size = write_lines(numbers, digits, powers, lead, starts - starts[0], indices, precision, spaced, text)
        yield text[:size].tobytes()


def _decimals(numbers: Vector, precision: int) -> Array:
    """A row of digits, and one of their powers of ten."""
    digits, powers = decimals = np.empty((2, len(numbers)), np.int64)
    fill_decimals(numbers, precision, digits, powers)
    for at in np.flatnonzero(digits < 0).tolist():
        size = abs(float(numbers[at]))
        whole, _, exponent = (repr(size) if precision == EXACT else f"{size:.{precision}g}").partition("e")
        whole, _, fraction = whole.removesuffix(".0").partition(".")
        digits[at], powers[at] = int(whole + fraction), int(exponent or 0) - len(fraction)
    return decimals
