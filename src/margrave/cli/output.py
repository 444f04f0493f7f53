"""What commands print and write."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields, is_dataclass
from math import isfinite
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from margrave.io.compression import compressing

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Printout:
    """A result in two forms: `text` for people, and `facts` for --json."""

    text: str
    facts: Mapping[str, Any]

    def __add__(self, other: "Printout") -> "Printout":
        return Printout("\n".join(filter(None, (self.text, other.text))), {**self.facts, **other.facts})

    def __str__(self) -> str:
        return self.text


def show(result: Any, as_json: bool) -> None:
    """Print a result as it prints itself, or as JSON: an `Printout`, a dataclass, or a dict or list of such."""
    click.echo(json.dumps(to_json(result), indent=2) if as_json else str(result))


def to_json(value: Any) -> Any:
    """`value` in JSON's types. NaN and infinity, which JSON lacks, become null."""
    if isinstance(value, Printout):
        value = value.facts
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, float):
        return value if isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)


def saved(path: str) -> Printout:
    return Printout(titled(("Saved", path)), {"path": path})


def titled(*lines: tuple[str, Any]) -> str:
    """Lines that each start with a title, as a fit's summary does."""
    return "\n".join(f"{title:<10} {text}" for title, text in lines)


def grid(rows: Sequence[Sequence[Any]]) -> str:
    """Rows in columns, the first to the left and the rest to the right."""
    texts = [[_printable(_written(cell)) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*texts, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in texts)


def _written(cell: Any) -> str:
    """A figure that is undefined, such as the precision of a class that is never predicted, is a dash."""
    return str(cell) if not isinstance(cell, float) else f"{cell:.4f}" if isfinite(cell) else "-"


def _printable(text: str) -> str:
    """A label must not move the cursor or recolour the terminal."""
    return text if text.isprintable() else repr(text)


def on_terminal() -> bool:
    """Whether anyone is there to watch a progress bar."""
    return sys.stderr.isatty()


@contextmanager
def destination(path: str | None) -> Iterator[BinaryIO]:
    """A file, compressed if its name asks for that; or standard output, for None or "-"."""
    with nullcontext(sys.stdout.buffer) if path is None or path == "-" else compressing(path) as file:
        yield file
    sys.stdout.flush()


def write_table(frames: Iterable["pl.DataFrame"], path: str | None, as_json: bool = False) -> None:
    """Write rows as CSV, or as TSV or a JSON array of objects if the name ends so. None is standard output."""
    from margrave.io.tables import csv_bytes

    name = re.sub(r"\.(gz|bz2|xz)$", "", (path or "").lower())
    if name.endswith((".parquet", ".xlsx", ".xls", ".zip")):
        raise ValueError(f"The output is text, so {path} would not open. End its name in .csv, .tsv or .json.")
    as_json, separator = as_json or name.endswith(".json"), "\t" if name.endswith(".tsv") else ","
    with destination(path) as file:
        for turn, frame in enumerate(frames):
            if as_json:
                objects = frame.write_ndjson()[:-1].replace("\n", ",\n")
                file.write(f"{',' if turn else '['}\n{objects}".encode())
            else:
                file.write(csv_bytes(frame, not turn, separator))
        if as_json:
            file.write(b"\n]\n")
