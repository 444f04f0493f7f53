"""The vector code on processors with narrower registers than this one's."""

import pytest
from llvmlite import binding

from tests.processes import output_of, start

CODE = """
import sys, pytest
from margrave.compiled.support.lanes import REGISTER_BYTES

assert REGISTER_BYTES == {register_bytes}
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *{tests}]))
"""
TESTS = [
    *(f"tests/compiled/test_{name}.py" for name in ("expansion", "selection", "block_solvers", "votes")),
    "tests/models/test_decisions.py::test_float32_decides_as_float64_does_on_the_boundary[rbf-3-ovo]",
    "tests/kernels/test_grams.py::test_a_built_in_kernel_equals_scikit_learn_s_in_both_precisions[rbf-sparse]",
]


@pytest.mark.parametrize(
    ("name", "features", "register_bytes"),
    [("haswell", "+sse2,+avx,+avx2,+fma", 32), ("x86-64", "+sse2", 16)],
    ids=["avx2", "sse2"],
)
def test_the_compiled_loops_pass_their_tests(name, features, register_bytes):
    if not set(features.split(",")) <= set(binding.get_host_cpu_features().flatten().split(",")):
        pytest.skip(f"This processor cannot run code for {name}.")
    code = CODE.format(register_bytes=register_bytes, tests=TESTS)
    assert " passed" in output_of(start(code, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features))
