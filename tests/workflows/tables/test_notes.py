import warnings

import pandas as pd
import pytest
from sklearn.inspection import permutation_importance

from margrave import AutoSVR


@pytest.mark.parametrize(("action", "expected"), [("default", 2), ("always", 8)])
def test_a_model_warns_of_an_unseen_category_once_unless_the_filters_ask_for_more(action, expected):
    table = pd.DataFrame({"size": [at / 2 for at in range(20)], "town": ["a", "b"] * 10})
    model = AutoSVR(kernel="linear", C=1, cv=2).fit(table, range(20))
    with warnings.catch_warnings(record=True) as said:
        warnings.resetwarnings()
        warnings.simplefilter(action)
        permutation_importance(model, table.replace("a", "c"), table["size"], n_repeats=3)
        model.predict(table.replace("a", "d"))
    assert len(said) == expected
