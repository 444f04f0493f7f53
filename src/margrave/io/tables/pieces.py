"""Parquet files in pieces, which the workers of a cluster read for themselves."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from margrave.arrays import Indices
from margrave.io.tables.files import scan_parquet

# Cells in a piece: few enough for any worker's memory, enough to dwarf a task's overhead.
PIECE_CELLS = 1 << 23


@dataclass(frozen=True)
class Piece:
    """`count` rows of a file, from its row `start`."""

    path: str
    start: int
    count: int

    def read(self, rows: Indices | None = None, column: str | None = None) -> pl.DataFrame:
        """All of the piece, or some rows or one column of it."""
        table = scan_parquet(self.path).slice(self.start, self.count)
        try:
            frame = (table if column is None else table.select(pl.selectors.by_name(column))).collect()
        except pl.exceptions.PolarsError as error:
            raise _unreadable(self.path, error) from error
        return frame if rows is None else frame[rows]


def pieces_of(path: str) -> tuple[list[Piece], list[str]]:
    """The pieces of a file, or of all the files under a folder in order of name; and their columns."""
    root, pieces, columns = Path(path).resolve(), [], list[str]()
    found = (one for one in root.rglob("*") if one.suffix.lower() in (".parquet", ".pq") and one.is_file())
    for file in map(str, sorted(found) if root.is_dir() else [root]):
        try:
            table = scan_parquet(file)
            names, count = table.collect_schema().names(), table.select(pl.len()).collect().item()
        except pl.exceptions.PolarsError as error:
            raise _unreadable(file, error) from error
        if odd := set(names) ^ set(columns := columns or names):
            raise ValueError(f"{file} differs from the files before it in {sorted(odd)}. Give all the same columns.")
        step = max(PIECE_CELLS // len(names), 1)
        pieces += [Piece(file, start, min(step, count - start)) for start in range(0, count, step)]
    if not pieces:
        raise ValueError(f"{path} has no rows in Parquet files. Name a .parquet file, or a folder of them.")
    return pieces, columns


def _unreadable(path: str, error: Exception) -> ValueError:
    return ValueError(f"{path} cannot be read as Parquet, which a cluster needs ({error}). Write it as Parquet.")
