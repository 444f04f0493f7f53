"""Sequences of labels."""

from collections.abc import Sequence
from typing import Any

from margrave.arrays import Indices, Vector
from margrave.compiled.structured import chains
from margrave.structures.builtin import Builtin, Inputs


class Chain(Builtin):
    """A label for each position of a sequence, decoded exactly by Viterbi's algorithm.

    An input has a row for each position: a dense or sparse matrix, or a list of feature dicts. In a dict, a text value
    makes a feature of its own, and a number is the value of its name's feature. The loss counts wrong labels.

    The weights are a matrix with a column for each label. Its rows are the features, each label that may come before,
    the first position and the last. The last three kinds have the value 3, and need two positions or more.

    Examples
    --------
    >>> from margrave import StructuredSVM
    >>> X = [[{"word": word} for word in text.split()] for text in ("they can fish", "a can", "a fish")]
    >>> Y = [["PRON", "AUX", "VERB"], ["DET", "NOUN"], ["DET", "NOUN"]]
    >>> StructuredSVM(Chain()).fit(X, Y).predict([[{"word": "a"}, {"word": "trout"}]])[0].tolist()
    ['DET', 'NOUN']
    """

    @property
    def extra_weights(self) -> int:
        return (self._stride + 2) * self._stride

    def read_inputs(self, X: Sequence[Any], learn: bool) -> Inputs:
        features, rows = self._stack(X, learn)
        return Inputs(features, rows, rows)

    def decode_batch(self, inputs: Inputs, batch: Indices, weights: Vector, truth: Indices, out: Indices) -> None:
        chains.decode(inputs.features, inputs.positions, batch, weights, truth, out)

    def cutting_planes(self, inputs: Inputs, batch: Indices, truth: Indices, decoded: Indices) -> Any:
        return chains.planes(self._stride, inputs.positions, batch, truth, decoded)
