"""Texts and folders of images."""

import shutil

import pandas as pd
import pytest

import margrave
from tests.cli.running import attempt, facts, failure, rows, run
from tests.media_cases import folder_of, messages


@pytest.fixture(scope="module")
def tickets(tmp_path_factory):
    texts, labels = messages(90)
    table = {"id": range(90), "Message": texts, "day": pd.date_range("2021-01-01", periods=90), "team": labels}
    pd.DataFrame(table).to_csv(path := tmp_path_factory.mktemp("text") / "tickets.csv", index=False)
    return path


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("images")
    run("fit", folder_of(root / "train", 18), "-C", 3, "--gamma", 1, "-o", root / "model")
    return root / "model", root / "train", folder_of(root / "test", 12, start=18)


def test_a_column_of_text_gives_the_model_that_python_does(tickets, tmp_path):
    fitted = facts("fit", tickets, "--text", "message", "--target", "team", "--dates", "day", "-o", tmp_path / "m")
    expected = margrave.TextClassifier().fit(*messages(90), dates=range(90))
    assert (fitted["metric"], fitted["score"]) == ("macro-F1", expected.best_score_)
    assert fitted["top_features"] == expected.top_features(5)
    assert "on the 45 later rows of 90" in " ".join(run("inspect", tmp_path / "m").stdout.split())
    predicted = rows("predict", tmp_path / "m", tickets, "--keep", "id")
    assert [row["prediction"] for row in predicted] == expected.predict(messages(90)[0]).tolist()
    assert facts("evaluate", tmp_path / "m", tickets)["accuracy"] == expected.score(*messages(90))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--text", "body"], "no column 'body'"),
        (["--text", "team"], "same column"),
        (["--text", "Message", "--gamma", 1], "no use for --gamma"),
        (["--features", "hog"], "no use for --features"),
    ],
)
def test_wrong_options_are_named(tickets, tmp_path, options, message):
    assert message in failure("fit", tickets, "--target", "team", "-o", tmp_path / "m", *options)


def test_a_folder_is_predicted_and_evaluated(photos):
    model, _, test = photos
    predicted = rows("predict", model, test)
    assert [row["path"] for row in predicted] == sorted(map(str, test.glob("*/*")))
    right = sum(row["prediction"] in row["path"] for row in predicted)
    assert facts("evaluate", model, test)["accuracy"] == right / 12 > 0.8
    assert rows("predict", model, predicted[3]["path"])[0]["prediction"] == predicted[3]["prediction"]


def test_so_is_a_table_of_paths(photos, tmp_path):
    model, _, test = photos
    paths = sorted(test.glob("*/*"))
    pd.DataFrame({"file": paths, "label": [path.parent.name for path in paths]}).to_csv(tmp_path / "t.csv", index=False)
    assert facts("evaluate", model, tmp_path / "t.csv") == facts("evaluate", model, test)


def test_the_other_commands_take_folders(photos, tmp_path):
    model, train, test = photos
    assert facts("inspect", model)["by_class"].keys() == {"digit 0", "digit 1", "digit 2"}
    assert "optimal" in run("verify", model, train).stdout
    assert not facts("drift", model, test)["drifted"]
    gone = train / "digit 0" / "00.png"
    assert facts("forget", model, train, "--id-column", "path", "--ids", gone, "-o", tmp_path / "m")["rows"] == 17


def test_update_takes_a_table_of_paths_since_a_folder_does_not_say_what_is_new(photos, tmp_path):
    model, train, test = photos
    both = shutil.copytree(test, shutil.copytree(train, tmp_path / "both"), dirs_exist_ok=True)
    assert "old images first" in failure("update", model, both, "-o", tmp_path / "m")
    paths = [*sorted(train.glob("*/*")), *test.glob("*/*")]
    pd.DataFrame({"path": paths, "label": [path.parent.name for path in paths]}).to_csv(tmp_path / "t.csv", index=False)
    assert facts("update", model, tmp_path / "t.csv", "-o", tmp_path / "m")["added_rows"] == 12


def test_litter_is_passed_over_and_other_files_are_named(photos, tmp_path):
    folder = shutil.copytree(photos[2], tmp_path / "copy")
    for name in ".DS_Store", "digit 0/._00.png", "digit 0/Thumbs.db", "digit 1/notes.txt":
        (folder / name).write_text("?")
    shutil.copy(folder / "digit 0" / "00.png", folder / "loose.png")
    (folder / "digit 2" / "loop").symlink_to(folder)
    result = run("evaluate", photos[0], folder)
    assert result.stdout == run("evaluate", photos[0], photos[2]).stdout
    assert [name for name in ("notes.txt", "loose.png", "Thumbs", "DS_Store") if name in result.stderr] == [
        "notes.txt",
        "loose.png",
    ]
    (folder / "digit 1" / "broken.jpg").write_text("?")
    result = attempt("fit", folder, "-o", tmp_path / "m")
    assert result.exit_code
    assert "broken.jpg" in result.stderr


def test_the_wrong_folder_is_named(photos, tmp_path):
    assert "no classes" in failure("fit", photos[1].parent, "-o", tmp_path / "m")
    assert "no subfolders" in failure("fit", photos[1] / "digit 0", "-o", tmp_path / "m")
    assert "no images" in failure("fit", tmp_path, "-o", tmp_path / "m")
