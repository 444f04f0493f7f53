"""A file's bytes as text, whatever its encoding, compression and line ends."""

import warnings
from collections.abc import Iterator
from io import TextIOWrapper

import chardet

from margrave.io.atomic import FilePath
from margrave.io.compression import reading

# What spreadsheets save. With more to choose from, a small Windows-1252 file is often taken for something rare.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251", "cp932", "gb18030")
# Characters in a block: enough rows to keep every thread of a prediction busy.
BLOCK = 1 << 22


def encoding_of(path: FilePath, name: str) -> str:
    """The encoding, judged by the first part of the file that is more than plain ASCII."""
    with reading(path) as file:
        while (part := file.read(1 << 16) + file.readline(1 << 16)) and part.isascii() and b"\0" not in part:
            pass
    encoding = chardet.detect(part, include_encodings=ENCODINGS, empty_input_encoding="utf-8")["encoding"]
    if encoding is None:
        raise ValueError(f"{name} is not text. Save it as CSV, Parquet or xlsx.")
    if not encoding.lower().startswith("utf"):
        warnings.warn(f"{name} is read as {encoding}. If its letters come out wrong, save it as UTF-8.", stacklevel=2)
    return encoding


def blocks(path: FilePath, encoding: str) -> Iterator[str]:
    """The text in blocks of whole lines, each of which ends in a line feed."""
    with reading(path) as file, TextIOWrapper(file, encoding) as text:
        try:
            while block := text.read(BLOCK) + text.readline():
                yield block if block.endswith("\n") else block + "\n"
        except UnicodeError as error:
            raise ValueError(f"{path} starts as {encoding}, but not all of it is. Save it as UTF-8.") from error
