"""Training and cross-validation, with LIBSVM's order of classes and its log."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import Any

import click
import numpy as np
from scipy import sparse

from margrave.arrays import Indices, Rows, Vector
from margrave.cli.libsvm.folds import folds_of
from margrave.cli.libsvm.labels import Weights, checked_classes, class_factors, ordered_classes, warn, warn_of_fractions
from margrave.cli.libsvm.prediction import LAPLACE, RunningScores, predictor_of
from margrave.io.libsvm.data import read_lines
from margrave.io.libsvm.exporting import dual_layout, layout_of
from margrave.io.libsvm.header import are_integers
from margrave.io.libsvm.importing import ESTIMATORS
from margrave.io.libsvm.layout import KERNELS, TYPES, ModelLayout
from margrave.io.libsvm.lines import Lines
from margrave.io.libsvm.models import write_model
from margrave.matrices.kernels.kernel import Kernel
from margrave.models.imported import Order, Source
from margrave.models.voting import pairs_of

# LIBSVM's estimate of a regressor's errors takes LAPLACE_FOLDS folds, and omits errors past OUTLYING deviations.
LAPLACE_FOLDS = 5
OUTLYING = 5


@dataclass(frozen=True)
class Trainer:
    """What the flags ask of the rows of one file."""

    svm_type: str
    # The estimators' parameters. Each type takes those that it has.
    parameters: dict[str, Any]
    weights: dict[float, float]
    lines: Lines
    say: Callable[[str], None]

    @staticmethod
    def of(path: str, kind: int, flags: dict[str, Any], weights: Weights, say: Callable[[str], None]) -> "Trainer":
        """`kind` is -s, and `flags` are the others' values under our parameters' names."""
        svm_type = TYPES[kind]
        if svm_type == "one_class" and flags["probability"]:
            raise click.UsageError("A one-class SVM has no probabilities. Leave out -b 1.")
        lines = read_lines(path)
        classes = checked_classes(lines.labels, "-s 3") if svm_type.endswith("svc") else None
        parameters = flags | {name: bool(flags[name]) for name in ("shrinking", "probability")}
        parameters["kernel"] = list(KERNELS.values())[flags["kernel"]]
        parameters["gamma"] = flags["gamma"] or 1 / max(lines.highest, 1)
        factors = class_factors(weights, classes if svm_type == "c_svc" else None)
        return Trainer(svm_type, parameters, factors, lines, say)

    def write(self, path: str) -> None:
        """Train on all the rows, and write the model file."""
        noise: dict[str, Any] = {}
        if self.parameters["probability"] and not self.classifies:
            noise["prob_a"] = np.array([scale := self._laplace_scale()])
            self.say(f"{LAPLACE} {scale:g}")
        write_model(path, layout := replace(self._train(np.arange(len(self.labels))), **noise))
        warn_of_fractions(layout.labels, "LIBSVM")

    def validation(self, folds: int) -> str:
        """LIBSVM's lines on the result of -v."""
        if folds > len(self.labels):
            warn("there are more folds than rows, so each row is left out in turn.")
        scores = RunningScores()
        scores.add(self._cross_validate(folds), self.labels)
        return scores.validation_lines(self.svm_type.endswith("svr"))

    @property
    def classifies(self) -> bool:
        return self.svm_type.endswith("svc")

    @cached_property
    def labels(self) -> Vector:
        return self.lines.labels[:, 0]

    @cached_property
    def _base(self) -> int:
        return int(self.parameters["kernel"] != "precomputed" and not self.lines.uses_zero)

    @cached_property
    def _X(self) -> Rows:
        return self.lines.matrix(self._base)

    @cached_property
    def _serials(self) -> Indices:
        """With a precomputed kernel, the index under which each row's kernel values are in the others."""
        serials = self._X[:, [0]].toarray()[:, 0]
        if (wrong := (serials % 1 != 0) | (serials < 1) | (serials > self.lines.highest)).any():
            raise ValueError(
                f"With -t 4 each row starts with 0:serial number, from 1 to {self.lines.highest}, and then has its "
                f"kernel values. Row {wrong.argmax() + 1} does not."
            )
        return serials.astype(np.intp)

    def _train(self, rows: Indices) -> ModelLayout:
        kernel = Kernel(*(self.parameters[name] for name in ("kernel", "gamma", "degree", "coef0")))
        y, supplied = self.labels[rows], kernel.name == "precomputed"
        if self.classifies and np.ptp(y) == 0:
            self.say("WARNING: training data in only one class.\nTotal nSV = 0")
            none = sparse.csr_matrix((0, 1)), np.empty(0, np.intp), np.empty((0, 1)), np.empty(0)
            return ModelLayout(self.svm_type, kernel, *none, y[:1], np.zeros(1, np.intp))
        X, model = self._X[rows][:, self._serials[rows]].toarray() if supplied else self._X[rows], self._estimator()
        if self.classifies:
            self._fit_classes(model, X, y)
        else:
            model.fit(X, y)
        layout = replace(layout_of(model), base=self._base)
        self.say("\n".join(self._log(model, dual_layout(model), y)))
        return replace(layout, support=self._serials[rows][layout.support] - 1) if supplied else layout

    def _fit_classes(self, model: Any, X: Rows, y: Vector) -> None:
        classes, order = ordered_classes(y)
        # Our estimators take labels with fractions for a mistake, so those go by their positions.
        names = classes.astype(np.intp) if are_integers(classes) else np.arange(len(classes))
        factors = [self.weights.get(label, 1.0) for label in classes.tolist()]
        model.set_params(class_weight=dict(zip(names.tolist(), factors, strict=True)))
        try:
            model.fit(X, names[classes.searchsorted(y)])
        except ValueError as error:  # ν-SVC has no class weights here.
            raise ValueError(str(error).replace(" or pass class_weight='balanced'", "")) from error
        kept = np.isin(names, model.classes_)  # A class with no weight is left out.
        fitted = model.fitted_.imported_from(Source(Order((kept.cumsum() - 1)[order[kept[order]]])))
        model.install(replace(fitted, classes=replace(fitted.classes, labels=classes[kept])))

    def _estimator(self) -> Any:
        model = ESTIMATORS[self.svm_type]()
        return model.set_params(**{name: self.parameters[name] for name in model.get_params().keys() & self.parameters})

    def _log(self, model: Any, layout: ModelLayout, y: Vector) -> Iterator[str]:
        """LIBSVM's lines on each binary problem."""
        terms, problems, rows, factors = layout.terms, [0], [len(y)], np.ones((1, 2))
        if layout.labels is not None:
            order, pairs = model.fitted_.source.order, pairs_of(len(layout.labels)).T
            problems, factors = order.pairs[0].tolist(), model.class_weight_[order.classes][pairs]
            rows = np.array([np.count_nonzero(y == label) for label in layout.labels])[pairs].sum(axis=1)
        by_pair = terms.problems.argsort(kind="stable")
        ends = np.bincount(terms.problems, minlength=len(problems)).cumsum()[:-1]
        for pair, (problem, values) in enumerate(zip(problems, np.split(terms.values[by_pair], ends), strict=True)):
            cost, objective = model.fitted_.start.costs[problem], model.fitted_.start.objectives[problem]
            bounds = cost * np.where(values > 0, *factors[pair])
            yield f"*\noptimization finished, #iter = {model.fitted_.iterations[problem]}"
            if self.svm_type in ("c_svc", "epsilon_svr") and np.ptp(factors[pair]) == 0:
                yield f"nu = {np.abs(values / bounds).sum() / rows[pair]:f}"
            elif self.svm_type.startswith("nu"):
                yield f"C = {cost:f}" if self.classifies else f"epsilon = {model.fitted_.support.margins[0] / 2:f}"
            yield f"obj = {objective:f}, rho = {layout.rho[pair]:f}"
            yield f"nSV = {len(values)}, nBSV = {np.count_nonzero(np.abs(values) >= bounds * (1 - 1e-9))}"
        if self.classifies:
            yield f"Total nSV = {len(layout.support)}"

    def _cross_validate(self, folds: int) -> Vector:
        """Each row's prediction by the model of the other folds."""
        groups, predicted = [np.arange(len(self.labels))], np.empty(len(self.labels))
        if len(self.labels) < 2:
            raise ValueError("Cross-validation needs at least two rows.")
        if self.classifies and folds < len(self.labels):
            classes, order = ordered_classes(self.labels)
            groups = [np.flatnonzero(self.labels == label) for label in classes[order]]
        for train, test in folds_of(groups, min(folds, len(self.labels))):
            if not len(train):
                raise ValueError("Every class has one row, so no fold has anything to learn from. Add rows.")
            predict = predictor_of(self._train(train), self.classifies and self.parameters["probability"])
            predicted[test] = predict(self._X[test])[:, 0]
        return predicted

    def _laplace_scale(self) -> float:
        """The mean size of a regressor's cross-validated errors, less the outlying ones."""
        errors = np.abs(self.labels - self._cross_validate(LAPLACE_FOLDS))
        return float(errors[errors <= OUTLYING * sqrt(2) * errors.mean()].mean())
