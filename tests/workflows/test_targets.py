"""Labels as people have them."""

import numpy as np
import pytest

from margrave.workflows.targets import class_codes, classes_of, quantity_notes


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([0, "0", "0", 1, 1, "1"], [0, 1]),
        ([2.0, " 2", 2, "10", 10, "10.0"], [2, 10]),
        ([False, "FALSE", "false", True, "True", True], [False, True]),
        ([0.5, "0.5", 0.5, "high", "High", "high"], ["0.5", "high"]),
        ([1, 1, "1", "2", "2", "2"], ["1", "2"]),
    ],
)
def test_a_label_is_one_class_whatever_its_type(labels, classes):
    found = classes_of(y := np.array(labels * 2, object))
    assert found.classes.tolist() == classes
    assert found.codes.tolist() == class_codes(y, found.classes).tolist() == [0, 0, 0, 1, 1, 1] * 2


def test_a_code_for_a_gap_in_a_target_is_named():
    targets = np.linspace(0.1, 12, 100)
    assert quantity_notes(targets) == []
    assert quantity_notes(np.r_[targets, -200, -200])[0].startswith("The target is -200 in 2 rows")
