"""scikit-learn's own tests of its SVMs, run against ours in a process where the names are rebound."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("module", ["test_svm", "test_sparse"])
def test_scikit_learn_s_own_tests_pass_but_for_the_listed_differences(module, tmp_path):
    settings = tmp_path / "pytest.ini"
    settings.write_text("[pytest]\n")  # Ours turn warnings into errors, which those tests do not expect.
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-c", settings]
    command += ["-p", "tests.estimators.sklearn_plugin", "--pyargs", f"sklearn.svm.tests.{module}"]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=900)
    assert run.returncode == 0, run.stdout + run.stderr
    # scikit-learn's own classes fail none, so the expected failures show that the rebinding took.
    assert re.search(r"\d+ passed.* \d+ xfailed", run.stdout), run.stdout
