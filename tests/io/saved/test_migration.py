"""Older files pass through their kind's migration steps, and current files do not."""

import margrave
from margrave.io.saved import migration
from margrave.io.saved.container import VERSION
from margrave.io.saved.kinds import linear
from tests.io.saved.forgery import opened
from tests.io.saved.samples import FILES


def test_steps_run_in_order_from_the_version_of_the_file(monkeypatch):
    monkeypatch.setattr(migration, "VERSION", 5)
    steps = {start: lambda fields, start=start: fields["steps"].append(start) for start in (4, 1, 2)}
    migration.migrate(fields := {"steps": []}, 2, steps)
    assert fields["steps"] == [2, 4]


def test_only_an_older_file_is_migrated(monkeypatch, tmp_path):
    def count_from_one(fields):
        fields["fitted"]["iterations"] += 1

    before = margrave.load(FILES / "linear-svr.margrave").n_iter_
    monkeypatch.setattr(linear, "MIGRATIONS", {1: count_from_one}, raising=False)
    margrave.save(margrave.load(FILES / "linear-svr.margrave"), tmp_path / "model")
    assert opened(tmp_path / "model")[0]["version"] == VERSION
    assert margrave.load(tmp_path / "model").n_iter_ == before + 1
