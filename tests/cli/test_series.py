"""`margrave forecast`, and detectors from the command line."""

import numpy as np
import pandas as pd
import pytest

import margrave
from margrave.cli import data
from tests.cli.running import facts, failure, rows, run

RANDOM = np.random.default_rng(0)
SALES = pd.DataFrame({"Month": pd.date_range("2015-01", periods=51, freq="ME"), "price": RANDOM.random(51).round(2)})
SALES["$units$"] = (np.arange(51) + 9 * (np.arange(51) % 12 == 11) - 8 * SALES["price"]).round(2)[:48]
ASKED = ["--time", "month", "--target", "$units$", "--horizon", 3]

PUMP = pd.DataFrame(RANDOM.normal(size=(600, 2)).round(3), columns=["=flow", "heat"])
PUMP["fault"] = (np.arange(600) % 300 >= 280).astype(int)
PUMP["=flow"] += 12 * PUMP["fault"]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SALES.to_csv("sales.csv", index=False)
    PUMP.to_csv("pump.csv", index=False)


def numbers(table, name):
    return [float(row[name]) for row in table]


def test_a_forecast_is_python_s_however_the_file_is_written(tmp_path):
    SALES[::-1].to_csv("other.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    expected = margrave.Forecaster().fit(SALES[["Month", "$units$"]][:48]).forecast(3, 0.8)
    for path in "sales.csv", "other.csv":
        table = rows("forecast", path, *ASKED, "--level", 0.8, "--plot", "sales.svg")
        assert [row["time"] for row in table] == ["2019-01-31", "2019-02-28", "2019-03-31"]
        assert numbers(table, "forecast") == pytest.approx(expected.values)
        assert numbers(table, "upper") == pytest.approx(expected.upper)
    assert "$units$" in (tmp_path / "sales.svg").read_text("utf-8")


def test_drivers_come_from_the_last_rows_and_a_saved_model_forecasts_alike():
    table = rows("forecast", "sales.csv", *ASKED, "--driver", "price", "--save", "model")
    assert numbers(table, "forecast") == pytest.approx(np.arange(48, 51) - 8 * SALES["price"][48:], abs=1)
    SALES[48:].to_csv("next.csv", index=False)
    assert rows("forecast", "next.csv", "--model", "model", "--horizon", 3) == table
    assert facts("inspect", "model")["drivers"] == ["price"]
    assert "forecast --model" in failure("predict", "model", "next.csv")
    assert "has drivers" in failure("forecast", "--model", "model", "--horizon", 3)
    assert "known for 3 steps" in failure("forecast", "sales.csv", *ASKED[:-1], 4, "--driver", "price")


def test_a_saved_model_matches_its_drivers_by_their_dates():
    table = rows("forecast", "sales.csv", *ASKED, "--driver", "price", "--save", "model")
    assert rows("forecast", "sales.csv", "--model", "model", "--horizon", 3) == table
    SALES[:3].to_csv("old.csv", index=False)
    assert "no row for '2019-01-31'" in failure("forecast", "old.csv", "--model", "model", "--horizon", 3)


@pytest.mark.parametrize("time", [["--time", "month"], ["--season", 12]])
def test_many_series_are_forecast_saved_and_backtested_though_one_is_bad(time):
    doubled = SALES.assign(store="=b", **{"$units$": 2 * SALES["$units$"]})
    stores = pd.concat([SALES.assign(store="007"), SALES[:3].assign(store="new"), doubled])
    stores.to_csv("stores.csv", index=False)
    asked = ["stores.csv", "--id", "Store", *time, *ASKED[2:], "--driver", "price"]
    table = rows("forecast", *asked, "--save", "model", "--plot", "one.svg")
    assert [row["store"] for row in table] == ["007"] * 3 + ["'=b"] * 3
    truth = np.arange(48, 51) - 8 * SALES["price"][48:]
    assert numbers(table, "forecast") == pytest.approx([*truth, *2 * truth], rel=0.05)
    stores[stores["$units$"].isna()].drop(columns=[] if "--time" in time else "Month").to_csv("next.csv", index=False)
    assert rows("forecast", "next.csv", "--model", "model", "--horizon", 3) == table
    assert "has 3 values" in facts("inspect", "model")["failures"]["new"]
    found = facts("forecast", *asked, "--backtest", 2, "-o", "tried.json", "--plot", "tried.svg")
    assert found["mase"] < found["baseline_mase"]
    assert pd.read_json("tried.json")["actual"].tolist()[-3:] == pytest.approx(doubled["$units$"][45:48].tolist())


def test_a_backtest_gives_scores_and_its_forecasts_beside_the_truth():
    found = facts("forecast", "sales.csv", *ASKED, "--backtest", 2, "-o", "tried.json")
    assert found["mase"] < found["baseline_mase"]
    assert pd.read_json("tried.json")["actual"].tolist() == pytest.approx(SALES["$units$"][42:48].tolist())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--target", "sold"], "no column 'sold'"),
        (["--driver", "$units$"], "named twice"),
        (["--time", "price", "--target", "month"], "holds dates"),
        (["-o", "sales.csv"], "also an input"),
        (["--plot", "sales.doc"], ".png"),
        (["--backtest", 60], "Lower --backtest"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    assert cause in failure("forecast", "sales.csv", *ASKED, *arguments)


def test_labelled_anomalies_are_left_out_of_a_fit_and_then_caught():
    found = facts("fit", "pump.csv", "--task", "novelty", "--target", "fault", "-o", "model")
    assert (found["rows"], found["cross_validated"]["episodes_caught"]) == (560, 2)
    scores = facts("evaluate", "model", "pump.csv")
    assert (scores["recall"], scores["delays"]) == (1, [0, 0])
    table = rows("predict", "model", "pump.csv")
    assert numbers(table, "p_value") == pytest.approx(margrave.load("model").p_values(PUMP))
    assert {row["columns"] for row in table[280:300]} == {"'=flow"}
    assert {row["columns"] for row in table if row["prediction"] == "1"} == {""}


def test_the_file_that_a_detector_was_fitted_on_verifies_forgets_and_updates_it():
    PUMP.assign(id=range(600)).to_csv("all.csv", index=False)
    PUMP.assign(id=range(600))[:500].to_csv("first.csv", index=False)
    run("fit", "first.csv", "--task", "novelty", "--target", "fault", "-o", "model")
    assert facts("verify", "model", "first.csv")["converged"]
    assert facts("update", "model", "all.csv", "-o", "new")["added_rows"] == 80
    forget = "forget", "model", "first.csv", "-o", "new"
    assert facts(*forget, "--id-column", "id", "--ids", "290,400")["forgotten_rows"] == [380]  # 290 is an anomaly.
    assert facts(*forget, "--id-column", "id", "--ids", "290")["rows"] == 480
    assert "Use --id-column" in failure(*forget, "--rows", 400)


def test_windows_run_on_across_the_chunks_of_a_file(monkeypatch):
    run(
        "fit",
        "pump.csv",
        "--task",
        "novelty",
        "--drop",
        "fault",
        "--window",
        8,
        "--false-alarm-rate",
        0.1,
        "-o",
        "model",
    )
    monkeypatch.setattr(data, "CHUNK_ROWS", 50)
    expected = margrave.load("model").decision_function(PUMP)
    assert numbers(rows("predict", "model", "pump.csv"), "score") == pytest.approx(expected, abs=1e-6)
    assert facts("evaluate", "model", "pump.csv")["outliers"] == np.count_nonzero(expected < 0)
    assert facts("verify", "model", "pump.csv")["converged"]


def test_a_detector_reads_the_time_of_each_row():
    hours = pd.date_range("2021-03-01", periods=24 * 15, freq="h")
    load = pd.DataFrame({"Time": hours.strftime("%d/%m/%Y %H:%M"), "kw": 50 * (hours.hour > 7) + PUMP["heat"][:360]})
    load.to_csv("load.csv", index=False)
    assert facts("fit", "load.csv", "--task", "novelty", "-o", "model")["seasonal"] == ["kw"]
    pd.DataFrame({"kw": 50, "time": ["01/04/2021 04:00", "01/04/2021 12:00"]}).to_csv("new.csv", index=False)
    assert [row["prediction"] for row in rows("predict", "model", "new.csv")] == ["-1", "1"]
    assert facts("verify", "model", "load.csv")["converged"]
