"""The usual scores of taggers and parsers."""

from collections.abc import Sequence
from typing import Any

from margrave.structures.builtin import matches


def chunk_f1(Y: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> float:
    """The F1 score over whole chunks, from 0 to 1, as the CoNLL shared tasks count it.

    Labels are "O", or a kind after "B-" or "I-". "E-" or "L-" ends a chunk, and "S-" or "U-" is one by itself.

    Examples
    --------
    >>> chunk_f1([["B-NP", "I-NP", "B-VP", "O"]], [["B-NP", "I-NP", "O", "B-VP"]])
    0.5
    """
    matches(Y, predicted)
    truths, found = _chunks(Y), _chunks(predicted)
    return 2 * len(truths & found) / (len(truths) + len(found)) if truths or found else 1.0


def attachment_score(Y: Sequence[Sequence[int]], predicted: Sequence[Sequence[int]]) -> float:
    """The share of words that have the right head, punctuation included: the unlabelled attachment score.

    Examples
    --------
    >>> attachment_score([[2, 0, 2, 2]], [[2, 0, 2, 3]])
    0.75
    """
    return float(matches(Y, predicted)[1].mean())


def marks_chunks(label: Any) -> bool:
    return isinstance(label, str) and (label == "O" or label[:2].removesuffix("-") in tuple("BIESLU"))


def _chunks(sentences: Sequence[Sequence[str]]) -> set[tuple[int, int, int, str]]:
    """Each chunk's sentence, start, end and kind."""
    chunks = set()
    for number, labels in enumerate(sentences):
        start, open_kind = 0, None
        for at, label in enumerate([*labels, "O"]):
            if not marks_chunks(label):
                raise ValueError(f"The label {str(label)!r} marks no chunk. Labels must be like B-NP, I-NP or O.")
            mark, kind = label[0], label[2:]
            if open_kind is not None and (mark in "OBSU" or kind != open_kind):
                chunks.add((number, start, at, open_kind))
                open_kind = None
            if mark != "O" and open_kind is None:
                start, open_kind = at, kind
            if mark in "ELSU":
                chunks.add((number, start, at + 1, kind))
                open_kind = None
    return chunks
