"""An Auto model's columns as inputs, and their encoding, as `workflows.tables.encoding` has it."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import zip_longest
from typing import Any

import numpy as np

from margrave.io.onnx.graph import DOUBLE, STRING, Graph, Value, refusal
from margrave.runtime.messages import listed
from margrave.workflows.tables import cells
from margrave.workflows.tables.kinds import Field
from margrave.workflows.tables.scaling import Scaling
from margrave.workflows.tables.schema import SparseSchema

OUTPUTS = ("label", "probabilities", "scores", "prediction")
_BLANK = r"[\s\v\x{1c}-\x{1f}\x{85}\p{Z}\x{200b}\x{feff}]"
# The most letters that one character of a cell becomes, as "ﬃ" does.
LONGEST_EXPANSION = 3


def encoded(graph: Graph, model: Any) -> Value:
    """Declare the model's inputs, and return the rows that its SVM takes."""
    schema, encoding = model.schema_, model.encoding_
    for kind in ("date", "text"):
        if names := [field.name for field in schema.used[kind]]:
            raise refusal(f"The {kind} column {listed(names)}", "Drop it, or read it as numbers or categories")
    if not encoding.levels and not schema.named:
        numbers = graph.input("X", DOUBLE, len(schema.fields)).Gather(schema.kept, axis=1)
        if isinstance(schema, SparseSchema):
            return numbers * encoding.scaling.factors
        return _scaled(numbers, encoding.scaling, schema.used["number"])
    columns, taken = defaultdict(list), {"", *OUTPUTS}
    known = {field.name for field in schema.fields}
    for field in (field for field in schema.fields if field.kind != "dropped"):
        name = field.name
        while name in taken or (name != field.name and name in known):
            name += "_"
        taken.add(name)
        columns[field.kind].append(graph.input(name, STRING if field.kind == "category" else DOUBLE))
    parts = [_one_hot(*pair) for pair in zip(columns["category"], encoding.levels, strict=True)]
    if columns["number"]:
        numbers = graph.joined([column.Unsqueeze([1]) for column in columns["number"]])
        parts.insert(0, _scaled(numbers, encoding.scaling, schema.used["number"]))
    return graph.joined(parts)


def _scaled(numbers: Value, scaling: Scaling, fields: Sequence[Field]) -> Value:
    gaps = (numbers.Abs() < np.inf).Not()
    for codes in zip_longest(*(field.gap_codes for field in fields), fillvalue=np.nan):
        gaps = gaps.Or(numbers.Equal(np.array(codes)))
    offsets = gaps.Where(0.0, numbers - scaling.fills)
    if len(scaling.asinh_columns):
        knees, transformed = np.ones(len(scaling.fills)), np.zeros(len(scaling.fills), bool)
        knees[scaling.asinh_columns], transformed[scaling.asinh_columns] = scaling.knees, True
        size = (offsets.Abs() / knees).Min(1e150)  # ONNX Runtime has no asinh in float64.
        asinh = offsets.Sign() * (size + (size * size + 1.0).Sqrt()).Log()
        offsets = numbers.graph.node("Where", transformed, asinh, offsets)
    scaled = ((offsets - scaling.centres) * scaling.factors).Max(scaling.lows).Min(scaling.highs)
    if not len(scaling.flagged):
        return scaled
    return numbers.graph.joined([scaled, gaps.floats().Gather(scaling.flagged, axis=1)])


def _one_hot(column: Value, levels: tuple[str, ...]) -> Value:
    """Each distinct cell is matched once. A new category sets no column."""
    distinct, _, places = column.Unique(outputs=3)
    distinct = distinct.Unsqueeze([1])
    matches = [distinct.RegexFullMatch(pattern=f"{_BLANK}*(?:{_spellings(level)}){_BLANK}*") for level in levels]
    return column.graph.joined(matches).floats().Gather(places, axis=0)


def _spellings(level: str) -> str:
    """A pattern in RE2's syntax for the cells that `cells.category` reads as this level."""
    if level == cells.GAP:
        return "|".join(map(_loosely, sorted(cells.GAPS)))
    if not level.isdecimal():
        return _loosely(level)
    zero = _loosely("0")
    truths = [_loosely(word) for word, truth in cells.TRUTHS.items() if f"{truth:g}" == level]
    return "|".join([f"{zero}*{_loosely(level)}(?:{_loosely('.')}{zero}*)?", *truths])


def _loosely(text: str) -> str:
    """A pattern for `text` in any letter case, spacing or Unicode form."""
    pattern, at, sources = "", 0, _sources()
    while at < len(text):
        longest_first = (text[at : at + size] for size in range(LONGEST_EXPANSION, 1, -1))
        piece = next((part for part in longest_first if part in sources), text[at])
        letters = "".join(map(_letter, piece))
        pattern += letters if len(piece) == 1 else f"(?:{letters}|{_any_of(sources[piece])})"
        at += len(piece)
    return pattern


@cache
def _letter(letter: str) -> str:
    if letter == " ":
        return f"{_BLANK}+"
    forms = {letter, *_sources().get(letter, ())}
    return _any_of(forms | {unicodedata.normalize("NFD", form) for form in forms})


def _any_of(forms: Iterable[str]) -> str:
    """Users' text goes into a pattern only as letters, digits and code points."""
    written = ("".join(one if one.isalnum() else f"\\x{{{ord(one):x}}}" for one in form) for form in sorted(forms))
    return f"(?:{'|'.join(written)})"


def _tidied(text: str) -> str:
    return cells.tidy(f"|{text}|")[1:-1]


@cache
def _sources() -> dict[str, set[str]]:
    """For a tidy letter or a few, the other characters of Unicode's basic plane that are read as it."""
    sources = defaultdict(set)
    for character in map(chr, [*range(0xD800), *range(0xE000, 0x10000)]):
        if (tidy := _tidied(character)) != character and " " not in tidy:
            sources[tidy].add(character)
    return dict(sources)
