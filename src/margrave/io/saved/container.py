"""The file itself: an uncompressed ZIP of a JSON manifest, NumPy arrays, and a checksum over them all."""

import json
import os
from collections.abc import Iterable, Sequence
from hashlib import sha256
from math import prod
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from margrave.arrays import Array

FORMAT = "margrave"
VERSION = 2
MAGIC = b"PK\x03\x04"
MANIFEST = "manifest.json"
CHECKSUM = "checksum"
# Bytes. Parsing takes several times as much memory. This holds a vocabulary of ten million terms.
LARGEST_MANIFEST = 1 << 28
# Truth values, numbers, text, dates and durations: the types whose bytes mean nothing but themselves.
PLAIN = "biufSUMm"


class Refusal(ValueError):
    """A file that is whole, but cannot be opened here or as asked."""


def manifest_of(node: Any, release: str) -> bytes:
    content = {"format": FORMAT, "version": VERSION, "written_by": release, "model": node}
    manifest = json.dumps(content, allow_nan=False, separators=(",", ":")).encode()
    if len(manifest) > LARGEST_MANIFEST:
        raise ValueError(f"The model's names and settings take over {LARGEST_MANIFEST >> 20} MiB. Use fewer terms.")
    return manifest


def write(file: BinaryIO, manifest: bytes, arrays: Sequence[Array]) -> None:
    """Members carry no date, so equal models give equal files."""
    try:
        with ZipFile(file, "w") as archive:
            archive.writestr(ZipInfo(MANIFEST), manifest)
            for number, array in enumerate(arrays):
                with archive.open(ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                    npy.write_array(member, array, version=(1, 0), allow_pickle=False)
            archive.writestr(ZipInfo(CHECKSUM), _checksum(archive.infolist()))
    except ValueError as error:  # Stopped with a member half open, the archive refuses to close, and hides why.
        raise error.__context__ or error from None


def read(file: BinaryIO) -> tuple[Any, list[Array], int]:
    """The manifest's model, the arrays and the format version. The arrays take no more memory than the file's size."""
    with ZipFile(file) as archive:
        members = archive.infolist()
        if MANIFEST not in archive.namelist():
            raise Refusal("it is a ZIP archive, but not a model. Pass a file that margrave.save wrote")
        if any(member.compress_type != ZIP_STORED for member in members):
            raise ValueError("it has been packed again with compression, which could hide any size")
        if sum(max(member.file_size, member.compress_size) for member in members) > file.seek(0, os.SEEK_END):
            raise ValueError("its parts claim more bytes than it has")
        if archive.getinfo(MANIFEST).file_size > LARGEST_MANIFEST:
            raise ValueError(f"its manifest is over the limit of {LARGEST_MANIFEST >> 20} MiB")
        manifest = json.loads(archive.read(MANIFEST))
        _check_version(manifest)
        if archive.read(CHECKSUM) != _checksum(member for member in members if member.filename != CHECKSUM):
            raise ValueError("its checksum shows that it was altered after it was saved")
        arrays = [_array(archive, f"{number}.npy") for number in range(len(members) - 2)]
        return manifest["model"], arrays, manifest["version"]


def _check_version(manifest: Any) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise Refusal("it is another program's archive. Pass a file that margrave.save wrote")
    version = manifest.get("version")
    if type(version) is not int or version < 1:
        raise ValueError("its manifest gives no format version")
    if version > VERSION:
        raise Refusal(f"it has the newer format version {version}, and this release reads {VERSION}. Upgrade Margrave")


def _checksum(members: Iterable[ZipInfo]) -> bytes:
    """ZIP checks each member's CRC as it is read. This ties the CRCs together, so that an edit by a ZIP tool shows."""
    lines = sorted(f"{member.filename} {member.file_size} {member.CRC:08x}\n" for member in members)
    return sha256("".join(lines).encode()).hexdigest().encode()


def _array(archive: ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is not an array of version 1.0")
        shape, _, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in PLAIN or not dtype.itemsize:
            raise ValueError(f"{name} has the type {dtype}, which is not plain data")
        if prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell():
            raise ValueError(f"{name} claims the shape {shape}, which its bytes do not fill")
        member.seek(0)
        array: Array = npy.read_array(member, allow_pickle=False)
    return array if dtype.isnative else array.astype(np.dtype(dtype).newbyteorder("="))
