"""`patch_sklearn`, in this process, in joblib's workers, and around a script."""

import subprocess
import sys

import pytest
import sklearn.svm
from joblib import Parallel, delayed

import margrave as mg

ORIGINAL = {name: getattr(sklearn.svm, name) for name in sklearn.svm.__all__}


@pytest.fixture
def _patched():
    mg.patch_sklearn()
    yield
    mg.unpatch_sklearn()


@pytest.mark.usefixtures("_patched")
def test_every_name_is_replaced_and_put_back():
    mg.patch_sklearn()
    assert all(getattr(sklearn.svm, name) is getattr(mg, name) for name in ORIGINAL)
    theirs = mg.to_sklearn(sklearn.svm.SVC().fit([[0], [1]], [0, 1]))
    assert type(theirs) is ORIGINAL["SVC"]
    assert type(mg.from_sklearn(theirs)) is mg.SVC
    mg.unpatch_sklearn()
    assert {name: getattr(sklearn.svm, name) for name in ORIGINAL} == ORIGINAL


@pytest.mark.usefixtures("_patched")
def test_joblib_s_workers_follow_the_patch():
    def in_a_worker():
        return Parallel(2)([delayed(eval)("__import__('sklearn.svm').svm.SVC.__module__")])

    assert in_a_worker() == ["margrave"]
    mg.unpatch_sklearn()
    assert in_a_worker() == ["sklearn.svm._classes"]


def test_a_script_runs_as_python_would_run_it(tmp_path):
    (tmp_path / "beside.py").write_text("from sklearn.svm import SVR")
    (tmp_path / "script.py").write_text(
        "import sys, beside; print(__name__, beside.SVR.__module__, *sys.argv[1:]); sys.exit(3)"
    )
    command = [sys.executable, "-m", "margrave.patch", tmp_path / "script.py", "-m", "--help", "x"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (3, "__main__ margrave -m --help x\n")
