"""Files that are cut, altered, oversized, inconsistent or newer."""

import io
import pickle
import struct
import tracemalloc
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from numpy.lib import format as npy

from margrave import load
from margrave.io.saved import container
from margrave.io.saved.container import VERSION
from tests.io.saved.forgery import as_bytes, forged, opened
from tests.io.saved.sameness import assert_same
from tests.io.saved.samples import FILES, all_samples

SAMPLES, SVR = all_samples(), FILES / "svr.margrave"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def test_the_documented_container_opens(path):
    assert_same(load(forged(path, *opened(SVR))), load(SVR))


def test_a_file_cut_anywhere_is_refused(path):
    content = SVR.read_bytes()
    for size in [*range(0, len(content), 97), len(content) - 1]:
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match=r"cut short|not a Margrave model"):
            load(path)


def test_a_flipped_bit_is_refused_unless_it_is_in_zip_s_own_dates_and_flags(path):
    content, whole, refused = SVR.read_bytes(), load(SVR), 0
    for at in range(0, len(content), 37):
        path.write_bytes(content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :])
        try:
            assert_same(load(path), whole)
        except ValueError:
            refused += 1
    assert refused > 0.8 * len(content) / 37


@pytest.mark.parametrize("member", ["manifest.json", "2.npy"])
def test_an_edit_with_a_zip_tool_is_refused(member, path):
    with ZipFile(SVR) as source, ZipFile(path, "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            if name == member:
                content = (
                    content.replace(b"0.8", b"0.7") if "json" in name else as_bytes(np.load(io.BytesIO(content)) + 1)
                )
            copy.writestr(name, content)
    with pytest.raises(ValueError, match="altered after it was saved"):
        load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest.update(version=VERSION + 1, model="laid out in some new way"),
        lambda manifest: manifest["model"]["$model"].update(kind="QuantumSVR"),
        lambda manifest: manifest["model"]["$model"]["parameters"].update(novelty=1),
    ],
)
def test_a_newer_file_asks_for_an_upgrade(change, path):
    manifest, arrays = opened(SVR)
    change(manifest)
    with pytest.raises(ValueError, match="Upgrade Margrave"):
        load(forged(path, manifest, arrays))


def test_a_parameter_that_an_older_file_lacks_takes_its_default(path):
    manifest, arrays = opened(SVR)
    del manifest["model"]["$model"]["parameters"]["shrinking"]
    assert load(forged(path, manifest, arrays)).shrinking is True


def huge_header(path):
    npy.write_array_header_1_0(header := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**6,) * 2})
    manifest, arrays = opened(SVR)
    forged(path, manifest, arrays | {"2.npy": header.getvalue() + bytes(8)})


def bomb(path):
    manifest, arrays = opened(SVR)
    forged(path, manifest, arrays | {"2.npy": np.zeros(2 * 10**6)}, ZIP_DEFLATED)


def huge_member(path):
    content = bytearray(SVR.read_bytes())
    struct.pack_into("<II", content, content.index(b"PK\x01\x02") + 20, 2**31, 2**31)
    path.write_bytes(content)


def deep_manifest(path):
    forged(path, b"[" * 10**5, {})


def huge_shape(path):
    manifest, arrays = opened(SVR)
    manifest["model"]["$model"]["fitted"]["steps"] = {"$objects": [[10**12], [0]]}
    forged(path, manifest, arrays)


def huge_number(path):
    manifest, arrays = opened(SVR)
    manifest["model"]["$model"]["fitted"]["training_shape"] = [{"$decimal": "1e999999"}]
    forged(path, manifest, arrays)


@pytest.mark.parametrize("write", [huge_header, bomb, huge_member, deep_manifest, huge_shape, huge_number])
def test_a_small_file_cannot_claim_much_memory(write, path):
    load(SVR), write(path)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="damaged"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_a_manifest_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(container, "LARGEST_MANIFEST", 100)
    with pytest.raises(ValueError, match="over the limit"):
        load(SVR)


def test_pickles_are_not_run(path):
    class Trap:
        def __reduce__(self):
            return path.with_name("ran").touch, ()

    path.write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match="not a Margrave model"):
        load(path)
    manifest, arrays = opened(SVR)
    with pytest.raises(ValueError, match="not plain data"):
        load(forged(path, manifest, arrays | {"0.npy": np.array([Trap()])}))
    assert not path.with_name("ran").exists()


def wrong_versions(array):
    yield from (np.delete(array, 0, axis) for axis in range(array.ndim) if array.shape[axis])
    if array.dtype.kind == "i" and array.size:
        yield from (np.where(array == array.max(), value, array).astype(array.dtype) for value in (-1, 10**6))


@pytest.mark.parametrize("name", ["svc-sparse-ovr", "svc-precomputed", "svdd", "linear-svc-sparse", "streaming-svr"])
def test_arrays_that_disagree_are_refused(name, path):
    manifest, arrays = opened(FILES / f"{name}.margrave")
    fitted = manifest["model"]["$model"]["fitted"]
    # Counts that are only reported may be anything.
    reported = {f"{fitted[field]['$array']}.npy" for field in ("steps", "support_counts") if field in fitted}
    for member in arrays.keys() - reported:
        for wrong in wrong_versions(arrays[member]):
            with pytest.raises(ValueError, match="damaged"):
                load(forged(path, manifest, arrays | {member: wrong}))


def test_sparse_support_vectors_must_be_canonical(path):
    manifest, arrays = opened(FILES / "svc-sparse-ovr.margrave")
    indices = f"{manifest['model']['$model']['fitted']['support_vectors']['$sparse'][3]['$array']}.npy"
    with pytest.raises(ValueError, match="support_vectors is not in C order or canonical CSR"):
        load(forged(path, manifest, arrays | {indices: np.zeros_like(arrays[indices])}))
