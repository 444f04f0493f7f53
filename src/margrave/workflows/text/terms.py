"""Free text as sublinear tf-idf of words, pairs of words and character n-grams within words.

Texts are split and counted once, however many folds use them. Terms are in the order of their keys in every batch,
so a text's row is the same to the last bit whatever it is read with.
"""

import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.text import tokens
from margrave.runtime.threads import run_all, thread_count

# The lengths of the n-grams. Each adds about as many entries to a row as a text has letters.
GRAM_SIZES = (3, 4)
# A term of one training text tells nothing about another. Among fewer texts than this, all terms are kept.
FEW_TEXTS = 200
# Texts are counted in batches of about `BATCH_CHARACTERS`, whose tables stay in a core's cache.
BATCH_CHARACTERS = 1 << 19
# The entries that one compiled call weighs. More would delay Ctrl-C.
RUN_ENTRIES = 1 << 23
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no space between words, so each of their letters counts as one.
_UNSPACED = ((0xE00, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF), (0x3400, 0x9FFF), (0x20000, 0x3FFFF))
_LAST_KEY = ~np.uint64(0)
# Each code point's role, or zero until it has been met.
_roles = np.zeros(sys.maxunicode + 1, np.uint8)


def _unspaced(code: int) -> bool:
    return any(first <= code <= last for first, last in _UNSPACED)


def as_written(term: str) -> str:
    """A word or a pair of words, with no space inside if its script has none."""
    parts = term.split()
    return "".join(parts) if all(_unspaced(ord(part[0])) for part in parts) else term


def _role(code: int) -> int:
    category = unicodedata.category(chr(code))
    if category == "Cf" or 0xFE00 <= code <= 0xFE0F:  # Soft hyphens, joiners, and choices of glyph.
        return tokens.IGNORED
    if category[0] == "M":  # The vowels of Indic scripts are marks.
        return tokens.MARK
    if category[0] in "LN" or chr(code) == "_":
        return tokens.ALONE if _unspaced(code) else tokens.LETTER
    # Emoji newer than Python's tables are unassigned.
    return tokens.ALONE if category in ("So", "Sc", "Cn") else tokens.BREAK


def _code_points(texts: Sequence[str]) -> tuple[Array, Indices]:
    """The texts joined, and where each ends."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
    return codes, np.fromiter(map(len, texts), np.intp, len(texts)).cumsum()


def _split(texts: Sequence[str]) -> tuple[Array, Indices, Indices]:
    codes, ends = _code_points(texts)
    if not (known := _roles[codes]).all():
        for code in np.flatnonzero(np.bincount(codes[known == 0])).tolist():
            _roles[code] = _role(code)
    return tokens.split(codes, ends, _roles)


def _decoded(stream: Array) -> str:
    return str(stream.data, "utf-32-le")


def words(text: str) -> list[str]:
    return _decoded(_split([text])[0]).split()


def _csr_arrays(rows: int, entries: int) -> tuple[Array, Array, Indices]:
    """The arrays of a CSR matrix to fill. Memory that is never written costs nothing."""
    return np.empty(entries, np.float32), np.empty(entries, np.int32), np.zeros(rows + 1, np.intp)


@dataclass(frozen=True)
class Counts:
    """1 + log(how often) each term occurs in the texts `rows`. Indexing takes some of them, and copies nothing."""

    # Each term's key, in order, and where it starts and stops in the stream.
    keys: Array
    spans: Indices
    # The words of all the texts as `tokens` lays them out, and where each text's start, and then one more.
    stream: str
    bounds: Indices
    matrix: tuple[Array, Array, Indices]
    rows: Indices

    @staticmethod
    def of(texts: Sequence[str], n_jobs: int | None = 1) -> "Counts":
        if sum(map(len, texts)) <= BATCH_CHARACTERS:
            return _counted(texts)
        batches = np.fromiter(map(len, texts), np.intp, len(texts)).cumsum() // BATCH_CHARACTERS
        cuts, threads = [0, *(np.flatnonzero(np.diff(batches)) + 1).tolist(), len(texts)], thread_count(n_jobs)
        return _joined(run_all(_counted, [texts[start:stop] for start, stop in pairwise(cuts)], threads), threads)

    def __getitem__(self, rows: Indices | slice) -> "Counts":
        return replace(self, rows=self.rows[rows])

    @property
    def lengths(self) -> Indices:
        """How many distinct terms each text has."""
        return self.matrix[2][self.rows + 1] - self.matrix[2][self.rows]

    def wordings(self) -> Array:
        """Each text's words, which its copies share."""
        spans = zip(self.bounds[self.rows].tolist(), self.bounds[self.rows + 1].tolist(), strict=True)
        return np.array([self.stream[start:stop].rstrip() for start, stop in spans], object)

    def names(self, terms: Indices) -> tuple[str, ...]:
        """How these terms are spelled. A space goes before each n-gram, to tell it from a word."""
        spans = zip((self.keys[terms] >= tokens.GRAM).tolist(), *self.spans[:, terms].tolist(), strict=True)
        return tuple([" " * gram + self.stream[start:stop] for gram, start, stop in spans])


