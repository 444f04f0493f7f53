"""CSV in which no cell becomes a formula when a spreadsheet opens it."""

from io import BytesIO

import polars as pl

_FORMULA = r"^(?:\s*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER = r"^ *[+-](?:[0-9][0-9.,]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?%? *$"


def csv_bytes(frame: pl.DataFrame, header: bool, separator: str = ",") -> bytes:
    """The rows in UTF-8. Text that starts like a formula, and is not just a number, gets an apostrophe in front."""
    content = BytesIO()
    for part in (pl.DataFrame([frame.columns], orient="row"), frame) if header else (frame,):
        pl.DataFrame([*map(_formulas_escaped, part)]).write_csv(content, include_header=False, separator=separator)
    return content.getvalue()


def _formulas_escaped(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time):
        return column
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = column.cast(pl.String)
    else:  # Lists, durations and the like, for which CSV has no form.
        text = pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    if not (risky := text.str.contains(_FORMULA)).any():
        return text
    return ("'" + text).zip_with(risky & ~text.str.contains(_NUMBER), text).alias(column.name)
