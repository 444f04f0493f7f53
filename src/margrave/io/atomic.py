"""The one way to write a file: a kill or a full disk leaves the old one whole."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

FilePath = str | os.PathLike[str]
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@contextmanager
def writing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` if the block ends without an error.

    The old file's permissions are kept and a symbolic link is followed. A pipe, a device or this process's own
    output cannot be replaced, so it is written directly.
    """
    old = os.stat(path) if os.path.exists(path) else None
    stream = None if old is None else _own_stream(old)
    if old is None or (stream is None and stat.S_ISREG(old.st_mode)):
        with _replacement(path, old) as file:
            yield file
    else:
        with open(path if stream is None else os.dup(stream), "wb") as file:
            yield file


def check_writable(path: FilePath) -> None:
    """Raise the `OSError` that `writing` would begin with.

    `tempfile` cannot serve for the trial: on Windows it takes a denial for a clash of names, and tries on and on.
    """
    _check_access(path)
    if os.path.isfile(path) or not os.path.exists(path):
        open(draft := _draft_for(path), "xb").close()
        os.unlink(draft)


def _check_access(path: FilePath) -> None:
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))


def _draft_for(path: FilePath) -> str:
    return os.path.join(os.path.dirname(os.path.realpath(path)), f".margrave-{os.urandom(8).hex()}.tmp")


def _own_stream(file: os.stat_result) -> int | None:
    """The descriptor of standard output or error if it is this file. Opening it again would undo a shell's `>>`."""
    for descriptor in (1, 2):
        with suppress(OSError):
            # On Windows, NUL and every pipe have the inode 0.
            if file.st_ino and os.path.samestat(file, os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def _replacement(path: FilePath, old: os.stat_result | None) -> Iterator[BinaryIO]:
    _check_access(path)
    draft = _draft_for(path)
    try:
        with open(draft, "xb") as file:
            if old is not None:
                os.chmod(draft, stat.S_IMODE(old.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, os.path.realpath(path))
    except OSError as error:
        # The user has never heard of the draft, and a write that finds no room names no file.
        if error.filename == draft or (error.filename is None and error.errno in _NO_ROOM):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            os.unlink(draft)
