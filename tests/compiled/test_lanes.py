"""Each operation on vector registers against the same in NumPy."""

import ast

import numba
import numpy as np
import pytest

from margrave.compiled.support import lanes as v


@numba.njit
def operations(a, b, out, folds):
    zero = v.zeros(a, (0,))
    for at in range(0, len(a), v.width(zero)):
        x, y = v.load(v.pointer(a), at, zero), v.load(v.pointer(b), at, zero)
        results = (
            (x + 1.0) * y - 2.0 / y, v.fma(x, y, 3.0), v.minimum(x, y), v.maximum(x, 0.0), v.absolute(x),
            v.if_less(x, y, 1.0, x), v.positions(zero) + at, v.exp2(0.0 - v.absolute(x)),
        )  # fmt: skip
        for number, result in enumerate(results):
            v.store(v.pointer(out), number * len(a) + at, v.widened(result))
        row = at // v.width(zero)
        folds[row, 0], folds[row, 1], folds[row, 2] = v.least(x), v.greatest(x), v.total(x)


def run(a, b):
    out, folds = np.empty((8, len(a))), np.empty((len(a) // v.lane_count(a.dtype, 1), 3))
    operations(a, b, out, folds)
    return out, folds


both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@both_precisions
def test_arithmetic_and_reductions_equal_numpy_s(dtype):
    a, b = np.random.default_rng(0).normal(size=(2, 2 * v.PADDING)).astype(dtype)
    out, folds = run(a, b)
    expected = [(a + 1) * b - 2 / b, a * b + 3, np.minimum(a, b), np.maximum(a, 0), abs(a), np.where(a < b, 1, a)]
    error = 20 * np.finfo(dtype).eps
    np.testing.assert_allclose(out[:7], [*expected, np.arange(len(a))], rtol=error, atol=error)
    vectors = a.reshape(len(folds), -1)
    np.testing.assert_allclose(folds.T, [vectors.min(axis=1), vectors.max(axis=1), vectors.sum(axis=1)], atol=error)


@both_precisions
def test_the_exponential_is_right_to_the_last_bits(dtype):
    a = np.linspace(0, 59, 500 * v.PADDING, dtype=dtype)
    np.testing.assert_allclose(run(a, a)[0][7], np.exp2(-a.astype(np.float64)), rtol=3 * np.finfo(dtype).eps)


@both_precisions
def test_the_exponential_stops_short_of_the_subnormals(dtype):
    a = np.resize(np.array([130, 1050, 1e30, np.inf, np.nan], dtype), v.PADDING)
    powers = run(a, a)[0][7]
    assert (np.finfo(dtype).tiny < powers).all()
    assert (powers < 1e-17).all()


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="Pointers are checked only under NUMBA_BOUNDSCHECK=1.")
def test_with_bounds_checks_a_pointer_stops_at_the_end_of_its_array():
    @numba.njit
    def read(array, element, vector):
        memory = v.pointer(array)
        return memory[element] + v.total(v.load(memory, vector, v.zeros(memory, (0,))))

    count = v.lane_count(np.float64, 1)
    assert read(np.ones(64), 63, 64 - count) == 1 + count
    for element, vector in (64, 0), (0, 65 - count), (0, -1):
        with pytest.raises(IndexError):
            read(np.ones(64), element, vector)


def dangling_pointers(function):
    """The arrays that a function makes, keeps a pointer to, and never names again, so that Numba frees them."""
    assigned = [one for one in ast.walk(function) if isinstance(one, ast.Assign)]
    made = {
        name.id
        for one in assigned
        if "np." in ast.unparse(one.value)
        for name in ast.walk(one.targets[0])
        if isinstance(name, ast.Name)
    }
    last = {
        one.id: one.lineno
        for one in sorted((one for one in ast.walk(function) if isinstance(one, ast.Name)), key=lambda one: one.lineno)
    }
    return [
        name
        for one in assigned
        for value in getattr(one.value, "elts", [one.value])
        if isinstance(value, ast.Call) and ast.unparse(value.func) in ("pointer", "aligned")
        for name in [ast.unparse(value.args[0]).partition("[")[0]]
        if name in made and last[name] <= one.end_lineno
    ]


def test_no_pointer_outlives_its_array():
    assert dangling_pointers(ast.parse("a = np.empty(9)\np, n = pointer(a), 0\np[n] = 1")) == ["a"]
    for path in v.targets.PACKAGE.rglob("*.py"):
        for function in ast.walk(ast.parse(path.read_text("utf-8"))):
            assert not (isinstance(function, ast.FunctionDef) and dangling_pointers(function)), (path, function.name)
