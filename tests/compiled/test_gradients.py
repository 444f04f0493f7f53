import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.feature import hog

from margrave.compiled.features.hog import oriented_gradients

RANDOM = np.random.default_rng(0)
IMAGES = {
    "noise": RANDOM.integers(256, size=(56, 56)),
    "level and upright edges": np.kron(RANDOM.integers(2, size=(8, 12)) * 255, np.ones((4, 4))),
    "blank": np.full((16, 24), 7),
}


@pytest.mark.parametrize("name", IMAGES)
@pytest.mark.parametrize("cell", [4, 8])
def test_they_are_scikit_image_s(name, cell):
    image = IMAGES[name].astype(np.float32)
    assert_allclose(oriented_gradients(image, cell).ravel(), hog(image, 9, (cell, cell), (2, 2)), atol=1e-6)
