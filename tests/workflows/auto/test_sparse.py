"""A wide sparse matrix costs what its stored values do, however many columns it has."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import margrave
from margrave import AutoSVC, AutoSVR
from margrave.io.saved.kinds.tables import read_schema
from margrave.io.saved.record import Record
from margrave.workflows.tables.frames import Table

NARROW = sparse.random_array((300, 1001), density=0.03, rng=0, format="csr")
SCORE = NARROW @ np.random.default_rng(0).normal(size=1001)
STRIDE = 2_000_000


def spread_out(X):
    """Two billion columns, so that any array as long as they are would take gigabytes."""
    return sparse.csr_array((X.data, X.indices * STRIDE, X.indptr), (X.shape[0], X.shape[1] * STRIDE))


WIDE = spread_out(NARROW)


@pytest.mark.parametrize(("kind", "y"), [(AutoSVC, SCORE > 0), (AutoSVR, SCORE)])
def test_empty_columns_change_nothing_and_cost_nothing(kind, y, tmp_path):
    plain, wide = kind(C=1, cv=2, drop=[7]).fit(NARROW, y), kind(C=1, cv=2, drop=[7 * STRIDE]).fit(WIDE, y)
    margrave.save(wide, tmp_path / "model")
    loaded = margrave.load(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 1e6
    assert loaded.dropped_columns_ == {f"x{7 * STRIDE}": "as asked"}
    assert_allclose(loaded.predict(WIDE), plain.predict(NARROW), atol=1e-3)
    assert not margrave.drift(loaded, WIDE)
    assert margrave.forget(loaded, WIDE, y, [0]).n_samples_fit_ == 299


def test_a_column_that_was_empty_in_training_is_ignored():
    model = AutoSVC(C=1, cv=2).fit(WIDE, SCORE > 0)
    extra = sparse.csr_array((np.ones(300), np.full(300, 5), np.arange(301)), WIDE.shape)
    assert_array_equal(model.predict_proba(WIDE + extra), model.predict_proba(WIDE))


def test_a_file_that_lists_every_column_of_a_sparse_matrix_is_read():
    lists = {"names": ["x0", "x1", "x2"], "kinds": ["number", "dropped", "number"], "reasons": ["", "as asked", ""]}
    lists |= {"spellings": [""] * 3, "percent": [], "years": [], "units": {}, "gap_codes": {}, "first_years": {}}
    schema = read_schema(Record({**lists, "named": False, "sparse": True}, ""))
    assert schema.dropped == {"x1": "as asked"}
    assert schema.read(Table.of(sparse.csr_array([[1, 2, 3]])))[0].numbers.toarray().tolist() == [[1, 3]]
