"""fit, predict, evaluate, inspect, verify, compare and demo."""

import gzip
import os
import re
import tempfile
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file, load_iris
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave
from margrave.cli import main
from margrave.cli.commands import demo
from margrave.cli.tasks.supervised import Supervised
from margrave.workflows.splits import splits_of
from tests.cli.customers import QUICK, as_text, records
from tests.cli.running import attempt, facts, failure, rows, run

IRIS, KINDS = load_iris(return_X_y=True, as_frame=True)
FIT = ("fit", "train.csv", "-o", "model", *QUICK)


@pytest.fixture(autouse=True)
def _in_a_folder_of_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.csv").write_text(as_text(), "utf-8")
    Path("test.csv").write_text(as_text(list(records(seed=1))), "utf-8")
    IRIS.assign(kind=KINDS).to_csv("iris.csv", index=False)


def test_evaluate_agrees_with_scikit_learn_s_metrics():
    run(*FIT, "--target", "plan")
    test = pd.read_csv("test.csv", dtype=str)
    model, scores = margrave.load("model"), facts("evaluate", "model", "test.csv")
    predicted, chances = model.predict(test), model.predict_proba(test)
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(test["plan"], predicted))
    assert scores["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(test["plan"], predicted))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(test["plan"], chances))
    assert scores["confusion"] == metrics.confusion_matrix(test["plan"], predicted).tolist()
    each = [[one[name] for one in scores["per_class"]] for name in ("precision", "recall", "f1", "rows")]
    np.testing.assert_allclose(each, metrics.precision_recall_fscore_support(test["plan"], predicted, average=None))


def test_a_target_of_many_numbers_is_a_regression():
    assert facts(*FIT, "--target", "SPENT", "--drop", "city,joined")["columns"]["category"] == ["plan"]
    test = pd.read_csv("test.csv", dtype={"plan": str})
    predicted, scores = margrave.load("model").predict(test), facts("evaluate", "model", "test.csv")
    assert [row["prediction"] for row in facts("predict", "model", "test.csv")] == pytest.approx(predicted)
    assert scores["r2"] == pytest.approx(metrics.r2_score(test["spent"], predicted))
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(test["spent"], predicted))
    assert facts("verify", "model", "train.csv")["converged"]


def test_each_class_s_results_are_of_rows_that_were_held_out():
    distinct = IRIS.drop_duplicates()  # Copies are held out together.
    noise = np.random.default_rng(0).integers(0, 2, len(distinct))
    distinct.assign(noise=noise).to_csv("noise.csv", index=False)
    fitted = facts("fit", "noise.csv", "--target", "noise", "-C", 100, "--gamma", 3, "-o", "model")
    model = margrave.load("model")
    folds = splits_of(5, noise, noise, None, 0)
    chances = cross_val_predict(model.estimator_, model.encode(distinct), noise, cv=folds, method="predict_proba")
    assert fitted["confusion"] == metrics.confusion_matrix(noise, chances.argmax(axis=1)).tolist()


def test_options_reach_the_model():
    options = "--kernel", "laplacian", "--balanced", "--time-limit", 100, "--seed", 4, "--kind", "age=category"
    run(*FIT, "--target", "plan", "--groups", "City", "--device", "cpu", *options)
    model, described = margrave.load("model"), facts("inspect", "model")
    assert model.best_params_ == {"kernel": "laplacian", "C": 3, "gamma": 0.1}
    assert (model.class_weight, model.time_limit, model.random_state, model.device) == ("balanced", 100, 4, "cpu")
    assert described["columns"]["category"] == ["age"]
    assert described["dropped"] == {"id": "identifier", "city": "as asked"}
    assert described["certificate"]["converged"]


def test_verify_passes_the_training_data_and_no_other():
    run(*FIT, "--target", "plan")
    objective = margrave.load("model").estimator_.certificate_.objective
    assert facts("verify", "model", "train.csv")["objective"] == pytest.approx(objective)
    assert "not the model's training data" in failure("verify", "model", "test.csv")
    margrave.save(margrave.LinearSVC().fit(IRIS, KINDS), "model")
    (IRIS * 1.1).assign(kind=KINDS).to_csv("other.csv", index=False)
    assert "not the optimum" in failure("verify", "model", "other.csv", "--target", "kind")


@pytest.mark.parametrize("spell", ["{}.0".format, "0{}".format])
def test_labels_match_the_model_s_however_they_are_spelled(spell):
    margrave.save(model := margrave.SVC().fit(IRIS, KINDS), "model")
    IRIS.assign(kind=KINDS.map(spell)).to_csv("spelled.csv", index=False)
    assert facts("evaluate", "model", "spelled.csv", "--target", "kind")["accuracy"] == model.score(IRIS, KINDS)


def test_a_label_that_the_model_lacks_is_a_mistake():
    margrave.save(model := margrave.SVC().fit(IRIS[:100], KINDS[:100]), "model")
    assert facts("evaluate", "model", "iris.csv", "--target", "kind")["accuracy"] == model.score(IRIS, KINDS)
    assert "no class 2" in run("evaluate", "model", "iris.csv", "--target", "kind").stderr


