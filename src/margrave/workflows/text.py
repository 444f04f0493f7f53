"""Free text as sublinear tf-idf of words and pairs of words. Texts are split once, however many folds use them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from margrave.arrays import Indices, Vector

# Thai, Lao, Myanmar, Khmer, kana and Han put no space between words, so each of their characters counts as one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# A term of one training text tells nothing about another. Among fewer texts than this, all terms are kept.
FEW_TEXTS = 200


@cache
def _word() -> re.Pattern[str]:
    # `\w` leaves out combining marks, which are the vowels of Indic scripts.
    marks = "".join(char for char in map(chr, range(0x300, 0xE00)) if unicodedata.category(char).startswith("M"))
    return re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]+|[{marks}])+")


def words(text: str) -> list[str]:
    return _word().findall(text)


@dataclass(frozen=True)
class Counts:
    """How often each of `terms` occurs in each text. Indexing takes some of the texts."""

    terms: list[str]
    matrix: sparse.csr_array

    @staticmethod
    def of(texts: Iterable[str]) -> "Counts":
        numbers: dict[str, int] = {}
        found, ends = [], [0]
        for text in texts:
            single = words(text)
            found += [numbers.setdefault(term, len(numbers)) for term in (*single, *map(" ".join, pairwise(single)))]
            ends.append(len(found))
        entries = np.ones(len(found)), np.array(found, np.intp), np.array(ends, np.intp)
        matrix = sparse.csr_array(entries, shape=(len(ends) - 1, len(numbers)))
        matrix.sum_duplicates()
        return Counts(list(numbers), matrix)

    def __getitem__(self, rows: Indices) -> "Counts":
        return Counts(self.terms, self.matrix[rows])


@dataclass(frozen=True)
class Vocabulary:
    """The terms of the training texts in alphabetical order, and the inverse document frequency of each."""

    terms: tuple[str, ...]
    rarity: Vector

    @staticmethod
    def learn(counts: Counts) -> "Vocabulary":
        texts = counts.matrix.shape[0]
        holders = np.bincount(counts.matrix.indices, minlength=len(counts.terms))
        kept = sorted(np.flatnonzero(holders > (texts >= FEW_TEXTS)).tolist(), key=counts.terms.__getitem__)
        return Vocabulary(tuple(counts.terms[at] for at in kept), 1 + np.log((1 + texts) / (1 + holders[kept])))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {term: place for place, term in enumerate(self.terms)}

    def entries(self, counts: Counts) -> tuple[Indices, Indices, Vector]:
        """The rows, columns and values of the tf-idf matrix. A row that has any known term has length 1."""
        matrix, places = counts.matrix, np.full(len(counts.terms), -1)
        present = np.flatnonzero(np.bincount(matrix.indices))
        places[present] = [self._places.get(counts.terms[at], -1) for at in present.tolist()]
        columns = places[matrix.indices]
        known = columns >= 0
        rows, columns = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))[known], columns[known]
        values = (1 + np.log(matrix.data[known])) * self.rarity[columns]
        # Summing in the vocabulary's order makes a text's length the same to the last bit in any batch.
        order = np.argsort(rows * len(self.terms) + columns)
        rows, columns, values = rows[order], columns[order], values[order]
        return rows, columns, values / np.sqrt(np.bincount(rows, values * values))[rows]
