"""Default features for the candidate arcs of a sentence, after McDonald, Crammer and Pereira's parser."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

import numpy as np
from scipy import sparse

from margrave.arrays import Array
from margrave.compiled.structured.arc_hashes import hash_arcs
from margrave.structures.tokens import check_sentence

BITS = 22  # Features are hashed to 2²² columns. Fewer would collide more, and more would leave the cache.
LONGEST = 500  # Words in a sentence. Its features take about 250 bytes for each pair of them.

# What each template reads around the head, and around the dependent: the word, its suffix, its tag, and the tags
# before and after it.
_TEMPLATES = (
    *((one, "") for one in ("wt", "w", "t")),
    *(("", one) for one in ("wt", "w", "t")),
    *(("wt", "wt"), ("t", "wt"), ("wt", "t"), ("w", "w"), ("t", "t"), ("st", "t"), ("t", "st")),
    *((head, word) for head in ("t", "t<", "t>") for word in ("t", "t<", "t>") if head + word != "tt"),
)


def arc_features(words: Sequence[str], tags: Sequence[str]) -> sparse.csr_array:
    """A sparse row for each candidate arc of a sentence, for `Tree`, given its words and their parts of speech.

    The features join the words, suffixes and tags at both ends with the tags beside them and between them, and with the
    arc's direction and length. They are hashed, so there is nothing to fit.

    Examples
    --------
    >>> arc_features(["Prices", "rose"], ["NOUN", "VERB"]).shape
    (6, 4194304)
    """
    check_sentence(words, tags)
    if len(words) > LONGEST:
        raise ValueError(f"The sentence has {len(words)} words, and the limit is {LONGEST}. Split it.")
    lowered, around = ["<root>", *map(str.lower, words)], _hashes(["<s>", "<root>", *tags, "</s>"])
    tokens = np.stack(
        [_hashes(lowered), _hashes([word[-3:] for word in lowered]), around[1:-1], around[:-2], around[2:]]
    )
    kinds = np.unique(around[1:-1], return_inverse=True)[1]
    starts, columns = hash_arcs(_readers() @ tokens, around[1:-1], kinds, BITS)
    return sparse.csr_array((np.ones(len(columns), np.int8), columns, starts), (len(starts) - 1, 1 << BITS))


@lru_cache(1 << 16)
def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest())


def _hashes(texts: Sequence[str]) -> Array:
    return np.fromiter(map(_hash, texts), np.uint64, len(texts))


@lru_cache
def _readers() -> Array:
    """For heads and for dependents, each template's multiple of each field's hash: zero if it is not read."""
    sides = zip(*_TEMPLATES, strict=True)
    multiples = [[[_hash(field) | 1 if field in read else 0 for field in "wst<>"] for read in side] for side in sides]
    return np.array(multiples, np.uint64)