def test_a_pipeline_from_python_keeps_its_scaling_and_finds_its_columns():
    margrave.save(model := make_pipeline(StandardScaler(), margrave.SVC(probability=True)).fit(IRIS, KINDS), "model")
    output = pd.DataFrame(rows("predict", "model", "-", input=IRIS.iloc[:, ::-1].to_csv())).astype(float)
    np.testing.assert_array_equal(output["prediction"], model.predict(IRIS))
    np.testing.assert_allclose(output.iloc[:, 1:], model.predict_proba(IRIS))
    assert facts("verify", "model", "iris.csv", "--target", "kind")["converged"]
    assert facts("inspect", "model")["n_support"] == len(model[-1].support_)
    assert "--target" in failure("evaluate", "model", "iris.csv")
    assert "a gap in data row 2" in failure("predict", "model", "-", input=IRIS.replace(4.9, None).to_csv())


def test_a_model_of_an_array_takes_columns_by_position():
    margrave.save(model := margrave.OneClassSVM().fit(IRIS.to_numpy()), "model")
    np.savetxt("bare.csv", IRIS, delimiter=",")
    for arguments in ["bare.csv"], ["iris.csv", "--keep", "kind"], ["iris.csv", "--target", "kind"]:
        scores = [row["score"] for row in facts("predict", "model", *arguments)]
        assert scores == pytest.approx(model.decision_function(IRIS.to_numpy()))
    same = facts("drift", "model", "iris.csv", "--reference", "iris.csv", "--target", "kind")
    assert not same["drifted"]
    assert "takes 4 columns by position, but iris.csv has 5" in failure("predict", "model", "iris.csv")


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_text_keeps_the_training_file_s_base_and_width(zero_based):
    X = IRIS.to_numpy()
    dump_svmlight_file(X, KINDS / 2 + 1, "train", zero_based=zero_based)
    dump_svmlight_file(X * [0, 1, 1, 0], KINDS, "test", zero_based=zero_based)
    assert facts("fit", "train", "-o", "model", *QUICK)["classes"] == [1, 1.5, 2]
    chances = margrave.load("model").predict_proba(X * [0, 1, 1, 0])
    assert [row["probability_1.5"] for row in facts("predict", "model", "test")] == pytest.approx(chances[:, 1])
    assert facts("verify", "model", "train")["converged"]
    assert "past the model's 4" in run("predict", "model", "-", input="1 2:3 9:1\n").stderr


def test_a_libsvm_model_file_counts_features_that_it_never_saw():
    X = IRIS.to_numpy()
    margrave.export(margrave.SVR(gamma=0.1).fit(X[:, :3], KINDS), "narrow.model")
    dump_svmlight_file(X, KINDS, "test", zero_based=False)
    expected = margrave.SVR(gamma=0.1).fit(X * [1, 1, 1, 0], KINDS).predict(X)
    assert [row["prediction"] for row in facts("predict", "narrow.model", "test")] == pytest.approx(expected, abs=1e-2)
    assert facts("inspect", "narrow.model")["certificate"] is None
    assert "cannot be verified" in failure("verify", "narrow.model", "test")


def test_a_huge_feature_index_is_refused():
    assert "limit" in failure("fit", "-", "-o", "model", input=f"1 1:1\n-1 {10**12}:1\n")


def test_predict_writes_a_file_whole_or_not_at_all():
    run(*FIT, "--target", "plan")
    assert not run("predict", "model", "test.csv", "-o", "out.csv.gz").stdout
    assert (
        gzip.decompress(before := Path("out.csv.gz").read_bytes()) == run("predict", "model", "test.csv").stdout_bytes
    )
    failure("predict", "model", "-", "-o", "out.csv.gz", input=as_text() + "cut,short\n")
    assert Path("out.csv.gz").read_bytes() == before


def test_the_output_s_name_chooses_its_form():
    run(*FIT, "--target", "plan")
    for name in "out.csv", "out.TSV.gz", "out.json":
        run("predict", "model", "test.csv", "-o", name)
    expected = pd.read_csv("out.csv").iloc[:, 1:]
    for found in pd.read_csv("out.TSV.gz", sep="\t"), pd.read_json("out.json"):
        pd.testing.assert_frame_equal(found.iloc[:, 1:], expected)
    assert "would not open" in failure("predict", "model", "test.csv", "-o", "out.zip")


def test_a_search_with_no_best_model_is_refused():
    margrave.save(margrave.SVMSearchCV(margrave.SVC(), {"C": [1]}, cv=2, refit=False).fit(IRIS, KINDS), "model")
    assert "refit=True" in failure("predict", "model", "iris.csv")


@pytest.mark.parametrize(
    ("output", "cause"),
    [("train.csv", "also an input"), ("link", "also an input"), (".", "folder"), ("absent/model", "Cannot write")],
)
def test_the_output_is_checked_before_the_fit(output, cause, monkeypatch):
    os.link("train.csv", "link")
    monkeypatch.delattr(Supervised, "fit")
    assert cause in failure("fit", "train.csv", "--target", "plan", "-o", output)
    assert Path("train.csv").read_text("utf-8") == as_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("forget iris.csv train.csv --id-column id --ids-file test.csv -o test.csv", "also an input"),
        ("forecast train.csv --target age --horizon 1 -o same --save ./same", "different files"),
        ("export iris.csv -", "goes to a file"),
    ],
)
def test_no_command_writes_over_another_of_its_files(line, cause):
    assert cause in failure(*line.split())


