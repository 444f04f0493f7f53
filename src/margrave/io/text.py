"""A file's bytes as text, whatever its encoding, compression and line ends."""

import codecs
import os
import warnings
from collections.abc import Iterator
from io import TextIOWrapper

import chardet

from margrave.io.atomic import FilePath
from margrave.io.compression import reading

# With any other code page to choose from, a Windows-1252 file with few accents is often taken for it.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Characters in a block: enough rows to keep every thread of a prediction busy.
BLOCK = 1 << 22


def encoding_of(path: FilePath, name: str) -> str:
    """What MARGRAVE_ENCODING names, or else the encoding of the first part of the file that is not plain ASCII."""
    if stated := os.environ.get("MARGRAVE_ENCODING"):
        try:
            return codecs.lookup(stated).name
        except LookupError:
            raise ValueError(f"MARGRAVE_ENCODING is {stated!r}. Name an encoding, such as cp1251.") from None
    with reading(path) as file:
        while (part := file.read(1 << 16) + file.readline(1 << 16)) and part.isascii() and b"\0" not in part:
            pass
    encoding = chardet.detect(part, include_encodings=ENCODINGS, empty_input_encoding="utf-8")["encoding"]
    if encoding is None:
        raise ValueError(f"{name} is not text, or has a rare encoding. Save it as UTF-8, or set MARGRAVE_ENCODING.")
    if not encoding.lower().startswith("utf"):
        advice = "If its letters come out wrong, save it as UTF-8, or name its encoding in MARGRAVE_ENCODING."
        warnings.warn(f"{name} is read as {encoding}. {advice}", stacklevel=2)
    return encoding


def blocks(path: FilePath, encoding: str) -> Iterator[str]:
    """The text in blocks of whole lines, each of which ends in a line feed."""
    with reading(path) as file, TextIOWrapper(file, encoding) as text:
        try:
            while block := text.read(BLOCK) + text.readline():
                yield block if block.endswith("\n") else block + "\n"
        except UnicodeError as error:
            raise ValueError(f"{path} starts as {encoding}, but not all of it is. Save it as UTF-8.") from error
