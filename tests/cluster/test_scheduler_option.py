"""`margrave fit --scheduler`, against the same fit on one machine."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from margrave import load
from margrave.cli.tasks import cluster
from margrave.io.tables import parquet
from margrave.workflows.auto import projection
from tests.cli.running import facts, failure, run

COUNT = 900
SETTINGS = "--kernel", "rbf", "-C", "2", "--gamma", "0.3"


@pytest.fixture
def table(tmp_path, monkeypatch):
    """In one file, and in a folder of two that are each read in several pieces."""
    random = np.random.default_rng(0)
    x, town = random.normal(size=COUNT), random.choice(["Oslo", "Lima", "Pune"], COUNT)
    spent = x**2 + (town == "Lima") + random.normal(scale=0.2, size=COUNT)
    frame = pl.DataFrame({"x": x, "town": town, "spent": spent, "Keen": np.where(spent > 1, "007", "no")})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(parquet, "PIECE_CELLS", 1000)
    (tmp_path / "parts").mkdir()
    frame.write_parquet("whole.parquet")
    frame[:400].write_parquet("parts/0.parquet")
    frame[400:].select(reversed(frame.columns)).write_parquet("parts/1.parquet")
    return frame


@pytest.mark.parametrize(("target", "other"), [("keen", "spent"), ("spent", "Keen")])
def test_the_model_is_that_of_one_machine(client, table, target, other):
    common = "--target", target, "--drop", other, *SETTINGS
    run("fit", "parts", "--scheduler", client.scheduler.address, "-o", "there", *common)
    run("fit", "whole.parquet", "-o", "here", *common)
    here, there = (load(name).estimator_.certificate_ for name in ("here", "there"))
    assert there.objective == pytest.approx(here.objective, rel=1e-5)
    assert facts("verify", "there", "whole.parquet")["converged"]


def test_rows_beyond_the_sample_are_fitted_and_their_new_categories_named(client, table, monkeypatch):
    monkeypatch.setattr(cluster, "SAMPLE_ROWS", 100)
    table[-2, "town"] = "Kyiv"
    table.write_parquet("whole.parquet")
    arguments = "--target", "Keen", "--drop", "spent", "--scheduler", client.scheduler.address, "-o", "model"
    assert "'kyiv'" in run("fit", "whole.parquet", *arguments, *SETTINGS).stderr.lower()
    summary = load("model").summary()
    assert (summary.searched_rows, summary.fitted_rows) == (100, COUNT)
    assert facts("verify", "model", "whole.parquet")["converged"]


def test_a_large_sparse_table_gets_landmarks(client, table, monkeypatch):
    for name, value in {"LARGE": 500, "MIN_ROWS": 300, "EXACT_WORK": 0, "SAVING": 0, "LANDMARKS": 20}.items():
        monkeypatch.setattr(projection, name, value)
    table.with_columns(town=pl.Series([f"town {row % 400}" for row in range(COUNT)])).write_parquet("whole.parquet")
    arguments = "--target", "Keen", "--drop", "spent", "--scheduler", client.scheduler.address, "-o", "model"
    run("fit", "whole.parquet", *arguments, *SETTINGS, "--kind", "town=category")
    svm = load("model").estimator_
    assert (svm.certificate_.landmarks, sparse.issparse(svm.support_vectors_)) == (20, True)


def test_files_that_a_cluster_cannot_read_are_named(client, table):
    arguments = "--target", "Keen", "--scheduler", client.scheduler.address, "-o", "model"
    table.write_csv("table.csv")
    assert "table.csv cannot be read as Parquet" in failure("fit", "table.csv", *arguments)
    table.drop("x").write_parquet("parts/2.parquet")
    assert "2.parquet differs from the files before it in ['x']" in failure("fit", "parts", *arguments)
