"""Files that may be compressed with gzip, bzip2 or xz."""

import bz2
import gzip
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from io import BufferedReader
from typing import Any, BinaryIO

from margrave.io.atomic import FilePath, writing

_READERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_WRITERS: dict[str, Callable[..., Any]] = {
    # With no name or time in its header, the same content gives the same bytes.
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0),
    ".bz2": lambda file: bz2.open(file, "wb"),  # noqa: SIM115
    ".xz": lambda file: lzma.open(file, "wb"),  # noqa: SIM115
}


@contextmanager
def reading(path: FilePath) -> Iterator[BinaryIO]:
    """Yield the content of a file, unpacked if its first bytes say that it is compressed. "-" is standard input."""
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if os.fspath(path) == "-" else stack.enter_context(open(path, "rb"))
        file = file if hasattr(file, "peek") else BufferedReader(file)
        unpack = next((reader for mark, reader in _READERS.items() if file.peek(8).startswith(mark)), None)
        if unpack is None:
            yield file
            return
        try:
            yield stack.enter_context(unpack(file))
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            if getattr(error, "errno", None):  # The system's complaint, not the decompressor's.
                raise
            raise ValueError(f"{path} is cut short or damaged ({error}). Copy or compress it again.") from error


@contextmanager
def compressing(path: FilePath) -> Iterator[BinaryIO]:
    """`writing`, through the compressor that the name's suffix asks for, if any."""
    with writing(path) as file, _WRITERS.get(os.path.splitext(path)[1].lower(), nullcontext)(file) as packed:
        yield packed
