"""CSV, TSV and tables with spaces between their cells, a block at a time."""

import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from io import StringIO
from itertools import count, islice

import numpy as np
import polars as pl

from margrave.io.tables.header import FIRST_ROWS, Header, Row, are_generated, usual_width
from margrave.io.tables.options import ReadOptions
from margrave.io.tables.quoting import StrayQuote, fits, has_standard_quoting, read_row
from margrave.io.tables.rows import trimmed

# In order of preference: a comma is the likeliest to occur inside a cell.
SEPARATORS = "\t;|,"
# As a separator, it stands for any run of spaces and tabs.
SPACE = " "
# In a real table, at least this share of the first rows have one length.
REGULAR = 0.9

# A first line by which Excel is told the separator.
_DECLARED = re.compile(r"sep=([\t -~])\n")
# One named column of numbers. Where the semicolon separates cells, a decimal comma is given no quotes.
_DECIMAL_COMMAS = re.compile(r"[^,;|\t\n]+\n(?=[^,]*,)(?:[+-]?[\d.]*(?:,\d+)?\n)+")
_NUMBER = re.compile(r" *[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)? *")


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: Header
    # The number of lines before the data.
    start: int

    @staticmethod
    def find(text: str, source: str, options: ReadOptions) -> "Dialect":
        """From the first block of a file."""
        declared = _DECLARED.match(text)
        text = "\n" + text[declared.end() :] if declared else text
        separator = options.separator or (declared[1] if declared else _separator(text, options.expected))
        rows, lengths = _first_rows(text, separator)
        header = Header.find(rows, source, options)
        return Dialect(separator, header, sum(lengths[: header.skipped]))

    def frames(self, blocks: Iterator[str], source: str) -> Iterator[pl.DataFrame]:
        """A frame of text for each block. `read_row` defines the reading, and Polars does the blocks that are plain."""
        blocks = map(_single_spaced, blocks) if self.separator == SPACE else blocks
        blocks = _without_last_empty_lines(blocks) if len(self.header.names) == 1 else blocks
        line, block = 1 + self.start, next(blocks).split("\n", self.start)[-1]
        trusted = False
        while block or (block := next(blocks, "")):
            if (frame := self._plain(block)) is None:
                trusted = trusted or has_standard_quoting([*StringIO(block)], self.separator, len(self.header.names))
                frame, used, block = self._row_by_row(block, blocks, line, source, trusted)
            else:
                used, block = len(frame), ""
            line += used
            yield frame

    def _plain(self, block: str) -> pl.DataFrame | None:
        """The block's rows, if each is one line of the header's length, with quotes only around whole cells."""
        names, quoted, content = self.header.names, '"' in block, block.encode()
        if len(names) == 1 or block.startswith("\ufeff") or (quoted and not self._well_quoted(block)):
            return None
        codes = outside = np.frombuffer(content, np.uint8)
        if quoted:
            outside = codes[~np.logical_xor.accumulate(codes == ord('"'))]
        rows = int(np.count_nonzero(outside == ord("\n")))
        # Polars refuses a long row, so if the separators add up then no row is short.
        if np.count_nonzero(outside == ord(self.separator)) != (len(names) - 1) * rows:
            return None
        try:
            frame = pl.read_csv(content, has_header=False, separator=self.separator, infer_schema=False)
            frame.columns = names
        except pl.exceptions.PolarsError:
            return None
        blanks = rows * (len(names) if self.separator.isspace() else 1)
        unpadded = not quoted and block.isascii() and np.count_nonzero(codes <= ord(" ")) == blanks
        return frame if unpadded else trimmed(frame)

    def _well_quoted(self, block: str) -> bool:
        mark = f"\\x{ord(self.separator):02x}"
        return pl.Series([block]).str.contains(rf'\A(?:(?:[^"{mark}\n]*|"(?:[^"\n]|"")*")[{mark}\n])*\z').item()

    def _row_by_row(
        self, block: str, later: Iterator[str], line: int, source: str, trusted: bool
    ) -> tuple[pl.DataFrame, int, str]:
        """The block's rows, the lines that they took, and what is left of any later block that the last ran into."""
        lines, rows, at, width = list(StringIO(block)), [], 0, len(self.header.names)
        end = len(lines)
        while at < end:
            try:
                row, length = read_row(partial(_lines_from, at, lines, later), self.separator, width, trusted)
            except StrayQuote:
                raise ValueError(
                    f'{source}, line {line + at}: a quote (") is not closed in its row. Close it, or remove it.'
                ) from None
            if width == 1 and lines[at] == "\n":  # Spreadsheets write a gap so.
                warnings.warn(f"{source} has one column, so an empty line counts as a row with a gap.", stacklevel=2)
            if width == 1 or lines[at] != "\n":
                rows.append(row if len(row) == width else self._fitted(row, f"{source}, line {line + at}"))
            at += length
        frame = pl.DataFrame(rows, dict.fromkeys(self.header.names, pl.String), orient="row")
        return trimmed(frame), at, "".join(lines[at:])

    def _fitted(self, row: list[str], where: str) -> list[str]:
        width = len(self.header.names)
        if not fits(row, width) and "".join(row).strip():
            remedy = f"Put quotes around any cell that holds {self.separator!r}" if len(row) > width else "Complete it"
            raise ValueError(
                f"{where}: the row has {len(row)} cell{'s' * (len(row) > 1)}, but the header has {width}. "
                f"{remedy}, or delete the line: {self.separator.join(row)[:60]!r}"
            )
        return (row + [""] * width)[:width]


