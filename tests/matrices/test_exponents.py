"""Tables of distances, and the shelf that keeps them within memory."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import euclidean_distances

from margrave.matrices.gram.build import gram_of
from margrave.matrices.gram.exponents import TableCache, table_bytes
from margrave.matrices.kernels.kernel import Kernel
from margrave.runtime.threads import OutOfTime, deadline

X = np.random.default_rng(0).normal(size=(150, 4))
ORDER, SIZE = np.random.default_rng(1).permutation(150), table_bytes(150)


def table_of(shelf, key, memory):
    return shelf.table(key, gram_of(Kernel("rbf", 7.0), X * key + 1e6, 1, 1 << 20), ORDER, memory)


def test_a_table_holds_the_exponents_at_unit_gamma_however_far_the_rows_are_from_zero():
    with table_of(TableCache(False), 1, SIZE) as table:
        exponents = table.matrix[np.ix_(table.places, table.places)]
    np.testing.assert_allclose(exponents * -np.log(2), euclidean_distances(X, squared=True), rtol=2e-7)


@pytest.mark.parametrize(("keeps", "tables", "reused"), [(False, 2, True), (True, 2, False), (True, 1, True)])
def test_an_idle_table_gives_up_its_memory_unless_it_is_to_be_kept_and_there_is_room(keeps, tables, reused):
    shelf = TableCache(keeps)
    with table_of(shelf, 1, tables * SIZE) as first:
        before = first.matrix.copy()
    with table_of(shelf, 2, tables * SIZE) as second:
        np.testing.assert_allclose(second.matrix, 4 * before, rtol=1e-6)
    assert np.shares_memory(first.matrix, second.matrix) == reused


def test_a_table_waits_while_the_memory_is_in_use():
    shelf = TableCache(False)
    with table_of(shelf, 1, SIZE) as first:
        with deadline(0.0), table_of(shelf, 1, SIZE) as same:
            assert same is first
        with pytest.raises(OutOfTime), deadline(0.0), table_of(shelf, 2, SIZE):
            pass
