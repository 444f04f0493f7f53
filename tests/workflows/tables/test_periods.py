import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import margrave as mg

MONTHS = pd.date_range("2015-01", periods=60, freq="MS")
WEEKS = pd.date_range("2019-01-07", periods=60, freq="7D")
QUARTERS = pd.date_range("2005-01", periods=60, freq="QS")
HOURS = pd.date_range("2021-01-01", periods=60, freq="7h")


@pytest.mark.parametrize(
    ("times", "written"),
    [
        *((MONTHS, MONTHS.strftime(form)) for form in ("%Y%m", "%m/%Y", "%b-%y", "%YM%m", "%Y %b")),
        (MONTHS, MONTHS.year * 100 + MONTHS.month),
        (WEEKS, WEEKS.strftime("%G-W%V")),
        (QUARTERS, QUARTERS.to_period("Q")),
        (QUARTERS, [f"Q{one.quarter} {one.year}" for one in QUARTERS]),
        (HOURS, HOURS.strftime("%Y%m%d%H%M").astype(int)),
    ],
)
def test_a_period_is_its_first_day_in_a_saved_model_and_in_a_single_row(times, written, tmp_path):
    frame = pd.DataFrame({"when": written, "size": np.arange(60) % 7})
    mg.save(mg.AutoSVR(kernel="linear", C=1, cv=2).fit(frame, np.arange(60.0)), tmp_path / "model")
    model, seconds = mg.load(tmp_path / "model"), (times - pd.Timestamp(0)).total_seconds()
    assert_array_equal(model.schema_.times(model.read(frame))["when"], seconds)
    assert model.schema_.times(model.read(frame[14:15]))["when"] == seconds[14]
