"""Decision values: hyperplanes and kernel expansions."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Rows, dense
from margrave.compiled.kernel.terms import AbsoluteDifference, ChiSquared, SquaredDifference
from margrave.io.onnx.graph import DOUBLE, Graph, Value, refusal
from margrave.matrices.kernels import links
from margrave.matrices.kernels.kernel import Kernel
from margrave.models.expansion import Expansion, PrecomputedExpansion
from margrave.models.fitted import FittedModel
from margrave.models.hyperplane import Hyperplane
from margrave.models.voting import pairs_of

# Kernel values held at a time.
CHUNK = 1 << 17
# The fewest rows in a chunk that keep a matrix product efficient.
FEWEST_ROWS = 32
# RBF goes by a matrix product while γ‖vector − centre‖² is below this, where cancellation costs about 1e-11.
CANCELLING = 1e5
# The exponential is slow where it underflows, and values this small are lost in any sum.
LEAST_EXPONENT = -500.0
TINY = np.finfo(np.float64).tiny


def decision_values(rows: Value, fitted: FittedModel, width: int) -> Value:
    """A column for each binary problem."""
    model, sphere = fitted.decision, fitted.sphere
    if isinstance(model, Hyperplane):
        return rows @ _dense(rows.graph, model.weights).T + model.intercepts
    if not isinstance(model, Expansion | PrecomputedExpansion):
        raise refusal("A callable kernel", "Use a built-in or a precomputed one")
    if not model.coefficients.nnz:
        return rows @ np.zeros((width, len(model.intercepts))) + model.intercepts
    if isinstance(model, PrecomputedExpansion):
        if sphere:
            raise refusal("SVDD with a precomputed kernel", "Use a built-in kernel")
        return _weighted(rows.Gather(model.support, axis=1), model.coefficients, fitted) + model.intercepts
    kernel, vectors = model.kernel, _dense(rows.graph, model.vectors)
    if kernel.origin is not None:
        rows, vectors = rows - kernel.origin, vectors - kernel.origin

    def sums(chunk: Value) -> Value:
        return _weighted(_kernel_values(chunk, vectors, kernel), model.coefficients, fitted)

    most = max(CHUNK // len(vectors), FEWEST_ROWS)
    values = rows.graph.in_chunks(rows, most, sums, len(model.intercepts)) + model.intercepts
    return values * [[2 / sphere.coefficient_sum]] - _diagonal(rows, kernel) if sphere else values


def _dense(graph: Graph, matrix: Rows) -> Array:
    graph.check_room(8 * matrix.shape[0] * matrix.shape[1])
    return np.asarray(dense(matrix), np.float64)


def _weighted(values: Value, coefficients: sparse.csr_array, fitted: FittedModel) -> Value:
    """`values @ coefficients`. In one-vs-one, each class's vectors meet only the columns of its own pairs."""
    assert fitted.support is not None
    graph, counts, classes = values.graph, fitted.support.counts, len(fitted.support.counts)
    if fitted.scheme != "ovo" or classes == 1 or not counts.all():
        return values @ _dense(graph, coefficients)
    sides = pairs_of(classes)
    spans = pairwise(np.append(0, counts.cumsum()))
    parts = values.Split(counts, axis=1, outputs=classes)
    sums = graph.joined([
        part @ coefficients[start:stop][:, np.flatnonzero((sides == own).any(axis=0))].toarray()
        for own, (part, (start, stop)) in enumerate(zip(parts, spans, strict=True))
    ])  # fmt: skip
    first, second = sides
    return sums.Gather(first * (classes - 1) + second - 1, axis=1) + sums.Gather(second * (classes - 1) + first, axis=1)


def _kernel_values(rows: Value, vectors: Array, kernel: Kernel) -> Value:
    # Factors go into the constants: ONNX Runtime would round a scalar next to a matrix product to float32.
    row = kernel.type
    if not row.is_distance:
        products = rows @ (vectors.T * _slope(kernel))
        return _OF_PRODUCTS[type(row.link)](products, (rows * rows).total(), (vectors**2).sum(axis=1), kernel)
    centre = np.median(vectors, axis=0)
    norms = kernel.gamma * ((vectors - centre) ** 2).sum(axis=1)
    if row.pairing is SquaredDifference and row.link.smooth and norms.max() < CANCELLING:
        moved = rows - centre
        extended = rows.graph.joined([moved, (moved * moved).total()])
        factors = np.vstack([2 * kernel.gamma * (vectors - centre).T, np.full(len(norms), -kernel.gamma)])
        exponents = extended @ factors - norms
    else:
        exponents = _OF_DISTANCES[type(row.link)](_by_column(rows, vectors, _TERMS[row.pairing])) * -kernel.gamma
    return exponents.Clip(LEAST_EXPONENT, 0.0).Exp()


def _slope(kernel: Kernel) -> float:
    return kernel.gamma if kernel.type.gamma_power else 1.0


def _diagonal(rows: Value, kernel: Kernel) -> Value | float:
    if kernel.type.is_distance:
        return 1.0
    squares = (rows * rows).total()
    return _OF_PRODUCTS[type(kernel.type.link)](squares * _slope(kernel), squares, squares, kernel)


def _tanimoto(products: Value, rows: Value, vectors: Any, kernel: Kernel) -> Value:
    union = rows + vectors - products
    return (union > 0.0).Where(products / union, 1.0)


# Kernel values from γ times the products, and the squared norms of the rows and of the vectors.
_OF_PRODUCTS: dict[type, Callable[[Value, Value, Any, Kernel], Value]] = {
    links.Identity: lambda products, rows, vectors, kernel: products,
    links.Power: lambda products, rows, vectors, kernel: (products + float(kernel.coef0)).Pow(float(kernel.degree)),
    links.Tanh: lambda products, rows, vectors, kernel: (products + float(kernel.coef0)).Tanh(),
    links.Normalised: lambda products, rows, vectors, kernel: (
        products / (rows.Sqrt() * rows.graph.node("Sqrt", vectors)).Max(TINY)
    ),
    links.Tanimoto: _tanimoto,
}
_OF_DISTANCES: dict[type, Callable[[Value], Value]] = {
    links.Exponential: lambda sums: sums,
    links.RootExponential: lambda sums: sums.Sqrt(),
}
_TERMS: dict[type, Callable[[Value, Value], Value]] = {
    SquaredDifference: lambda row, vector: (apart := row - vector) * apart,
    AbsoluteDifference: lambda row, vector: (row - vector).Abs(),
    ChiSquared: lambda row, vector: (apart := row - vector) * apart / (row + TINY + vector),
}


def _by_column(rows: Value, vectors: Array, term: Callable[[Value, Value], Value]) -> Value:
    """Σ `term` over the columns, one at a time, so that no tensor has an axis each for rows, vectors and columns."""
    graph = rows.graph
    zeros = graph.joined([rows.Shape(end=1), [len(vectors)]], axis=0).ConstantOfShape().floats()
    body = graph.body(lambda total, row, vector: [total + term(row, vector)], [DOUBLE] * 3, [DOUBLE])
    return zeros.Scan(rows.Transpose().Unsqueeze([2]), vectors.T, body=body, num_scan_inputs=2)
