"""LIBLINEAR's model files: a header of named fields, then a line of weights for each feature."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Rows, Vector
from margrave.io.atomic import FilePath
from margrave.io.compression import compressing
from margrave.io.libsvm.header import ModelFile, header_lines
from margrave.io.libsvm.lines import format_lines


class Solver(NamedTuple):
    """The value of the flag -s, and our estimator and parameters that pose the same problem."""

    number: int
    estimator: str
    parameters: dict[str, Any]


SOLVERS = {
    "L2R_L2LOSS_SVC_DUAL": Solver(1, "LinearSVC", {"loss": "squared_hinge", "penalty": "l2", "multi_class": "ovr"}),
    "L2R_L2LOSS_SVC": Solver(2, "LinearSVC", {"loss": "squared_hinge", "penalty": "l2", "multi_class": "ovr"}),
    "L2R_L1LOSS_SVC_DUAL": Solver(3, "LinearSVC", {"loss": "hinge", "multi_class": "ovr"}),
    "MCSVM_CS": Solver(4, "LinearSVC", {"multi_class": "crammer_singer"}),
    "L1R_L2LOSS_SVC": Solver(5, "LinearSVC", {"penalty": "l1", "multi_class": "ovr"}),
    "L2R_L2LOSS_SVR": Solver(11, "LinearSVR", {"loss": "squared_epsilon_insensitive"}),
    "L2R_L2LOSS_SVR_DUAL": Solver(12, "LinearSVR", {"loss": "squared_epsilon_insensitive"}),
    "L2R_L1LOSS_SVR_DUAL": Solver(13, "LinearSVR", {"loss": "epsilon_insensitive"}),
    "ONECLASS_SVM": Solver(21, "LinearOneClassSVM", {}),
}
LOGISTIC = {0: "L2R_LR", 6: "L1R_LR", 7: "L2R_LR_DUAL"}

_FIELDS = ("solver_type", "nr_class", "label", "nr_feature", "bias", "rho")


@dataclass(frozen=True)
class LinearLayout:
    """A linear model as LIBLINEAR has it. Two classes share a row of `weights`, which is positive for the first."""

    solver: str
    weights: Array
    intercepts: Vector
    labels: Array | None
    # The value of the constant feature whose weights give the intercepts. Negative if there is none.
    bias: float

    def predict(self, X: Rows) -> Vector:
        """As LIBLINEAR does, ties included. Features past the model's are ignored."""
        width = self.weights.shape[1]
        values = (X if X.shape[1] == width else X[:, :width]) @ self.weights.T + self.intercepts
        if self.labels is None:
            return np.where(values[:, 0] > 0, 1.0, -1.0) if self.solver == "ONECLASS_SVM" else values[:, 0]
        return self.labels.take(values[:, 0] <= 0 if len(self.labels) == 2 else values.argmax(axis=1))


def logistic_error(subject: str, solver: str) -> ValueError:
    return ValueError(
        f"{subject} is logistic regression ({solver}), which is no SVM. Use LIBLINEAR itself, or -s 1 to 5."
    )


def read_linear_model(path: FilePath) -> LinearLayout:
    file = ModelFile(path, "LIBLINEAR", _FIELDS, "w")
    if (solver := " ".join(file.fields["solver_type"])) in LOGISTIC.values():
        raise logistic_error(str(path), solver)
    classifies = SOLVERS[file.choice("solver_type", SOLVERS)].estimator == "LinearSVC"
    labels = file.labels(file.counts("nr_class", least=1).item()) if classifies else None
    width, bias = file.counts("nr_feature").item(), file.numbers("bias", 1).item()
    classes = 2 if labels is None else len(labels)
    lines = file.body(1 if classes == 2 and solver != "MCSVM_CS" else classes)
    if len(table := lines.labels) != width + (bias >= 0) or len(lines.values):
        raise file.damage(f"it should have {width + (bias >= 0)} lines of {table.shape[1]} weight(s)")
    if table.shape[1] == 2:  # Crammer and Singer's two vectors are opposite, and their difference decides.
        table = table[:, :1] - table[:, 1:]
    intercepts = bias * table[width] if bias >= 0 else np.zeros(table.shape[1])
    offset = file.numbers("rho", 1) if solver == "ONECLASS_SVM" else 0.0
    return LinearLayout(solver, table[:width].T, intercepts - offset, labels, bias)


def write_linear_model(path: FilePath, layout: LinearLayout) -> None:
    table, one_class = layout.weights.T, layout.solver == "ONECLASS_SVM"
    if layout.bias >= 0:
        table = np.vstack([table, layout.intercepts / (layout.bias or 1)])
    classes = 2 if layout.labels is None else len(layout.labels)
    if layout.solver == "MCSVM_CS" and classes == 2:
        table = table * [0.5, -0.5]
    rho = -layout.intercepts if one_class else None
    values = layout.solver, classes, layout.labels, layout.weights.shape[1], layout.bias, rho
    with compressing(path) as file:
        file.writelines(header_lines(zip(_FIELDS, values, strict=True), "w"))
        file.writelines(format_lines(table, sparse.csr_matrix((len(table), 1)), spaced=True))
