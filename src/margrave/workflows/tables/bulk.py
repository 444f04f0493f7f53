"""Long columns of text, a column at a time. `cells` defines what they mean; this takes the common forms faster."""

import polars as pl

from margrave.workflows.tables import cells

# Cells that have two readings: a number's mark may be decimal or not, and a date's day may be first or second.
AMBIGUOUS = {
    "number": r"^(\D*[1-9]\d{0,2})([.,])(\d{3})((?:[eE][+-]?\d+)?\D*)$",
    "date": r"^\s*(0?[1-9]|1[0-2])[-/](0?[1-9]|1[0-2])[-/](\d{4}|\d{2})\b",
}
_TELLING = {"number": r"\d[.,]|[.,]\d", "date": r"^\s*\d{1,2}[-/]\d{1,2}[-/]\d\d"}
# So many cells of a column decide its spelling.
WITNESSES = 200


def ambiguous(texts: pl.Series, kind: str) -> pl.Series:
    return texts.str.contains(AMBIGUOUS[kind])


def spelling(texts: pl.Series, kind: str) -> str | None:
    """`cells.decimal_mark` or `cells.date_order`, of the first cells that can tell and a few that cannot."""
    judge = cells.decimal_mark if kind == "number" else cells.date_order
    for part in texts.head(10 * WITNESSES), texts:
        marked = part.filter(part.str.contains(_TELLING[kind])).unique(maintain_order=True)
        unsure = ambiguous(marked, kind)
        if shown := judge([*marked.filter(~unsure).head(WITNESSES), *marked.filter(unsure).head(WITNESSES)]):
            break
    return shown


def respelled(texts: pl.Series, kind: str, spelling: str) -> pl.Series:
    """The cells, with the ambiguous ones in a form that has only the reading that `spelling` gives them."""
    if kind == "date":  # With dots, the day is always first.
        return texts.str.replace(AMBIGUOUS[kind], "${1}.${2}.${3}" if spelling == "dmy" else "${2}.${1}.${3}")
    rows = ambiguous(texts, kind).arg_true()
    some = texts[rows]
    decimal, whole = (some.str.replace(AMBIGUOUS[kind], form) for form in ("${1}${2}${3}0${4}", "${1}${3}${4}"))
    return texts.clone().scatter(rows, decimal.zip_with(some.str.contains(rf"\d[{spelling}]\d"), whole))
