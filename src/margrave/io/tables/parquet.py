"""A Parquet file, or a folder of them, in pieces that are read one by one or by the workers of a cluster."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from margrave.arrays import Indices

# Cells in a piece: few enough for any worker's memory, and enough that a row group is seldom unpacked twice.
PIECE_CELLS = 1 << 23

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Piece:
    """`count` rows of a file, from its row `start`. `partition` has the columns that its folders' names give."""

    path: str
    start: int
    count: int
    partition: dict[str, str | None]

    def read(self, rows: Indices | None = None, column: str | None = None) -> pl.DataFrame:
        """All of the piece, or some rows or one column of it."""
        with _scanned(self.path, self.partition) as table:
            table = table.slice(self.start, self.count)
            frame = (table if column is None else table.select(pl.selectors.by_name(column))).collect()
        return frame if rows is None else frame[rows]


def pieces_of(path: str) -> tuple[list[Piece], list[str]]:
    """The pieces of a file, or of all the data files under a folder; and their columns."""
    root, pieces, columns = Path(path).absolute(), [], list[str]()
    if (root / "_delta_log").is_dir():
        raise ValueError(f"{path} is a Delta table, whose files include deleted rows. Export it as plain Parquet.")
    for file in filter(is_parquet, data_files(root)) if root.is_dir() else [root]:
        pairs = (unquote(folder).split("=", 1) for folder in file.relative_to(root).parts[:-1] if "=" in folder)
        partition = {name: None if value == _NULL_PARTITION else value for name, value in pairs}
        with _scanned(str(file), partition) as table:
            names, count = table.collect_schema().names(), table.select(pl.len()).collect().item()
        if odd := set(names) ^ set(columns := columns or names):
            raise ValueError(f"{file} differs from the files before it in {sorted(odd)}. Give all the same columns.")
        step = max(PIECE_CELLS // len(names), 1)
        pieces += [Piece(str(file), start, min(step, count - start), partition) for start in range(0, count, step)]
    if not pieces:
        raise ValueError(f"{path} has no rows in Parquet files. Name a table's file, or a folder of .parquet files.")
    return pieces, columns


def is_parquet(file: Path) -> bool:
    return file.suffix.lower() in (".parquet", ".pq", ".parq")


def data_files(folder: Path) -> list[Path]:
    """The files at any depth, with part 2 before part 10.

    As in Spark and Arrow, names that start with a dot or an underscore hold checksums, backups or unfinished work.
    """
    found = (one for one in folder.rglob("*") if one.is_file())
    data = (one for one in found if not any(re.match(r"\.|_[^=]*$", part) for part in one.relative_to(folder).parts))
    return sorted(data, key=lambda one: [re.sub(r"\d+", lambda run: run[0].zfill(20), part) for part in one.parts])


@contextmanager
def _scanned(path: str, partition: dict[str, str | None]) -> Iterator[pl.LazyFrame]:
    """One file, whose name is taken as it is and not as a pattern."""
    try:
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        lacking = [name for name in partition if name not in table.collect_schema()]
        yield table.with_columns(pl.lit(partition[name], pl.String).alias(name) for name in lacking)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"{path} cannot be read as Parquet ({error}). Is it cut short? Write it again.") from error