def _separator(text: str, expected: Collection[str]) -> str:
    """The separator that cuts the most of the first rows to one length."""
    if _DECIMAL_COMMAS.fullmatch("".join(islice(_lines(text), FIRST_ROWS))):
        return ";"
    found = {separator: _first_rows(text, separator)[0] for separator in SEPARATORS + SPACE}
    shapes = {separator: usual_width(rows) for separator, rows in found.items()}
    best = max((one for one in SEPARATORS if shapes[one][0] > 1), key=lambda one: shapes[one][1], default=None)
    names = set(map(str.casefold, expected))
    irregular = best is None or shapes[best][1] < REGULAR
    if irregular and next(_lines(text), "").strip(' "\n').casefold() in names:  # One column, which may hold anything.
        return "\t"
    # Spaces also occur inside cells, so they need more evidence than the others.
    (width, share), numbers = shapes[SPACE], _numbers_in_a_row(found[SPACE])
    if best is None or shapes[best][1] < 1 / 2:
        first = found[SPACE][0] if text else []
        named = (are_generated(names) and share == 1) or not names.isdisjoint(map(str.casefold, first))
        named = named or bool(re.match(r'"[^"\n]*"( "|\n"[^"\n]*" )', text))  # As R quotes names.
        spaced = (share == 1 and (numbers or width > 2)) or (share > 1 / 2 and (numbers > 1 or named))
    else:
        gain = numbers - _numbers_in_a_row(found[best])
        spaced = (share >= shapes[best][1] and gain > 1) or (share > shapes[best][1] and gain >= 0 and numbers > 0)
    return SPACE if spaced and width > 1 else best or ","


def _numbers_in_a_row(rows: list[Row]) -> int:
    """The number of cells that are plain numbers, in a typical row of data."""
    counts = sorted(sum(bool(_NUMBER.fullmatch(cell)) for cell in row) for row in rows[-9:] if any(row))
    return counts[len(counts) // 2] if counts else 0


def _first_rows(text: str, separator: str) -> tuple[list[Row], list[int]]:
    """The first rows, and the number of lines that each takes."""
    source = map(_single_spaced, _lines(text)) if separator == SPACE else _lines(text)
    lines = list(islice(source, 1))
    rows: list[Row] = []
    lengths: list[int] = []
    while len(rows) < FIRST_ROWS and (line := next(_lines_from(at := sum(lengths), lines, source), "")):
        width = len(rows[-1]) if rows and len(rows[-1]) > 1 else 0  # The table's is not known yet.
        try:
            row, length = read_row(partial(_lines_from, at, lines, source), separator, width)
        except StrayQuote:
            row, length = line[:-1].split(separator), 1
        rows.append(row[1:] if separator == SPACE and row[0] == "#" else row)  # As NumPy writes a header.
        lengths.append(length)
    return rows, lengths


def _lines_from(start: int, lines: list[str], later: Iterator[str]) -> Iterator[str]:
    """`lines[start:]`, and then those of the `later` blocks, which are added to `lines`."""
    for at in count(start):
        if at == len(lines):
            lines += StringIO(next(later, ""))
        if at == len(lines):
            return
        yield lines[at]


def _single_spaced(block: str) -> str:
    return "\n".join(" ".join(line.split()) for line in block.split("\n"))


def _without_last_empty_lines(blocks: Iterator[str]) -> Iterator[str]:
    held = ""
    for block in blocks:
        if filled := block.rstrip("\n"):
            yield f"{held}{filled}\n"
            held = block[len(filled) + 1 :]
        else:
            held += block


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r".*\n", text))
