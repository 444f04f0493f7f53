"""Every kind of model is saved whole, and the files of earlier releases open."""

import json
from zipfile import ZipFile

import numpy as np
import pytest

import margrave
from margrave.io.saved.kinds import KINDS
from tests.io.saved.sameness import assert_same
from tests.io.saved.samples import FILES, all_samples

SAMPLES = all_samples()
KEPT = sorted(FILES.rglob("*.margrave"))


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.relative_to(FILES).as_posix())
def test_a_kept_file_gives_the_outputs_that_were_recorded(path):
    sample = SAMPLES[path.stem]
    outputs = sample.outputs(margrave.load(path, kernel=sample.kernel))
    recorded = json.loads(path.with_suffix(".json").read_text("utf-8"))
    assert recorded
    for key, expected in recorded.items():
        if outputs[key].dtype.kind == "f":  # Processors differ in the last bits.
            np.testing.assert_allclose(outputs[key], expected, rtol=1e-6, atol=1e-8)
        else:
            assert outputs[key].tolist() == expected


@pytest.mark.parametrize("name", SAMPLES)
def test_a_model_comes_back_with_every_attribute_and_the_same_bits(name, tmp_path):
    sample = SAMPLES[name]
    margrave.save(model := sample.fit(), tmp_path / "model")
    loaded = margrave.load(tmp_path / "model", kernel=sample.kernel)
    assert_same(model, loaded)
    assert_same(sample.outputs(model), sample.outputs(loaded))


def test_every_public_model_has_a_kind():
    public = {name: getattr(margrave, name) for name in margrave.__all__}
    assert {name for name, value in public.items() if isinstance(value, type) and hasattr(value, "fit")} <= set(KINDS)


def test_every_kind_is_in_a_kept_file_and_every_file_is_opened():
    manifests = ""
    assert {path.stem for path in KEPT} == set(SAMPLES)
    for path in KEPT:
        with ZipFile(path) as archive:
            manifests += archive.read("manifest.json").decode()
    assert [kind for kind in KINDS if f'"kind":"{kind}"' not in manifests] == []
