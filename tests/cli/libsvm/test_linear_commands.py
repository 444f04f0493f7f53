"""`linear-train`, `linear-predict` and LIBLINEAR's model files, against LIBLINEAR's own tools."""

import platform
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import margrave
from margrave.io.libsvm.linear_models import read_linear_model
from tests.libsvm_cases import NEW, X, attempt, ours, targets_of, theirs, write_files

needs_liblinear = pytest.mark.skipif(not shutil.which("liblinear-train"), reason="LIBLINEAR's tools are not installed")
same_folds = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="LIBLINEAR's folds depend on the C library")
HEADER = "solver_type L2R_L2LOSS_SVC\nnr_class 2\nlabel 0 1\nnr_feature 2\nbias -1\nw\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def numbers(text):
    return np.array(re.findall(r"= (-?\d[\d.e+-]*)", text), float)


def their_predictions(model):
    theirs(f"liblinear-predict test {model} theirs")
    return np.loadtxt("theirs")


@needs_liblinear
@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("two", ""),
        ("two", "-s 2 -B 2 -w-1 3"),
        ("two", "-s 3 -c 0.1 -B 0"),
        ("two", "-s 4 -c 0.1 -B 1 -w1 2"),
        ("four", "-s 2 -B 1"),
        ("four", "-s 2 -w5 3 -w-2 0.5"),
        ("four", "-s 4 -c 0.1 -w7 2"),
        ("four", "-s 5 -B 1"),
        ("real", "-s 11 -B 1"),
        ("real", "-s 12 -p 0.3"),
        ("real", "-s 13 -c 0.05"),
    ],
)
def test_both_train_the_same_model_and_read_each_other_s_files(target, flags):
    write_files(target)
    with open("test", "a") as file:  # A row that ties without a bias, and one with an unknown feature.
        file.write("1\n1 2:1 9:4\n")
    theirs(f"liblinear-train {flags} -e 0.0000001 train their.model")
    assert ours(f"linear-train -q {flags} -e 0.0000001 train") == ""
    own, other = Path("train.model").read_text(), Path("their.model").read_text()
    assert own.partition("\nw\n")[0] == other.partition("\nw\n")[0]
    assert_allclose(*(np.array(text.partition("\nw\n")[2].split(), float) for text in (own, other)), atol=1e-3)
    rows, _ = margrave.read_libsvm("test")
    for name in "their.model", "train.model":
        assert ours(f"linear-predict test {name} ours") == theirs(f"liblinear-predict test {name} theirs")
        assert_allclose(np.loadtxt("ours"), expected := np.loadtxt("theirs"), atol=1e-12)
        margrave.save(margrave.load(name), "saved")
        assert_allclose((model := margrave.load("saved")).predict(rows), expected, atol=1e-12)
        margrave.export(model, "again")
        assert_allclose(their_predictions("again"), expected, atol=1e-12)


@needs_liblinear
@same_folds
@pytest.mark.parametrize(
    ("target", "flags"),
    [("four", "-s 2 -v 4"), ("real", "-s 11 -v 3"), ("two", "-s 2 -C -B 1"), ("real", "-s 11 -C -v 2 -p 0.3 -c 0.01")],
)
def test_cross_validation_and_the_search_give_liblinear_s_results(target, flags):
    write_files(target)
    own, other = (
        run(f"{name} -q -e 0.000001 {flags} train")
        for run, name in ((ours, "linear-train"), (theirs, "liblinear-train"))
    )
    assert own.split("=")[0] in other
    assert_allclose(numbers(own), numbers(other), rtol=1e-3)
    assert not Path("train.model").exists()


@needs_liblinear
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (margrave.LinearSVC(), "two"),
        (margrave.LinearSVC(multi_class="crammer_singer"), "four"),
        (margrave.LinearSVR(), "real"),
        (margrave.SVC(kernel="linear"), "two"),
        (margrave.StreamingSVC(), "four"),
    ],
    ids=repr,
)
def test_liblinear_predicts_as_an_exported_model_does(model, target):
    write_files(target)
    margrave.export(model.fit(X, targets_of(X)[target]), "model", format="liblinear")
    assert_allclose(their_predictions("model"), model.predict(NEW), atol=1e-12)


def test_the_flags_of_later_releases_pose_our_own_problems():
    margrave.write_libsvm("train", rows := X + 2, y := targets_of(X)["two"])
    for flags, model in ("-R -B 1", margrave.LinearSVC()), ("-s 21 -n 0.3", margrave.LinearOneClassSVM(nu=0.3)):
        ours(f"linear-train {flags} train")
        expected = model.fit(rows, y).decision_function(NEW)
        assert_allclose(margrave.load("train.model").decision_function(NEW), expected, rtol=1e-3, atol=1e-3)


def test_a_file_with_one_class_gives_a_model_of_that_class():
    Path("train").write_text("3 1:1\n3 2:1\n")
    ours("linear-train train")
    assert ours("linear-predict train train.model -") == "3\n3\nAccuracy = 100% (2/2)\n"


def test_a_loaded_model_takes_any_width_until_it_is_fitted_again():
    Path("model").write_text(f"{HEADER}1\n-1\n")
    assert_array_equal((model := margrave.load("model")).predict(np.eye(3)), [0, 1, 1])
    with pytest.raises(ValueError, match="expecting 2 features"):
        model.fit(np.eye(2), [0, 1]).predict(np.eye(3))


@pytest.mark.parametrize("body", ["1\n", "1\n2\n3\n", "1\n2", "1\n2 1:3\n", "1\nx\n"])
def test_a_damaged_model_is_refused(body):
    Path("model").write_text(HEADER + body)
    with pytest.raises(ValueError, match=r"damaged|line 8"):
        read_linear_model("model")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("linear-train -s 0 train", "logistic regression (L2R_LR)"),
        ("linear-train -s 6 train", "logistic regression (L1R_LR)"),
        ("linear-train -s 9 train", "no solver type"),
        ("linear-train train", "pass -s 11"),
        ("linear-predict test logistic out", "logistic regression (L2R_LR_DUAL)"),
        ("linear-predict -b 1 test model out", "Leave out -b 1"),
        ("svm-predict test model out", "Use linear-predict"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(line, cause):
    write_files("real")
    Path("model").write_text(f"{HEADER}1\n2\n")
    Path("logistic").write_text(f"{HEADER}1\n2\n".replace("L2R_L2LOSS_SVC", "L2R_LR_DUAL"))
    assert cause in attempt(line).stderr


def test_svm_predict_does_not_advise_training_a_one_class_model_with_probabilities():
    write_files("real")
    ours("svm-train -s 2 train")
    assert "A one-class model has none" in attempt("svm-predict -b 1 test train.model out").stderr
