"""Compiled functions on disk, in a file for each signature.

Numba's own cache does not serve. It is tied to the processor's name, is ignored where it cannot be written, misses
changes to the functions that one calls, and has an index that two processes can corrupt.
"""

import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache
from hashlib import sha256
from inspect import getfile
from pathlib import Path
from typing import Any
from uuid import uuid4
from zlib import crc32

from margrave.compiled.support.internals import NullCache, frozen, serialize, thawed
from margrave.compiled.support.targets import PACKAGE, PREBUILT, TARGET, cache_roots

# In a process of `build`, this variable lists the only folders to read. The first is also written.
BUILD_FOLDERS = "MARGRAVE_BUILD_FOLDERS"
_BUILD = [Path(name) for name in os.environ.get(BUILD_FOLDERS, "").split(os.pathsep) if name]


@cache
def _stamp(path: Path) -> int:
    """A checksum of a module and, in turn, of the modules of this layer that it imports names from."""
    source = path.read_bytes()
    imported = re.findall(rb"^from margrave\.compiled\.([\w.]+) import", source, re.MULTILINE)
    files = [PACKAGE.joinpath(*name.decode().split(".")).with_suffix(".py") for name in imported]
    return crc32(source + repr([_stamp(file) for file in files if file.is_file()]).encode())


def _digest(value: Any) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]


def _writable_folders(context: Any) -> list[Path]:
    """For the code that this process compiles. Outside a build, that is made for this very processor."""
    if _BUILD:
        return _BUILD[:1]
    name = f"local-{_digest((TARGET.folder, context.codegen().magic_tuple()))}"
    return [root / name for root in cache_roots()]


def _readable_folders(context: Any) -> list[Path]:
    return _BUILD or [root / TARGET.folder for root in (PREBUILT, *cache_roots())] + _writable_folders(context)


class Cache(NullCache):
    """What Numba asks for a function's code before it compiles, and gives the code to afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _file_name(self, signature: Any) -> str:
        function = self._function
        key = function.__module__, function.__code__.co_firstlineno, [str(kind) for kind in signature]
        return f"{function.__name__.strip('<>')}-{_digest(key)}.nbc"

    def _read(self, folder: Path, signature: Any) -> Any:
        """The stored code, or None if it is absent, out of date or damaged."""
        try:
            contents = (folder / self._file_name(signature)).read_bytes()
        except OSError:
            return None
        body = memoryview(contents)[4:]
        return pickle.loads(body) if contents[:4] == self._checksum(body) else None

    def _checksum(self, body: bytes | memoryview) -> bytes:
        return crc32(body, _stamp(Path(getfile(self._function)))).to_bytes(4)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for folder in _readable_folders(target_context):
            if (code := self._read(folder, sig)) and (result := thawed(code, target_context)):
                return result
        _announce()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if (code := frozen(cres)) is None:
            return
        body = serialize.dumps(code)
        for folder in _writable_folders(cres.target_context):
            # With no folder to write to, or a full disk, the next process compiles again. A build must not go on.
            with nullcontext() if _BUILD else suppress(OSError):
                _write(folder / self._file_name(sig), self._checksum(body) + body)
                return


def _write(path: Path, contents: bytes) -> None:
    """Other processes see the whole file or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(uuid4().hex[:16])
    try:
        partial.write_bytes(contents)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@cache
def _announce() -> None:
    """Explain the wait to a person at a terminal, once."""
    if sys.stderr is None or not sys.stderr.isatty() or _BUILD:
        return
    if (PREBUILT / TARGET.folder).is_dir():
        reason = "a routine that this installation lacks. Later runs reuse it."
    else:
        reason = f"its routines, as none are installed for {TARGET.folder}. `margrave compile` does them all at once."
    sys.stderr.write(f"Margrave is compiling {reason}\n")
