"""Problems whose C is too large for float64."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from margrave import SVR, NuSVR

random = np.random.default_rng(0)
X = random.normal(size=(200, 3))
TARGETS = X[:, 0] + 0.5 * X[:, 1] + 0.5 * random.normal(size=len(X))


@pytest.mark.parametrize("kind", [SVR, NuSVR])
@pytest.mark.parametrize("offset", [1e3, 1e5])
def test_a_polynomial_far_from_the_origin_still_fits_with_a_smaller_c(kind, offset):
    with pytest.warns(ConvergenceWarning, match="float64"):
        model = kind(kernel="poly").fit(X + offset, TARGETS)
    assert model.score(X + offset, TARGETS) > 0.75
