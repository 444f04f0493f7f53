"""From decision values to classes and probabilities, as `models.voting` and `models.calibration` have it."""

import numpy as np

from margrave.compiled.kernel.coupling import LEVEL, SWEEPS
from margrave.io.onnx.decisions import CHUNK
from margrave.io.onnx.graph import BOOL, DOUBLE, INT64, Value
from margrave.models.calibration import BEND_POINTS, BEND_SHARPNESS, MAX_PAIR_PROBABILITY, Calibration
from margrave.models.fitted import FittedModel
from margrave.models.imported import LibsvmCalibration
from margrave.models.voting import class_count, pairs_of, sides_of


def choices(values: Value, fitted: FittedModel, break_ties: bool) -> Value:
    """Each row's position among the classes; for multilabel targets, an indicator matrix."""
    scheme, classes, source = fitted.scheme, class_count(fitted.problems), fitted.source
    if scheme == "ovo" and break_ties:
        return highest(class_scores(values, classes))
    if source and source.order:
        problems, signs = source.order.pairs
        winners = highest(_wins(values.Gather(problems, axis=1) * signs, classes))
        return values.graph.node("Gather", source.order.classes, winners)
    if scheme in ("ovo", "ovr"):
        return highest(_wins(values, classes) if scheme == "ovo" else values)
    chosen = (values > 0.0 if fitted.support is None else values >= 0.0).Cast(to=INT64)
    return chosen if scheme == "multilabel" else chosen.Reshape([-1])


def highest(scores: Value) -> Value:
    return scores.ArgMax(axis=1, keepdims=0)


def _wins(values: Value, classes: int) -> Value:
    """Class i comes second in i pairs, and wins each of them that the first does not."""
    return (values > 0.0).floats() @ sides_of(classes) + np.arange(classes, dtype=np.float64)


def class_scores(values: Value, classes: int) -> Value:
    confidence = values @ sides_of(classes)
    return _wins(values, classes) + confidence / (3.0 * (confidence.Abs() + 1.0))


def probabilities(values: Value, calibration: Calibration, classes: int) -> Value:
    graph, logits = values.graph, values.Identity() * calibration.slopes + calibration.offsets
    if calibration.bends is not None:
        for weight, point in zip(calibration.bends, BEND_POINTS, strict=True):
            logits = logits + _asinh((values - point) * BEND_SHARPNESS) * weight
    most = CHUNK // classes**2 + 1
    if isinstance(calibration, LibsvmCalibration):
        problems, signs = calibration.order.pairs
        pairwise = _sigmoid(logits.Gather(problems, axis=1) * signs)
        shares = graph.in_chunks(pairwise, most, lambda chunk: _iterated(_coupling(chunk, classes), classes), classes)
        return shares.Gather(calibration.order.classes.argsort(), axis=1)
    if calibration.scheme == "ovo":
        pairwise = _sigmoid(logits)
        return graph.in_chunks(pairwise, most, lambda chunk: _solved(_coupling(chunk, classes), classes), classes)
    if calibration.scheme == "ovr":
        return logits.Softmax(axis=1)
    return _sigmoid(logits * [-1.0, 1.0] if calibration.scheme == "binary" else logits)


def _asinh(values: Value) -> Value:
    """ONNX Runtime has no Asinh for float64."""
    return values.Sign() * (values.Abs() + (values * values + 1.0).Sqrt()).Log()


def _sigmoid(logits: Value) -> Value:
    return 1.0 / (1.0 + logits.Neg().Exp())


def _coupling(pairwise: Value, classes: int) -> Value:
    """For each row, the matrix Q of the quadratic form that the probabilities minimise."""
    first, second = pairs_of(classes)
    pairwise = pairwise.Clip(1 - MAX_PAIR_PROBABILITY, MAX_PAIR_PROBABILITY)
    places = np.full((classes, classes), 2 * len(first))
    places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
    probabilities = pairwise.graph.joined([pairwise, 1.0 - pairwise]).Pad([0, 0, 0, 1])
    beats, beaten = probabilities.Gather(places, axis=1), probabilities.Gather(places.T, axis=1)
    return (beaten * beaten).total(axis=2) * np.eye(classes) - beats * beaten


def _solved(matrix: Value, classes: int) -> Value:
    """Solve (Q + 11ᵀ)p = 1 by Gauss-Jordan elimination. The matrix is definite, so it needs no pivoting."""
    system = matrix.Pad([0, 0, 0, 0, 0, 1]) + 1.0
    for own, unit in enumerate(np.eye(classes)):
        column, system = system.Slice([0], [1], [2]), system.Slice([1], [classes + 1], [2])
        row = system.Slice([own], [own + 1], [1]) / column.Slice([own], [own + 1], [1])
        system = system - (column - unit[:, None]) @ row
    shares = system.Squeeze([2]).Max(1e-15)
    return shares / shares.total()


def _iterated(matrix: Value, classes: int) -> Value:
    """The iteration of `compiled.kernel.coupling`. A row that has converged stays as it is while the others go on."""

    def slack(shares: Value) -> Value:
        gradient = matrix @ shares
        return (shares * gradient).total() - gradient

    def sweep(turn: Value, going: Value, shares: Value) -> list[Value]:
        unconverged = (slack(shares).Abs().ReduceMax([1]) >= LEVEL / classes).floats()
        for unit in np.eye(classes):
            shares = shares + slack(shares) / diagonal * unconverged * unit[:, None]
            shares = shares / shares.total()
        return [unconverged.ReduceMax(keepdims=0) > 0.0, shares]

    diagonal = (matrix * np.eye(classes)).total(axis=2)
    body = matrix.graph.body(sweep, [INT64, BOOL, DOUBLE], [BOOL, DOUBLE])
    return matrix.graph.node("Loop", max(SWEEPS, classes), True, diagonal * 0.0 + 1 / classes, body=body).Squeeze([2])
