"""A file's bytes as text. Every reader of text opens its file here."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, TextIOWrapper
from typing import Any, TextIO

import chardet

from margrave.io.atomic import FilePath
from margrave.io.compression import reading

# With any other code page to choose from, a Windows-1252 file with few accents is often taken for it.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# The most bytes that chardet examines. It needs about four times as much memory.
DETECTION_BYTES = 1 << 24
# Characters in a block: enough rows to keep every thread of a prediction busy.
BLOCK = 1 << 22

_REMEDY = "save it as UTF-8, or name its encoding in MARGRAVE_ENCODING, such as cp1252 or cp1251"


@contextmanager
def reading_text(path: FilePath) -> Iterator[TextIO]:
    """Yield a file's text, unpacked and with every line end as a line feed."""
    file: Any
    with reading(path) as file:
        content = BufferedReader(file, DETECTION_BYTES)
        encoding = os.environ.get("MARGRAVE_ENCODING") or _detected(content.peek(), path)
        try:
            with TextIOWrapper(content, encoding) as text:
                yield text
        except UnicodeError as error:
            raise ValueError(f"{path} cannot be read as {encoding}: {_REMEDY}.") from error


def _detected(content: bytes, path: FilePath) -> str:
    encoding = chardet.detect(content, max_bytes=DETECTION_BYTES, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise ValueError(f"{path} is not text, nor another format that is read here. If it is text, {_REMEDY}.")
    if encoding == "Windows-1252":
        warnings.warn(f"The text is read as {encoding}. If its letters come out wrong, {_REMEDY}.", stacklevel=2)
    return "utf-8" if encoding == "ascii" else encoding


def blocks(text: TextIO, size: int | None = None) -> Iterator[str]:
    """The rest of the text in blocks of whole lines, each of which ends in a line feed."""
    while block := text.read(size or BLOCK) + text.readline():
        yield block if block.endswith("\n") else block + "\n"


def lines_of(path: FilePath) -> list[str]:
    with reading_text(path) as text:
        return [line.removesuffix("\n") for line in text]
