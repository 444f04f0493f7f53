"""A model of text, read back as words."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from margrave.arrays import Array, Vector
from margrave.runtime.plots import PLAIN, new_figure
from margrave.workflows.text.terms import Counts, Vocabulary, as_written, words

# The terms that are printed or drawn.
SHOWN = 12
# A model on embeddings must embed a text for each word that it judges, so it takes the first or the commonest.
MAX_OCCLUDED = 100
MAX_RANKED = 1000


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a text is, or is not, of the class `label`.

    `terms` has what each word and pair of words adds to the class's decision value, the strongest first. A word's share
    includes that of its character n-grams. With embeddings, it is what leaving the word out takes away.
    With `intercept`, they sum to the SVM's decision value.
    """

    label: Any
    probability: float
    terms: dict[str, float]
    intercept: float

    def __repr__(self) -> str:
        lines = [f"{share:+7.3f}  {term}" for term, share in list(self.terms.items())[:SHOWN]]
        rest = list(self.terms.values())[SHOWN:]
        lines += [f"{sum(rest):+7.3f}  ({len(rest)} more)"] * bool(rest) + [f"{self.intercept:+7.3f}  (any text)"]
        return "\n".join([self._title, *lines])

    @property
    def _title(self) -> str:
        return f"{self.label}, with probability {self.probability:.3f}"

    def plot(self, ax: Any = None) -> Any:
        """Draw the strongest terms as bars, and return the axes. Needs `pip install "margrave[plot]"`."""
        ax, shown = ax or new_figure().subplots(), dict(list(self.terms.items())[:SHOWN])
        places = -np.arange(len(shown))
        ax.barh(places, list(shown.values()), color=["C0" if share > 0 else "C1" for share in shown.values()])
        ax.set_yticks(places, list(shown), **PLAIN)
        ax.set_title(self._title, **PLAIN)
        ax.set_xlabel("Share of the decision value")
        return ax


def strongest(terms: Sequence[str], weights: Vector, count: int) -> dict[str, float]:
    """The words and pairs that have the largest weights. N-grams are passed over, being hard to read."""
    found: dict[str, float] = {}
    for at in np.argsort(-weights[: len(terms)]):
        if len(found) == count:
            break
        if not terms[at].startswith(" "):
            found[as_written(terms[at])] = float(weights[at])
    return found


def shares(text: str, vocabulary: Vocabulary, weights: Vector) -> dict[str, float]:
    """Each term's product with its weight, shared among the words that hold the term, by how often they occur."""
    row, word_counts = vocabulary.apply(Counts.of([text])), Counter(words(text))
    products = row.data * weights[row.indices]
    held = vocabulary.apply(Counts.of(list(word_counts)))[:, row.indices].sign()
    times = np.array(list(word_counts.values()), float)
    occurrences = times @ held
    found = dict(zip(word_counts, (times * (held @ (products / np.maximum(occurrences, 1)))).tolist(), strict=True))
    found |= {vocabulary.terms[row.indices[at]]: float(products[at]) for at in np.flatnonzero(occurrences == 0)}
    return {as_written(term): found[term] for term in sorted(found, key=lambda term: -abs(found[term])) if found[term]}


def commonest_words(vocabulary: Vocabulary) -> list[str]:
    terms = (vocabulary.terms[at] for at in np.argsort(vocabulary.rarity, kind="stable"))
    return [term for term in terms if " " not in term][:MAX_RANKED]


def occlusions(text: str, values_of: Callable[[list[str]], Array]) -> tuple[dict[str, float], float]:
    """How much the decision value falls without each word of `text`, and what those falls leave unexplained."""
    distinct = list(dict.fromkeys(words(text.lower())))[:MAX_OCCLUDED]
    # Scripts with no spaces have no word boundaries either.
    patterns = [rf"\b{re.escape(word)}\b" if len(word) > 1 or word.isascii() else re.escape(word) for word in distinct]
    whole, *without = values_of([text, *(re.sub(pattern, "", text, flags=re.IGNORECASE) for pattern in patterns)])
    falls = {word: float(whole - value) for word, value in zip(distinct, without, strict=True) if value != whole}
    return dict(sorted(falls.items(), key=lambda item: -abs(item[1]))), float(whole - sum(falls.values()))
