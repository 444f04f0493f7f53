"""The sums that saved models depend on, stated in plain NumPy."""

import numpy as np
import pytest
from scipy import sparse

from margrave.models import fingerprint
from margrave.models.fingerprint import Fingerprint


def factors(count):
    golden = np.uint64(0x9E3779B97F4A7C15)
    bits = np.arange(1, count + 1, dtype=np.uint64) * golden
    return 1 + ((bits ^ bits >> np.uint64(32)) * golden >> np.uint64(40)) / 2**24


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("block", [7, 1000])
def test_the_sums_are_those_of_the_format(form, block, monkeypatch):
    monkeypatch.setattr(fingerprint, "BLOCK", block)
    X = np.random.default_rng(0).normal(size=(50, 37)).clip(0)
    expected = np.bincount(np.arange(37) % 16, factors(50) @ X * factors(37))
    np.testing.assert_allclose(Fingerprint.of(form(X), n_jobs=2).sums[0], expected, rtol=1e-13)
