"""`margrave forget`, `update` and `recalibrate`."""

import numpy as np
import pandas as pd
import pytest

import margrave as mg
from tests.cli.running import facts, failure, run

SETTINGS = "--target", "plan", "-C", "1", "--gamma", "0.2"


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Written to all.csv, with decimal commas, and fitted as `model`."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": [f"{at:03}" for at in range(60)],
            "spend": random.normal(9, 2, 60).round(2),
            "town": ["Ely", "Bath"] * 30,
        }
    )
    table["plan"] = np.where(table["spend"] + random.normal(size=60) > 9, "07", "7x")
    table.loc[7, "town"], table["tier"] = "Zzyzx", 1
    write(table, "all.csv")
    run("fit", "all.csv", *SETTINGS, "-o", "model")
    return table


def write(table, name):
    table.to_csv(name, sep=";", decimal=",", index=False)


def assert_is_a_fresh_fit(path, table):
    write(table, "fresh.csv")
    run("fit", "fresh.csv", *SETTINGS, "-o", "fresh")
    model, fresh = mg.load(path), mg.load("fresh")
    assert (model.target_name_, model.dropped_columns_) == ("plan", fresh.dropped_columns_)
    np.testing.assert_allclose(model.predict_proba(table), fresh.predict_proba(table), atol=0.01)
    assert facts("verify", path, "fresh.csv")["converged"]


def test_a_row_is_forgotten_in_place_by_its_identifier(table, tmp_path):
    held = facts("inspect", "model")["held_rows"]
    assert held == sorted(mg.load("model").estimator_.support_)
    assert b"zzyzx" in (tmp_path / "model").read_bytes()
    (tmp_path / "ids").write_text("030\r\n\r\n", "utf-16")
    done = facts(
        "forget", "model", "all.csv", "--id-column", "ID", "--ids", "007, 012", "--ids-file", "ids", "-o", "model"
    )
    assert (done["forgotten_rows"], done["rows"]) == ([7, 12, 30], 57)
    assert b"zzyzx" not in (tmp_path / "model").read_bytes().lower()
    assert_is_a_fresh_fit("model", table.drop([7, 12, 30]))
    assert "trained on 57" in failure("forget", "model", "all.csv", "--rows", "3", "-o", "model")
    assert facts("forget", "model", "fresh.csv", "--rows", "3,4", "-o", "model")["rows"] == 55


def test_a_request_that_cannot_be_met_changes_nothing(table, tmp_path):
    before = (tmp_path / "model").read_bytes()
    write(table.sort_values("spend"), "sorted.csv")
    for arguments, cause in [
        (("all.csv", "--id-column", "id", "--ids", "007,7"), "has no '7'"),
        (("all.csv", "--ids", "007"), "--id-column"),
        (("all.csv", "--id-column", "id", "--ids", ""), "Say what to forget"),
        (("all.csv", "--rows", "60"), "0 to 59"),
        (("sorted.csv", "--rows", "1"), "another order"),
    ]:
        assert cause in failure("forget", "model", *arguments, "-o", "model")
    assert (tmp_path / "model").read_bytes() == before


def test_update_learns_a_new_class_and_a_column_that_starts_to_vary(table):
    more = pd.concat([table, table[:9].assign(id=range(100, 109), spend=30.5, plan="gold", tier=2)], ignore_index=True)
    write(more, "more.csv")
    assert facts("update", "model", "more.csv", "-o", "new")["added_rows"] == 9
    assert_is_a_fresh_fit("new", more)


def test_an_estimator_from_python_takes_weights_and_identifiers_beside_its_columns(table):
    X, weights = table[["spend"]].to_numpy(), np.arange(60) % 3 + 1
    mg.save(mg.LinearSVC().fit(X, table["plan"], weights), "plain")
    write(table[["id", "spend", "plan"]].assign(w=weights), "weighted.csv")
    run(
        "forget",
        "plain",
        "weighted.csv",
        "--target",
        "plan",
        "--weights",
        "w",
        "--id-column",
        "id",
        "--ids",
        "000",
        "-o",
        "new",
    )
    fresh = mg.LinearSVC().fit(X[1:], table["plan"][1:], weights[1:])
    np.testing.assert_allclose(mg.load("new").coef_, fresh.coef_, rtol=1e-3)
    assert facts("inspect", "new")["held_rows"] == []


def test_recalibrate_gives_what_the_function_does(table):
    write(fresh := pd.concat([table, *[table[table["plan"] == "07"]] * 4]), "recent.csv")
    run("recalibrate", "model", "recent.csv", "-o", "new")
    old, new = mg.load("model"), mg.load("new").predict_proba(table)
    np.testing.assert_allclose(new, mg.recalibrate(old, fresh, fresh["plan"]).predict_proba(table))
    assert new[:, 0].mean() > old.predict_proba(table)[:, 0].mean() + 0.05
