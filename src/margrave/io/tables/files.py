"""Opening a data file of any format, to be read whole or in chunks."""

import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import BadZipFile, ZipFile

import polars as pl

from margrave.io import text
from margrave.io.atomic import FilePath
from margrave.io.compression import reading
from margrave.io.tables import arff
from margrave.io.tables.ambiguity import Spellings
from margrave.io.tables.delimited import Dialect
from margrave.io.tables.memory import check_room, check_room_for_polars
from margrave.io.tables.options import ReadOptions
from margrave.io.tables.parquet import pieces_of
from margrave.io.tables.rows import data_rows

# Cells in a chunk of a Parquet file, a workbook or ARFF: about as many as in a block of text.
CHUNK_CELLS = 1 << 20
# A chunk grows by its usual size for each WIDE columns, as each column has a fixed cost; but at most to MOST_CHUNKS.
WIDE = 1000
MOST_CHUNKS = 8
# What Polars takes for a cell, not counting long text.
CELL_BYTES = 16
# The memory that joining, converting and encoding a whole table takes, as a multiple of the table's own.
WORKING_COPIES = 3

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*\[?\s*\{\s*"[^"\n]*"\s*:')
_NUMBER = rb"[+-]?[\d.]+(?:e[+-]?\d+)?"
# After any comments and rows with no entries, a line that starts with a label and an index:value entry.
_LIBSVM = re.compile(
    rb"(?:\xef\xbb\xbf)?(?>[ \t]*(?:%b[ \t]*)?(?:#.*)?\r?\n)*[ \t]*%b[ \t]+(?:qid:\d+[ \t]+)?\d+:[^\s,;:]*(?:\s|$)"
    % (_NUMBER, _NUMBER),
    re.IGNORECASE,
)


@dataclass(frozen=True)
class DataFile:
    """A file that can be read more than once. `name` is what the user calls it."""

    path: str
    name: str
    start: bytes
    options: ReadOptions

    @property
    def is_libsvm(self) -> bool:
        return _LIBSVM.match(self.start) is not None

    def chunks(self) -> Iterator[pl.DataFrame]:
        """The rows in order. Parquet keeps its types; other cells are text, or null if empty."""
        check_room_for_polars()
        if self.start.startswith(_PARQUET):
            return self._parquet()
        if self.is_libsvm:
            raise ValueError(f"{self.name} is LIBSVM text, but this needs a table with named columns.")
        if self.start.startswith(_WORKBOOKS):
            return self._sheet()
        if self._dialect is None:
            return self._arff()
        return data_rows(self._delimited(self._dialect), self._dialect.header, self.name)

    def whole(self) -> pl.DataFrame:
        chunks, size = [], 0
        for chunk in self.chunks():
            chunks.append(chunk)
            size += CELL_BYTES * chunk.height * chunk.width + int(chunk.estimated_size())
            check_room(WORKING_COPIES * size, self.name)
        return pl.concat(chunks, how="vertical_relaxed", rechunk=True)

    def spellings(self, chunks: Callable[[], Iterator[pl.DataFrame]] | None = None) -> Spellings:
        """What settles this file's ambiguous numbers and dates. `chunks` saves reading it again."""
        if self.start.startswith(_WORKBOOKS):
            from margrave.io.tables.workbook import has_percent_formats

            return Spellings(chunks or self.chunks, ",", has_percent_formats(self.path))
        dialect = None if self.start.startswith(_PARQUET) else self._dialect
        return Spellings(chunks or self.chunks, dialect.separator if dialect else ",")

    @cached_property
    def _dialect(self) -> Dialect | None:
        """None for ARFF."""
        with text.reading_text(self.path) as file:
            first = next(text.blocks(file), "")
            if _LIBSVM.match(first[: len(self.start)].encode()):
                raise ValueError(f"{self.name} is LIBSVM text in {file.encoding}. Save it as ASCII or UTF-8.")
        if _JSON.match(first):
            raise ValueError(f"{self.name} is JSON, which is not read as a table. Save it as CSV or Parquet.")
        return None if arff.START.match(first) else Dialect.find(first, self.name, self.options)

    def _delimited(self, dialect: Dialect) -> Iterator[pl.DataFrame]:
        with text.reading_text(self.path) as file:
            blocks = text.blocks(file, text.BLOCK * _chunks_in_one(len(dialect.header.names)))
            yield from dialect.frames(blocks, self.name)

    def _arff(self) -> Iterator[pl.DataFrame]:
        with text.reading_text(self.path) as file:
            yield from arff.frames(file, self.name, CHUNK_CELLS)

    def _sheet(self) -> Iterator[pl.DataFrame]:
        from margrave.io.tables.workbook import read_sheet

        frame, header = read_sheet(self.path, self.name, self.options)
        return data_rows(frame.iter_slices(CHUNK_CELLS // frame.width), header, self.name)

    def _parquet(self) -> Iterator[pl.DataFrame]:
        pieces, columns = pieces_of(self.path)
        size = max(CHUNK_CELLS // len(columns), 1) * _chunks_in_one(len(columns))
        for piece in pieces:
            check_room(CELL_BYTES * WORKING_COPIES * piece.count * len(columns), self.name)
            yield from piece.read().select(pl.selectors.by_name(columns)).iter_slices(size)


@contextmanager
def open_data(path: FilePath, options: ReadOptions | None = None) -> Iterator[DataFile]:
    """A file, compressed or not; a folder of Parquet files; or "-".

    What cannot be read twice in place is first copied to a temporary file.
    """
    path, options = os.fspath(path), options or ReadOptions()
    if os.path.isdir(path):
        yield DataFile(path, path, _PARQUET, options)
        return
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        with reading(path) as file:
            start = file.read(1 << 16)
            if path == "-" or not os.path.isfile(path) or _packed_binary(path, start):
                path = _copy(start, file, name, stack)
        if start.startswith(_WORKBOOKS[0]):
            with suppress(BadZipFile, zlib.error), ZipFile(path) as archive:
                members = [one for one in archive.namelist() if not one.endswith("/") and "__MACOSX" not in one]
                if len(members) == 1:  # A workbook has many.
                    with archive.open(members[0]) as member:
                        first = member.read(1 << 16)
                        path, start = _copy(first, member, name, stack), first
        try:
            yield DataFile(path, name, start, options)
        except ValueError as error:
            if name != path and path in str(error):  # The user has never heard of the copy.
                raise ValueError(str(error).replace(path, name)) from error
            raise


def _chunks_in_one(columns: int) -> int:
    return min(1 + columns // WIDE, MOST_CHUNKS)


def _copy(start: bytes, rest: IO[bytes], name: str, stack: ExitStack) -> str:
    folder = stack.enter_context(TemporaryDirectory(prefix="margrave-"))
    with open(os.path.join(folder, os.path.basename(name)), "wb") as copy:
        copy.write(start)
        shutil.copyfileobj(rest, copy)
    return copy.name


def _packed_binary(path: str, start: bytes) -> bool:
    with open(path, "rb") as file:
        return start.startswith((_PARQUET, *_WORKBOOKS)) and file.read(4) != start[:4]
