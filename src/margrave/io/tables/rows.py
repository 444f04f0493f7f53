"""Telling the rows of data under a header from those that are empty, repeat it, or hold units or totals."""

import warnings
from collections.abc import Iterable, Iterator

import polars as pl

from margrave.io.tables.header import FIRST_ROWS, Header, numbers_among
from margrave.workflows.tables import cells

_TOTALS = frozenset({"total", "totals", "grand total", "sum"})


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """The cells without their padding, and null if nothing else is in them."""
    return frame.select(pl.all().str.strip_chars()).select(pl.when(pl.all() != "").then(pl.all()))


def data_rows(frames: Iterable[pl.DataFrame], header: Header, source: str) -> Iterator[pl.DataFrame]:
    """The frames, less any rows that are empty, or that repeat a header which cannot be data."""
    last, skipped, trailing = None, 0, 0
    for frame in frames:
        filler = _filler(frame, header.certain)
        if len(kept := (~filler).arg_true()):
            skipped += trailing + kept[-1] + 1 - len(kept)
            trailing = len(frame) - kept[-1] - 1
            frame = frame.filter(~filler)
            if last is None and frame.width > 1 and header.certain:
                _check_first_row(frame, source)
            yield (last := frame)
        else:
            trailing += len(frame)
    if last is None:
        raise ValueError(f"{source} has column names but no rows of data.")
    if _ends_in_totals(last):
        raise ValueError(f"The last row of {source} holds totals, which are not data. Delete it.")
    if skipped:
        warnings.warn(f"{source}: rows that are empty or repeat the header are skipped ({skipped:,}).", stacklevel=2)


def _filler(frame: pl.DataFrame, repeats: bool) -> pl.Series:
    """In a table of one column, an empty cell is a row with a gap."""
    filler, names = pl.repeat(False, len(frame), eager=True), [name.lower() for name in frame.columns]
    suspects = frame.select(_is_blank(pl.first()) | _names_its_column(0, names[0])).to_series().arg_true()
    if frame.width == 1 or not len(suspects):
        return filler
    found = pl.all_horizontal(_is_blank(pl.all()))
    if repeats:
        found |= pl.all_horizontal(_names_its_column(at, name) for at, name in enumerate(names))
    return filler.scatter(suspects, frame[suspects].select(found).to_series())


def _is_blank(cell: pl.Expr) -> pl.Expr:
    """Empty, or part of a rule such as Markdown draws under a header."""
    return cell.is_null() | cell.str.contains(r"^:?-{3,}:?$")


def _names_its_column(at: int, name: str) -> pl.Expr:
    """A file that was joined on may have kept its byte-order mark, and behind that its quotes."""
    cell = pl.nth(at).str.strip_chars('\ufeff"').str.to_lowercase().fill_null("")
    return cell == ("" if name == f"unnamed: {at}" else name.strip('"'))


def _check_first_row(frame: pl.DataFrame, source: str) -> None:
    """It holds units if all that it has is words, each above a column of numbers; or perhaps if it has only dashes."""
    filled = [at for at, cell in enumerate(frame.row(0)) if cells.tidy(cell) != cells.GAP]

    def heads_numbers(at: int) -> bool:
        first, *below = (cell for cell in frame.to_series(at).head(FIRST_ROWS) if cells.tidy(cell) != cells.GAP)
        return not first[0].isdigit() and not numbers_among([first]) and 1 < len(numbers_among(below)) == len(below)

    if not filled:
        warnings.warn(f"The row under the header of {source} has only gaps. Delete it if it is no data.", stacklevel=2)
    elif all(map(heads_numbers, filled)):
        raise ValueError(f"The row under the header of {source} holds units or notes, not data. Delete it.")


def _ends_in_totals(frame: pl.DataFrame) -> bool:
    (name, first), *rest = [item for item in frame.row(-1, named=True).items() if item[1]] or [("", "")]
    if cells.tidy(first).rstrip(":") not in _TOTALS or (frame[name] == first).sum() > 1:
        return False
    return len(numbers_among([cell for _, cell in rest])) == len(rest) > 0
