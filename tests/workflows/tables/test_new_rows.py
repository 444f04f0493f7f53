import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import margrave as mg
from margrave.workflows.tables.notes import TableWarning

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"heat": RANDOM.normal(5, 8, 200), "rate": RANDOM.uniform(0, 0.3, 200).round(2)})
TARGET = TABLE["heat"] + 50 * TABLE["rate"]


def fitted(table=TABLE, **options):
    return mg.AutoSVR(kernel="linear", C=1, cv=2, **options).fit(table, TARGET)


@pytest.mark.parametrize("code", [-9999, -200, -999.9, 99999])
def test_a_code_that_training_lacked_is_named_and_read_as_a_gap(code):
    model = fitted()
    with pytest.warns(TableWarning, match=f"'heat' has 2 .'{code}'"):
        assert_array_equal(model.predict(TABLE[:2].assign(heat=code)), model.predict(TABLE[:2].assign(heat=np.nan)))


def test_a_first_overdraft_is_no_code():
    model, rows = fitted(TABLE.assign(heat=1000 * abs(TABLE["heat"]))), TABLE[:2].assign(heat=[-100, -1000])
    assert not model.unknown_values(rows)


def test_a_far_value_that_is_no_code_or_was_real_in_training_is_clipped(tmp_path):
    table = TABLE.assign(heat=[9999, *TABLE["heat"][1:]])
    mg.save(fitted(table, kinds={"heat": "number"}), tmp_path / "model")
    model = mg.load(tmp_path / "model")
    assert_array_equal(model.predict(TABLE[:2].assign(heat=9999)), model.predict(TABLE[:2].assign(heat=5000)))
    assert mg.verify(model, table, TARGET).converged


@pytest.mark.filterwarnings("ignore::margrave.workflows.tables.notes.TableWarning")
@pytest.mark.parametrize("heat", [[1.0, 2.0, 3.0], [-9999.0, 9999.0, 5000.0]])
def test_an_onnx_model_reads_codes_alike(heat, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model = fitted(TABLE.assign(heat=[9999, *TABLE["heat"][1:]]), kinds={"heat": "number"})
    mg.export(model, tmp_path / "model.onnx")
    rows = TABLE[:3].assign(heat=heat)
    found = runtime.InferenceSession(tmp_path / "model.onnx").run(None, {name: rows[name].to_numpy() for name in rows})
    assert_allclose(found[0].ravel(), model.predict(rows))


def test_a_percentage_is_a_fraction_where_training_had_fractions():
    model, rows = fitted(), TABLE[:3].assign(rate=[0.12, 0.25, 0.005])
    assert_allclose(model.predict(rows.assign(rate=["12%", "25 %", "0.5%"])), model.predict(rows))
