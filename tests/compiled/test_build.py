"""Code that is compiled ahead of time: the listing, the build, and the choice of what to load."""

import inspect
import json

import pytest

from margrave.compiled import signatures
from margrave.compiled.support import targets
from tests.compiled.installation import installation
from tests.processes import output_of, start

x86 = pytest.mark.skipif(len(targets.TARGETS) == 1, reason="This platform has one instruction set.")
LINE = json.dumps([".support.rows.fill_norms", "float64 1C", "int64 1C", "bool", "float64 1C"])
BUILD = """
import sys
sys.modules["scipy"] = None  # A wheel is built without it.
from margrave.compiled import build, signatures
from margrave.compiled.support.targets import PREBUILT, targets_named
list(signatures.functions())
(target,) = targets_named([{name!r}])
build.build(target, PREBUILT / target.folder, {lines})
"""
USE = """
import numpy as np
from margrave.compiled.support import lanes, rows
norms = np.empty(1)
rows.fill_norms(np.array([3.0, 4.0]), np.array([0, 2]), True, norms)
print(norms[0], lanes.REGISTER_BYTES, "compiled" if rows.fill_norms.stats.cache_misses else "loaded")
"""


def test_every_listed_signature_suits_its_function():
    for line in signatures.listed(everything=True):
        try:
            function, kinds = signatures.parsed(line)
            inspect.signature(function.py_func).bind(*kinds)
        except (AttributeError, ImportError, TypeError):
            pytest.fail(f"Run `python -m tests.compiled.exercise`, as this line is out of date: {line}")
        assert signatures.line_for(function, kinds) == line


@x86
def test_no_target_is_offered_to_a_processor_that_lacks_one_of_its_features():
    def names(features, allowed=None):
        return [target.name for target in targets.supported(",".join(f"+{one}" for one in features), allowed)]

    avx512, avx2, _ = targets.TARGETS
    assert names(avx512.features) == ["avx512", "avx2", "sse2"]
    for missing in avx512.features:
        assert names(avx512.features - {missing}) == (["sse2"] if missing in avx2.features else ["avx2", "sse2"])
    assert names(avx512.features, allowed="") == names([], allowed="+avx2") == ["sse2"]


def test_built_code_is_loaded_from_a_copy_of_the_tree_but_not_by_another_numba(tmp_path):
    plainest = targets.TARGETS[-1]
    stale = json.dumps([".support.rows.renamed", "int64"])
    output_of(start(BUILD.format(name=plainest.name, lines=[LINE, stale]), installation(tmp_path / "built")))
    copy = (tmp_path / "built").rename(tmp_path / "copy")
    assert output_of(start(USE, copy)) == "25.0 16 loaded"
    other = "import numba; numba.__version__ += '.1'\n"
    assert output_of(start(other + USE, copy)) == f"25.0 {targets.SUPPORTED[0].register_bytes} compiled"


@x86
def test_code_for_a_better_processor_is_built_but_never_loaded(tmp_path):
    plain = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    output_of(start(BUILD.format(name="avx512", lines=[LINE]), installation(tmp_path), **plain))
    assert len(list(tmp_path.glob("margrave/compiled/prebuilt/avx512-*/*.nbc"))) == 1
    assert output_of(start(USE, tmp_path, **plain)) == "25.0 16 compiled"