def test_an_option_has_one_form_in_every_command():
    forms = defaultdict(set)
    for name in (name for name in main.list_commands(None) if not name.startswith(("svm-", "linear-"))):
        options = {one.opts[-1]: one for one in main.get_command(None, name).params if isinstance(one, click.Option)}
        assert "--json" in options or name in ("demo", "compile")
        for flag, one in options.items():
            forms[flag].add((*one.opts, one.name, one.metavar, one.multiple, one.is_flag))
    assert [flag for flag, own in forms.items() if len(own) > 1] == []


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ([], "with --target"),
        (["--target", "id"], "use --task regression"),
        (["--target", "plan", "--kernel", "linear"], "use --kernel rbf"),
        (["--target", "plan", "--groups", "PLAN"], "--groups names the target"),
        (["--target", "spent", "--balanced"], "no use for --balanced"),
        (["--target", "plan", "--time-limit", "0"], "See 'margrave fit --help'"),
        (["--target", "plan", "--drop", "id,city,age,spent,joined"], "--kind COLUMN=number"),
    ],
)
def test_errors_name_options(arguments, remedy):
    assert remedy in failure(*FIT, *arguments)


def test_advice_names_options():
    whole_numbers = "size,X\n" + "".join(f"{row},{row % 40}\n" for row in range(200))
    message = failure("fit", "-", "--target", "X", "-o", "model", input=whole_numbers)
    assert message.startswith("Error: The target holds 40 whole numbers")
    assert message.endswith("Pass --task classification or --task regression.")
    assert "Its columns are 'size', 'X'" in failure("fit", "-", "--target", "y", "-o", "model", input=whole_numbers)
    result = run(*FIT[:1], "-", *FIT[2:], "--target", "plan", input=as_text().replace(",2021-", ",about 2021-", 1))
    assert "pass --kind joined=category" in result.stderr


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyboardInterrupt, 130, "Interrupted"), (MemoryError, 1, "Out of memory"), (KeyError, 1, "a fault in Margrave")],
)
def test_nothing_ends_in_a_traceback(error, status, message, monkeypatch):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(Supervised, "fit", fail)
    result = attempt(*FIT)
    assert result.exit_code == status
    assert message in result.stderr


def test_every_command_s_help_shows_an_example():
    for name in main.list_commands(None):
        assert f"margrave {name} " in run(name, "--help").stdout.partition("\n")[2].replace("\n", " ")


def test_the_demo_takes_every_step_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before, result = set(os.listdir()), run("demo")
    steps = dict(zip(demo.STEPS, result.stdout.split("\n$ margrave ")[1:], strict=True))
    printed = {step.split()[0]: text for step, text in steps.items()}
    assert float(printed["evaluate"].split("accuracy")[1].split()[0]) > 0.9
    assert "\nW0,A," in printed["predict"]
    assert "\noptimal" in printed["verify"]
    assert not result.stderr
    assert set(os.listdir()) == before


def test_compare_gives_python_s_scores(monkeypatch):
    monkeypatch.setattr(
        "margrave.workflows.comparison.rivals.rivals_for", lambda *given: {"the same": margrave.AutoSVC(C=1)}
    )
    result = facts("compare", "iris.csv", "--target", "kind", "--folds", 2, "--max-rows", 40)
    expected = margrave.compare(IRIS, KINDS, cv=2, max_rows=40)
    assert {one["name"]: one["score"] for one in result["entries"]} == {one.name: one.score for one in expected.entries}
    assert result["verdict"] == expected.verdict


@pytest.mark.parametrize("name", ["2", "x1"])
def test_a_feature_of_libsvm_text_is_dropped_by_its_index_or_by_the_name_that_is_printed(name, tmp_path):
    margrave.write_libsvm(tmp_path / "iris", *load_iris(return_X_y=True))
    found = facts("fit", tmp_path / "iris", "--drop", name, "-C", 1, "--kernel", "linear", "-o", tmp_path / "m")
    assert found["dropped"] == {"x1": "as asked"}


def test_help_lists_every_command_and_groups_the_options():
    listed = run("--help").stdout.partition("Common commands:")[2]
    assert sorted(re.findall(r"^  (\S+)", listed, re.MULTILINE)) == sorted(main.list_commands(None))
    text = run("fit", "--help").stdout.partition("Options:")[2]
    assert text.index("--target") < text.index("--help") < text.index("Large data:") < text.index("--scheduler")


def test_every_command_that_takes_data_can_be_told_about_its_header():
    for name in main.list_commands(None):
        names = {one.name for one in main.get_command(None, name).params}
        assert ("data" in names) == ("header" in names)


def test_a_misspelt_score_is_refused_with_the_likely_one():
    assert "neg_log_loss" in failure(*FIT, "--target", "plan", "--scoring", "log_loss")
