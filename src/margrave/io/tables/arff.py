"""ARFF, the format of Weka and OpenML. SciPy's reader takes neither strings nor sparse rows."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import polars as pl

from margrave.runtime.messages import listed

START = re.compile(r"(?>\s*%.*\n)*\s*@relation\b", re.IGNORECASE)

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
# As in Weka, commas and spaces both separate values, and % starts a comment.
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Lines = Iterator[tuple[int, str]]


class Attribute(NamedTuple):
    name: str
    nominal: bool
    # The value that a sparse row leaves out.
    default: str | None


def frames(text: Iterable[str], source: str, chunk_cells: int) -> Iterator[pl.DataFrame]:
    """The rows as text. A nominal attribute is categorical, even if its values are numbers."""
    lines = ((number, line) for number, raw in enumerate(text, 1) if (line := raw.strip()) and line[0] != "%")
    attributes = _attributes(lines, source)
    schema = {one.name: pl.Categorical if one.nominal else pl.String for one in attributes}
    rows = (_row(line, attributes, f"{source}, line {number}") for number, line in lines)
    chunk = list(islice(rows, size := chunk_cells // len(attributes) + 1))
    if not chunk:
        raise ValueError(f"{source} has attributes but no rows of data.")
    while chunk:
        yield pl.DataFrame(chunk, schema, orient="row")
        chunk = list(islice(rows, size))


def _attributes(lines: Lines, source: str) -> list[Attribute]:
    """Reads up to the line @data."""
    found: dict[str, Attribute] = {}
    for number, line in lines:
        if line.lower().startswith("@data") and found:
            return list(found.values())
        if not (declared := _ATTRIBUTE.match(line)):
            continue
        name, kind = _value(declared[1]) or "?", declared[2]
        if name in found or kind.lower().startswith("relational"):
            fault = "is declared twice" if name in found else "is relational, which a table cannot hold"
            raise ValueError(f"{source}, line {number}: the attribute {name!r} {fault}. Rename or remove it.")
        levels = _TOKEN.findall(kind)[1:] if kind.startswith("{") else None
        numeric = kind.lower().startswith(("numeric", "real", "integer"))
        found[name] = Attribute(name, levels is not None, _value(levels[0]) if levels else "0" if numeric else None)
    raise ValueError(f"{source} lacks its @attribute lines or its @data line. Copy or write it again.")


def _row(line: str, attributes: list[Attribute], where: str) -> list[str | None]:
    tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
    if "{" in tokens[1:]:
        raise ValueError(f"{where}: the row has a weight in braces. Remove it, or make it an attribute.")
    if line[0] != "{":
        if len(tokens) != len(attributes):
            raise ValueError(
                f"{where}: the row has {len(tokens)} values, but there are {len(attributes)} attributes. "
                f"Write ? for a gap, and put quotes around any value that holds a space: {listed(tokens, 8)}."
            )
        return list(map(_value, tokens))
    row, places = [one.default for one in attributes], tokens[1:-1:2]
    if tokens[-1] != "}" or len(tokens) % 2 or not all(one.isdecimal() and int(one) < len(row) for one in places):
        raise ValueError(f"{where}: a sparse row looks like {{0 1.5, 3 yes}}, with indices below {len(row)}.")
    for place, token in zip(places, tokens[2:-1:2], strict=True):
        row[int(place)] = _value(token)
    return row


def _value(token: str) -> str | None:
    if token[0] in "'\"" and token[-1] == token[0]:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1]).strip() or None
    return None if token == "?" else token
