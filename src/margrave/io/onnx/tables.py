"""An Auto model's columns as inputs, and their encoding, as `workflows.tables.encoding` has it."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import zip_longest

import numpy as np
from sklearn.base import BaseEstimator

from margrave.io.onnx.graph import DOUBLE, STRING, Graph, Value, input_names, refusal
from margrave.runtime.messages import listed
from margrave.workflows.tables import cells
from margrave.workflows.tables.columns import UNIX_UNITS
from margrave.workflows.tables.cycles import PERIODS
from margrave.workflows.tables.gap_codes import UNSEEN_CODES
from margrave.workflows.tables.kinds import Field
from margrave.workflows.tables.scaling import Scaling
from margrave.workflows.tables.schema import SparseSchema

_BLANK = r"[\s\v\x{1c}-\x{1f}\x{85}\p{Z}\x{200b}\x{feff}]"
# The most letters that one character of a cell becomes, as "ﬃ" does.
LONGEST_EXPANSION = 3


def encoded(graph: Graph, model: BaseEstimator) -> Value:
    """Declare the model's inputs, and return the rows that its SVM takes."""
    schema, encoding = model.schema_, model.encoding_
    if names := [field.name for field in schema.used["text"]]:
        raise refusal(f"The text column {listed(names)}", "Drop it, or read it as categories")
    if not (encoding.levels or schema.named or schema.used["date"]):
        numbers = graph.input("X", DOUBLE, len(schema.fields)).Gather(schema.kept, axis=1)
        if isinstance(schema, SparseSchema):
            return numbers * encoding.scaling.factors
        return _scaled(numbers, encoding.scaling, schema.used["number"])
    columns = defaultdict(list)
    for field, name in zip(schema.fields, input_names(field.name for field in schema.fields), strict=True):
        if field.kind != "dropped":
            columns[field.kind].append(graph.input(name, STRING if field.kind == "category" else DOUBLE))
    parts = [_one_hot(*pair) for pair in zip(columns["category"], encoding.levels, strict=True)]
    dates = [_date_features(*pair) for pair in zip(columns["date"], schema.used["date"], strict=True)]
    if columns["number"] or dates:
        numbers = graph.joined([column.Unsqueeze([1]) for column in columns["number"]] + dates)
        parts.insert(0, _scaled(numbers, encoding.scaling, schema.used["number"]))
    return graph.joined(parts)


def _date_features(column: Value, field: Field) -> Value:
    """From seconds since 1970, or from Unix times in the unit that they had in training."""
    seconds = column.Unsqueeze([1]) / UNIX_UNITS.get(field.unit, 1.0)
    for code in field.gap_codes:
        seconds = seconds.Equal(code).Where(np.nan, seconds)
    angles = seconds.Mod(PERIODS.astype(np.float64), fmod=1) * (2 * np.pi / PERIODS)
    cosines = (angles + np.pi / 2).Sin()  # Older releases of ONNX Runtime have no cosine in float64.
    return column.graph.joined([seconds, angles.Sin(), cosines])


def _gaps(numbers: Value, scaling: Scaling, fields: Sequence[Field]) -> Value:
    """`fields` are those of the number columns, which come before the dates' features."""
    dates = len(scaling.fills) - len(fields)

    def holding(codes: Iterable[tuple[float, ...]], found: Value) -> Value:
        for one_each in zip_longest(*codes, *[()] * dates, fillvalue=np.nan):
            found = found.Or(numbers.Equal(np.array(one_each)))
        return found

    below, above = (np.r_[bounds[: len(fields)], np.full(dates, np.nan)] for bounds in scaling.code_bounds)
    far = holding((one.real_codes for one in fields), (numbers < below).Or(numbers > above).Not()).Not()
    places = far.NonZero().Transpose()  # Only these few cells are compared with every code.
    coded = numbers.GatherND(places).Unsqueeze([1]).Equal(UNSEEN_CODES).floats().ReduceSum([1], keepdims=0) > 0.0
    unusable = (numbers.Abs() < np.inf).Not().Or(far.ScatterND(places, coded))
    return holding((one.gap_codes for one in fields), unusable)


def _scaled(numbers: Value, scaling: Scaling, fields: Sequence[Field]) -> Value:
    gaps = _gaps(numbers, scaling, fields)
    offsets = gaps.Where(0.0, numbers - scaling.fills)
    if len(scaling.asinh_columns):
        knees, transformed = np.ones(len(scaling.fills)), np.zeros(len(scaling.fills), bool)
        knees[scaling.asinh_columns], transformed[scaling.asinh_columns] = scaling.knees, True
        size = (offsets.Abs() / knees).Min(1e150)  # ONNX Runtime has no asinh in float64.
        asinh = offsets.Sign() * (size + (size * size + 1.0).Sqrt()).Log()
        offsets = numbers.graph.node("Where", transformed, asinh, offsets)
    scaled = ((offsets - scaling.centres) * scaling.factors).Max(scaling.lows).Min(scaling.highs)
    if len(scaling.omitted):
        scaled = scaled.Gather(np.delete(np.arange(len(scaling.fills)), scaling.omitted), axis=1)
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
    truths = [_loosely(word) for word, truth in cells.BOOLEANS.items() if f"{truth:g}" == level]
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
