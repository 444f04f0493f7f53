"""Small LIBSVM files, and running a command both ways: as LIBSVM's tool, and as ours."""

import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

from margrave import write_libsvm
from margrave.cli import main

needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="LIBSVM's tools are not installed")

_random = np.random.default_rng(0)
X, NEW = (_random.normal(size=(rows, 5)).round(4) * (_random.random((rows, 5)) < 0.8) for rows in (90, 400))


def targets_of(rows):
    """Neither set of classes first occurs in sorted order, and the four overlap enough to tie."""
    random = np.random.default_rng(len(rows))
    noisy = rows[:, 0] + random.normal(size=len(rows))
    four = np.array([7, -2, 5, 3])[
        np.where(random.random(len(rows)) < 0.3, rows[:, 1] > 0, random.integers(4, size=len(rows)))
    ]
    return {"two": np.r_[-1, np.sign(noisy[1:])], "four": np.r_[7, -2, 5, four[3:]], "real": noisy.round(3)}


def write_files(target):
    """`train` and `test`, in the current folder."""
    write_libsvm("train", X, targets_of(X)[target])
    write_libsvm("test", NEW, targets_of(NEW)[target])


def theirs(line):
    return subprocess.run(line.split(), capture_output=True, text=True, check=True).stdout


def attempt(line, **options):
    return CliRunner().invoke(main, line.split(), **options)


def ours(line):
    result = attempt(line)
    assert result.exit_code == 0, result.output
    return result.stdout
