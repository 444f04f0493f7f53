"""`margrave drift`, `margrave report` and `margrave inspect OLD NEW`."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from margrave import SVC, save
from margrave.cli import main


def run(*arguments):
    return CliRunner().invoke(main, arguments)


def table(seed, noise=0.3):
    size, age, error = np.random.default_rng(seed).normal(size=(3, 400))
    return pl.DataFrame({"size": size, "age": age, "ripe": np.where(size + noise * error > 0, "yes", "no")})


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in {"train": table(0), "new": table(1), "held": table(2), "noisy": table(3, 2)}.items():
        frame.write_csv(f"{name}.csv")
    table(1).with_columns(pl.col("age") * 12).write_csv("months.csv")
    table(1).with_columns(age=pl.when(pl.col("size") < 1).then("age")).write_csv("gaps.csv")
    save(SVC().fit(table(0).drop("ripe"), table(0)["ripe"]), "plain")
    assert run("fit", "train.csv", "--target", "ripe", "--kernel", "linear", "-C", "1", "-o", "auto").exit_code == 0


@pytest.mark.parametrize("model", [("auto",), ("plain", "--reference", "held.csv")])
def test_the_exit_status_tells_drift_from_failure(model):
    steady = run("drift", *model, "new.csv")
    assert (steady.exit_code, steady.output) == (0, "No drift in 400 rows.\n")
    assert run("drift", *model, "new.csv", "--quiet").output == ""
    for name in "months.csv", "gaps.csv":
        drifted = run("drift", *model, name, "--quiet", "--json")
        assert (drifted.exit_code, json.loads(drifted.stdout)["columns"]) == (3, ["age"])
    table(1).drop("age").write_csv("narrow.csv")
    assert [run("drift", *model, name).exit_code for name in ("narrow.csv", "absent.csv")] == [1, 2]


def test_a_model_with_no_reference_asks_for_one():
    result = run("drift", "plain", "new.csv")
    assert (result.exit_code, "--reference" in result.stderr) == (1, True)


def test_report_writes_a_page_and_prints_its_findings(tmp_path):
    result = run("report", "auto", "noisy.csv")
    assert (result.exit_code, "Calibration is poor" in result.stdout) == (0, True)
    assert "Weight" in (tmp_path / "report.html").read_text("utf-8")
    assert "also an input" in run("report", "auto", "new.csv", "-o", "new.csv").stderr


def test_inspect_sets_refits_side_by_side():
    run("fit", "noisy.csv", "--target", "ripe", "--kernel", "linear", "-C", "1", "-o", "later")
    assert "support vectors is rising" in run("inspect", "auto", "later").stdout
    found = json.loads(run("inspect", "later", "auto", "plain", "--json").stdout)
    assert ([one["name"] for one in found["models"]], found["rising"]) == (["later", "auto", "plain"], False)
