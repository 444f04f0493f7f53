"""The cache of compiled code on disk."""

import numba
import pytest

from margrave.compiled import jit
from tests.compiled.installation import installation
from tests.processes import output_of, start

MODULE = """
from margrave.compiled.jit import compiled
from margrave.compiled.kernel.terms import *

@compiled
def grown(value):
    return value + {step}
"""
CALL = "from loops import grown; print(*map(grown, {arguments}), 'compiled' if grown.stats.cache_misses else 'loaded')"


@pytest.fixture
def folder(tmp_path):
    installation(tmp_path)
    (tmp_path / "loops.py").write_text(MODULE.format(step=1))
    return tmp_path


def call(folder, arguments, before="", **variables):
    return start(before + CALL.format(arguments=arguments), folder, **{"NUMBA_CACHE_DIR": "", **variables})


def test_code_is_loaded_until_its_own_file_or_one_that_it_imports_changes(folder):
    assert output_of(call(folder, [1])) == "2 compiled"
    assert output_of(call(folder, [1])) == "2 loaded"
    (folder / "loops.py").write_text(MODULE.format(step=10))
    assert output_of(call(folder, [1])) == "11 compiled"
    changes = {"smo/steps": "loaded", "kernel/terms": "compiled", "support/lanes": "compiled"}  # terms imports lanes.
    for name, outcome in changes.items():
        with (folder / "margrave" / "compiled" / f"{name}.py").open("a") as shared:
            shared.write("\n")
        assert output_of(call(folder, [1])) == f"11 {outcome}"


# Holds each process just before it writes compiled code, until the other has come as far.
MEET = """
import os, pathlib, time
from margrave.compiled.support import cache

def save(*arguments, write=cache._write):
    pathlib.Path(f"{os.getpid()}.ready").touch()
    deadline = time.monotonic() + 120
    while len(list(pathlib.Path().glob("*.ready"))) < 2:
        assert time.monotonic() < deadline, "The other process never came."
        time.sleep(0.01)
    write(*arguments)

cache._write = save
"""


def test_two_processes_that_compile_at_once_keep_their_signatures_apart(folder):
    both = call(folder, [1], MEET), call(folder, [0.5], MEET)
    assert list(map(output_of, both)) == ["2 compiled", "1.5 compiled"]
    assert output_of(call(folder, [1, 0.5])) == "2 1.5 loaded"


def test_a_damaged_file_is_compiled_again(folder):
    output_of(call(folder, [1]))
    (file,) = folder.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    assert output_of(call(folder, [1])) == "2 compiled"


def test_code_runs_where_no_folder_can_hold_a_cache(folder):
    blocked = folder / "margrave" / "compiled" / "__pycache__"
    blocked.touch()  # A file in a folder's place stops even the superuser, whom permissions do not.
    assert output_of(call(folder, [1], HOME=str(blocked), XDG_CACHE_HOME=str(blocked))) == "2 compiled"
    assert not list(folder.rglob("*.nbc"))


def test_a_cache_is_read_where_it_cannot_be_written(folder):
    output_of(call(folder, [1]))
    refusal = """
import sys

def refuse(event, arguments):
    if event == "os.mkdir" or (event == "open" and "w" in str(arguments[1])):
        raise PermissionError

sys.addaudithook(refuse)
"""
    assert output_of(call(folder, [1], refusal)) == "2 loaded"


def test_a_terminal_is_told_once_of_compiling_and_a_pipe_never(folder):
    terminal = "import sys; sys.stderr = sys.stdout; sys.stdout.isatty = lambda: True; "
    assert output_of(call(folder, [1, 0.5], terminal)).count("`margrave compile`") == 1
    assert output_of(call(folder, [1], terminal)) == "2 loaded"
    assert output_of(call(folder, [1j], "import sys; sys.stderr = sys.stdout; ")) == "(1+1j) compiled"


@pytest.mark.parametrize("decorate", [jit.compiled, jit.inner])
def test_exact_arithmetic_stays_exact_after_a_reordering_caller_was_compiled_first(decorate, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    @decorate
    def absorbed(small, large):
        return (small + large) - large

    assert jit.compiled_sums(lambda small, large: absorbed(small, large))(1.0, 1e20) <= 1
    assert jit.compiled(lambda small, large: absorbed(small, large) + 0.0)(1.0, 1e20) == 0