def _counted(texts: Sequence[str]) -> Counts:
    """The n-grams of a word are found once, however often it occurs."""
    stream, starts, firsts = _split(texts)
    spelled, distinct = tokens.numbered(tokens.hashed(stream, starts[:-1], starts[1:] - 1, np.zeros(len(starts), bool)))
    spans, grams, offsets = tokens.spans_of(starts, distinct, GRAM_SIZES)
    keys = tokens.hashed(stream, spans[0], spans[1], grams)
    terms, first = tokens.numbered(keys)
    order = keys[first].argsort()
    ranks, first = np.empty(len(order), np.int32), first[order]
    ranks[order] = np.arange(len(order))
    values, columns, ends = _csr_arrays(len(texts), len(GRAM_SIZES) * len(stream) + 2 * len(spelled))
    tokens.tally(ranks[terms], offsets, spelled, firsts, len(order), (values, columns, ends))
    matrix = values[: ends[-1]], columns[: ends[-1]], ends
    return Counts(
        keys[first], spans.take(first, 1), _decoded(stream), starts[firsts] - 1, matrix, np.arange(len(texts))
    )


def _joined(parts: Sequence[Counts], threads: int) -> Counts:
    """The counts of several batches, over all their terms."""
    keys = np.concatenate([*(one.keys for one in parts), [_LAST_KEY]])
    keys.sort()  # Several times as fast as `np.unique`.
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    shifts, entry_starts = np.cumsum([(0, 0), *((len(one.stream), len(one.matrix[0])) for one in parts)], axis=0).T
    values, terms, _ = _csr_arrays(0, entry_starts[-1])

    def renumber(at: int) -> Array:
        places, own = tokens.places(parts[at].keys, keys), slice(entry_starts[at], entry_starts[at + 1])
        values[own], terms[own] = parts[at].matrix[0], places.take(parts[at].matrix[1])
        return places

    def chained(offsets: list[Indices], starts: Indices) -> Indices:
        return np.concatenate([*(own[:-1] + start for own, start in zip(offsets, starts, strict=False)), starts[-1:]])

    spans = np.empty((2, len(keys) - 1), np.intp)
    for one, places, shift in zip(parts, run_all(renumber, range(len(parts)), threads), shifts, strict=False):
        spans[0, places], spans[1, places] = one.spans + shift
    bounds = chained([one.bounds for one in parts], shifts)
    ends = chained([one.matrix[2] for one in parts], entry_starts)
    stream = "".join(one.stream for one in parts)
    return Counts(keys[:-1], spans, stream, bounds, (values, terms, ends), np.arange(len(ends) - 1))


@dataclass(frozen=True)
class Vocabulary:
    """The terms of the training texts as `Counts.names` spells them, and the inverse document frequency of each."""

    terms: tuple[str, ...]
    rarity: Vector
    # Each term's key, and then one that is larger than any.
    keys: Array

    @staticmethod
    def learn(counts: Counts, idf_power: float = 1.0, spelled: bool = True) -> "Vocabulary":
        """Unless `spelled`, it has no `terms`: they take long to list, and a fold's are never shown."""
        document_counts = tokens.holders(*counts.matrix[1:], counts.rows, len(counts.keys))
        kept = np.flatnonzero(document_counts > (len(counts.rows) >= FEW_TEXTS))
        rarity = (1 + np.log((1 + len(counts.rows)) / (1 + document_counts[kept]))) ** idf_power
        return Vocabulary(counts.names(kept) if spelled else (), rarity, np.append(counts.keys[kept], _LAST_KEY))

    @staticmethod
    def of(terms: tuple[str, ...], rarity: Vector) -> "Vocabulary":
        codes, stops = _code_points(terms)
        starts = np.append(0, stops)[:-1]
        grams = codes[starts] == tokens.SPACE
        keys = np.append(tokens.hashed(codes.copy(), starts + grams, stops, grams), _LAST_KEY)
        if (keys[1:] <= keys[:-1]).any():
            raise ValueError("The vocabulary's terms are not in the order that they were learned in. Fit again.")
        return Vocabulary(terms, rarity, keys)

    def apply(self, counts: Counts) -> sparse.csr_array:
        """The tf-idf matrix, in float32. A row that has any known term has length 1."""
        columns, rows = tokens.places(counts.keys, self.keys), counts.rows
        first_gram = int(self.keys.searchsorted(tokens.GRAM))
        data, indices, indptr = _csr_arrays(len(rows), counts.lengths.sum())
        step = max(len(rows) * RUN_ENTRIES // max(len(data), 1), 1)
        for start in range(0, len(rows), step):
            out = data, indices, indptr[start:]
            tokens.weigh(counts.matrix, rows[start : start + step], columns, self.rarity, first_gram, out)
        entries = data[: indptr[-1]], indices[: indptr[-1]], indptr.astype(np.int32) if indptr[-1] < 2**31 else indptr
        return sparse.csr_array(entries, shape=(len(rows), max(len(self.rarity), 1)))


def unknown_words(counts: Counts, vocabulary: Vocabulary | None) -> Vector:
    """For each text, the fraction of its words and pairs of words that `vocabulary` lacks; NaN if it has none.

    With no vocabulary, each text is compared with the one that the other texts would give.
    """
    if vocabulary is None:
        others = tokens.holders(*counts.matrix[1:], counts.rows, len(counts.keys)) - 1
        unknown = others <= (len(counts.rows) >= FEW_TEXTS)
    else:
        unknown = tokens.places(counts.keys, vocabulary.keys) < 0
    is_word = counts.keys < tokens.GRAM
    matrix = sparse.csr_array(counts.matrix, (len(counts.matrix[2]) - 1, max(len(counts.keys), 1)))
    columns = np.zeros((matrix.shape[1], 2), np.float32)
    columns[: len(is_word)] = np.column_stack([unknown & is_word, is_word])
    lacking, every = (matrix @ columns)[counts.rows].T.astype(np.float64)
    return np.divide(lacking, every, out=np.full(len(every), np.nan), where=every > 0)
