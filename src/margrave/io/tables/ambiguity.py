"""Cells such as 1,234 and 03/04/2020, which mean what the rest of their file says, whichever chunk they are in."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property

import polars as pl

from margrave.workflows.tables import bulk, cells
from margrave.workflows.tables.columns import numbers
from margrave.workflows.tables.kinds import SAMPLE_CELLS, Field, field_of

# Digits that float64 would not give back: leading zeros, or too many.
_CODE = r"^(?:0[0-9]+|[0-9]{16,})$"


class Spellings:
    """Rewrites a file's ambiguous cells so that they can be read only one way.

    With `percent_formats`, the file is a workbook in which a cell that shows 12% holds 0.12.
    """

    def __init__(
        self, chunks: Callable[[], Iterator[pl.DataFrame]], separator: str, percent_formats: bool = False
    ) -> None:
        self._chunks, self._separator, self._percent_formats = chunks, separator, percent_formats
        self._fractions: dict[str, bool] = {}
        self._settled: dict[str, str] = {}

    def for_training(self, frame: pl.DataFrame, words: Collection[str], target: str) -> pl.DataFrame:
        """The whole table. The columns `words` stay as they are, and `target` stays text.

        Numbers with a decimal point, which is what a model assumes, come back as float64. Any other column that
        shows its own spelling is left for the model to learn it.
        """
        texts = [column for column in frame if column.dtype == pl.String and column.name not in words]
        plain = _plain_numbers([column for column in texts if column.name != target], ".")
        ambiguous = _ambiguous(texts, "number")
        unsure = (one for one in texts if one.name in ambiguous and not bulk.spelling(one, "number"))
        fields = {one.name: Field(one.name, "number") for one in unsure if _holds_numbers(one)}
        frame = self.apply(frame, fields, target)
        codes = _matching([one for one in texts if one.name in plain], lambda cells: cells.str.contains(_CODE))
        kept = codes | {name for name in plain if self._settled.get(name) == ","}
        return _replaced(frame, {name: read for name, read in plain.items() if name not in kept})

    def apply(self, chunk: pl.DataFrame, fields: Mapping[str, Field], target: str = "") -> pl.DataFrame:
        """`fields` says, by column, what a model expects there and how its training table spelled it.

        A column of plain numbers, other than `target`, comes back as float64, which no model needs to read again.
        """
        texts = [column for column in chunk if column.name in fields and column.dtype == pl.String]
        numeric, dates = ([one for one in texts if fields[one.name].kind == kind] for kind in ("number", "date"))
        mark = "," if numeric and self._separator != "," and self._common_mark == "," else "."
        plain = _plain_numbers([one for one in numeric if one.name != target], mark)
        sure = {name for name in plain if self._settled.get(name) == mark}
        unsure = _ambiguous([one for one in numeric if one.name not in sure], "number") | _ambiguous(dates, "date")
        self._scan({name: fields[name] for name in unsure - self._settled.keys()})
        for name in sorted(unsure - self._settled.keys()):
            self._settled[name] = self._assumed(chunk[name], fields[name])
        changed = {name: read for name, read in plain.items() if name not in unsure or self._settled[name] == mark}
        for name in unsure - changed.keys():
            if spelling := self._settled[name]:
                changed[name] = bulk.respelled(chunk[name], fields[name].kind, spelling)
        for name in plain.keys() & changed.keys() if self._percent_formats else ():
            if fields[name].percent and self._holds_fractions(name, plain[name]):
                changed[name] = 100 * plain[name]
        return _replaced(chunk, changed)

    def _holds_fractions(self, name: str, values: pl.Series) -> bool:
        """Whether most of a column's numbers are under 100%, in the first chunk that has any."""
        if values.count():
            self._fractions.setdefault(name, 2 * (values.abs() <= 1).sum() >= values.count())
        return self._fractions.get(name, False)

    def _scan(self, fields: Mapping[str, Field]) -> None:
        """Read from the top of the file until each of these columns has shown its spelling."""
        for chunk in self._chunks() if fields else ():
            for name in fields.keys() - self._settled.keys():
                if shown := bulk.spelling(chunk[name], fields[name].kind):
                    self._settled[name] = shown
            if fields.keys() <= self._settled.keys():
                return

    def _assumed(self, column: pl.Series, field: Field) -> str:
        """The spelling of a column that never shows its own; "" leaves the doubt for the model to report."""
        if field.kind == "date":
            return field.spelling
        commas = column.str.contains(",", literal=True).any()
        if self._separator == "," and not commas:
            return "."
        if mark := self._common_mark or field.spelling:
            return mark
        if self._separator == ";":
            mark = "," if commas else "."
            warnings.warn(
                f"Column {column.name!r} has numbers like 1{mark}234, and nothing in the file shows the decimal mark, "
                f"so {mark!r} is taken for it. If it separates thousands, save the numbers without it.",
                stacklevel=2,
            )
        return mark

    @cached_property
    def _common_mark(self) -> str:
        """The decimal mark, if the columns that show one agree."""
        texts = (column for column in next(self._chunks()) if column.dtype == pl.String)
        marks = {mark for column in texts if (mark := bulk.spelling(column, "number")) and _holds_numbers(column)}
        return marks.pop() if len(marks) == 1 else ""


def _plain_numbers(texts: Sequence[pl.Series], mark: str) -> dict[str, pl.Series]:
    """The columns that hold only gaps and numbers as programs write them, in float64."""
    pairs = zip(texts, pl.DataFrame(texts).select(bulk.bare_numbers(pl.all(), mark)), strict=True)
    return {text.name: read for text, read in pairs if read.null_count() == text.null_count() or _gaps(text, read)}


def _gaps(text: pl.Series, read: pl.Series) -> bool:
    unread = text.filter(read.is_null())
    return all(cells.tidy(cell) == cells.GAP for part in (unread.head(1), unread) for cell in part.unique())


def _ambiguous(columns: Sequence[pl.Series], kind: str) -> set[str]:
    return _matching(columns, lambda cells: bulk.ambiguous(cells, kind))


def _matching(columns: Sequence[pl.Series], test: Callable[[pl.Series], pl.Series]) -> set[str]:
    """The columns in which any cell passes. All are tested in one call, as a table may have thousands."""
    if not columns:
        return set()
    passed = test(pl.concat(columns)).fill_null(False).to_numpy().reshape(len(columns), -1)
    return {column.name for column, cells in zip(columns, passed, strict=True) if cells.any()}


def _replaced(frame: pl.DataFrame, columns: Mapping[str, pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([columns.get(column.name, column) for column in frame])


def _holds_numbers(column: pl.Series) -> bool:
    some = column.drop_nulls().gather_every(column.count() // SAMPLE_CELLS + 1).to_numpy()
    return not numbers(some).unreadable or field_of("value", some, None, False, alone=True).kind == "number"
