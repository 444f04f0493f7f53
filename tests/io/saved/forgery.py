"""Reading and writing a model file by docs/format.md alone, so as to make wrong ones that pass the checksum."""

import io
import json
from hashlib import sha256
from zipfile import ZIP_STORED, ZipFile
from zlib import crc32

import numpy as np


def opened(path):
    """The manifest, and the arrays by member name."""
    with np.load(path) as archive:
        arrays = {f"{name}.npy": archive[name] for name in archive.files if name.isdecimal()}
        return json.loads(archive["manifest.json"]), arrays


def as_bytes(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def forged(path, manifest, arrays, compression=ZIP_STORED):
    members = {name: array if isinstance(array, bytes) else as_bytes(array) for name, array in arrays.items()}
    members["manifest.json"] = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
    lines = sorted(f"{name} {len(content)} {crc32(content):08x}\n" for name, content in members.items())
    with ZipFile(path, "w", compression) as archive:
        for name, content in {**members, "checksum": sha256("".join(lines).encode()).hexdigest()}.items():
            archive.writestr(name, content)
    return path
