"""Default features for tagging the words of a sentence."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat

# Runs of words and of tags, as their first and last offsets from the token.
_WORD_RUNS = (-2, -2), (-1, -1), (0, 0), (1, 1), (2, 2), (-1, 0), (0, 1)
_TAG_RUNS = (-2, -2), (-1, -1), (0, 0), (1, 1), (2, 2), (-2, -1), (-1, 0), (0, 1), (1, 2), (-2, 0), (-1, 1), (0, 2)
# A word with a tag, as their offsets.
_PAIRS = (0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)
_WINDOW = 2
_SPELLING = "bias", "shape", "prefix1", "prefix3", "suffix1", "suffix2", "suffix3", "suffix4"
_REPEATS = re.compile(r"(.)\1+")


def token_features(words: Sequence[str], *tags: Sequence[str]) -> list[dict[str, str]]:
    """A feature dict for each word of a sentence, for `Chain`.

    It holds the word's shape, prefixes and suffixes, and the lower-cased words and pairs of words around it. Each
    further column, such as the parts of speech, adds its runs of up to three, and its pairs with the words.

    Examples
    --------
    >>> features = token_features(["Prices", "rose"], ["NNS", "VBD"])[0]
    >>> features["shape"], features["word[0:1]"], features["tag1[1]"]
    ('Aa', 'prices rose', 'VBD')
    """
    check_sentence(words, *tags)
    if not (count := len(words)):
        return []
    lowered = _padded(list(map(str.lower, words)))
    columns: list[Sequence[str]] = [*zip(*map(_spelling, words), strict=True), *_runs(lowered, _WORD_RUNS, count)]
    for column in map(_padded, tags):
        columns += _runs(column, _TAG_RUNS, count)
        for word, tag in _PAIRS:
            columns.append(_paired(lowered[_WINDOW + word :][:count], column[_WINDOW + tag :]))
    return list(map(dict, map(zip, repeat(_names(len(tags))), zip(*columns, strict=True))))


def check_sentence(words: Sequence[str], *tags: Sequence[str]) -> None:
    for column in (words, *tags):
        if isinstance(column, str) or not all(map(isinstance, column, repeat(str))):
            raise TypeError("Give one sentence at a time: its words as a list of texts, and its tags likewise.")
        if len(column) != len(words):
            raise ValueError(f"The sentence has {len(words)} words and {len(column)} tags. Give a tag for each word.")


def _padded(column: Sequence[str]) -> list[str]:
    return [*["<s>"] * _WINDOW, *column, *["</s>"] * _WINDOW]


def _paired(first: Sequence[str], second: Sequence[str]) -> list[str]:
    return list(map(" ".join, zip(first, second, strict=False)))


def _runs(padded: list[str], runs: Sequence[tuple[int, int]], count: int) -> list[list[str]]:
    by_length = [padded]
    for length in range(1, 1 + max(last - first for first, last in runs)):
        by_length.append(_paired(by_length[-1], padded[length:]))
    return [by_length[last - first][_WINDOW + first : _WINDOW + first + count] for first, last in runs]


@lru_cache(1 << 15)
def _spelling(word: str) -> tuple[str, ...]:
    kinds = "".join("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word)
    lowered = word.lower()
    return "", _REPEATS.sub(r"\1", kinds), lowered[:1], lowered[:3], *(lowered[-size:] for size in (1, 2, 3, 4))


@lru_cache
def _names(columns: int) -> list[str]:
    def runs(name: str, spans: Sequence[tuple[int, int]]) -> list[str]:
        return [f"{name}[{first}]" if first == last else f"{name}[{first}:{last}]" for first, last in spans]

    names = [*_SPELLING, *runs("word", _WORD_RUNS)]
    for number in range(1, columns + 1):
        names += runs(f"tag{number}", _TAG_RUNS) + [f"word[{word}] tag{number}[{tag}]" for word, tag in _PAIRS]
    return names
