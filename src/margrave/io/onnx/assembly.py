"""A whole model's graph: its inputs, its preprocessing, its SVM and its outputs."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import helper
from sklearn.base import is_classifier, is_regressor

from margrave.arrays import Array
from margrave.estimators.svm import SVM
from margrave.io.onnx import classes
from margrave.io.onnx.decisions import decision_values
from margrave.io.onnx.graph import DOUBLE, INT64, Graph, Value, refusal
from margrave.io.onnx.metric import mapped
from margrave.io.onnx.steps import preprocessed
from margrave.io.onnx.tables import encoded
from margrave.workflows.auto.classifier import AutoSVC
from margrave.workflows.auto.regressor import AutoSVR
from margrave.workflows.parts import Parts


def serialised(parts: Parts) -> bytes:
    """The content of the ONNX file."""
    graph, svm, outermost = Graph(), parts.svm, (*parts.wrappers, parts.svm)[0]
    rows, auto = _prepared(graph, parts)
    fitted = svm.fitted_
    values, problems = decision_values(rows, fitted, getattr(svm, "n_features_in_", 1)), fitted.problems
    if is_regressor(svm):
        scale = auto and auto.target_scale_
        _output(
            "prediction",
            (values.Identity() + auto.offset_) * scale.spread + scale.centre if scale else values,
            problems,
        )
    elif auto and fitted.calibration:
        chances = classes.probabilities(values, fitted.calibration, len(auto.classes_))
        _label(classes.highest(chances * auto.decision_weights_), auto.classes_)
        _output("probabilities", chances, len(auto.classes_))
    elif is_classifier(svm):
        _classifier(values, svm)
    else:
        _label((values >= 0.0).Cast(to=INT64).Reshape([-1]), np.array([-1, 1]))
        _output("scores", values, 1)
    opsets = [helper.make_opsetid(*opset) for opset in graph.opsets.items()]
    model = helper.make_model(
        graph.finished(type(outermost).__name__),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets, ignore_unknown=True),
        functions=graph.functions,
        producer_name="margrave",
        producer_version=version("margrave"),
    )
    facts = {
        "classes": getattr(auto or svm, "classes_", None),
        "columns": getattr(outermost, "feature_names_in_", None),
    }
    helper.set_model_props(
        model, {key: json.dumps(one.tolist(), default=str) for key, one in facts.items() if one is not None}
    )
    return model.SerializeToString()


def _prepared(graph: Graph, parts: Parts) -> tuple[Value, Any]:
    """The rows as they reach the SVM, and the Auto model around it if there is one."""
    steps, auto = parts.preprocessors, parts.workflow
    if auto and type(auto) not in (AutoSVC, AutoSVR):
        raise refusal(f"This {type(auto).__name__}")
    if auto and steps:
        raise refusal(f"The step {type(steps[0]).__name__} before an Auto model", "Export the Auto model alone")
    if steps:
        return preprocessed(graph, steps), None
    if not auto:
        return graph.input("X", DOUBLE, getattr(parts.svm, "n_features_in_", 1)), None
    rows, learner = encoded(graph, auto), auto.metric_learner_
    return rows if learner is None else mapped(rows, learner.metric_), auto


def _classifier(values: Value, svm: SVM) -> None:
    fitted = svm.fitted_
    assert fitted.classes is not None
    labels, chosen = fitted.classes.labels, classes.choices(values, fitted, getattr(svm, "break_ties", False))
    if fitted.scheme == "multilabel":
        values.graph.output("label", chosen, INT64, len(labels))
    else:
        _label(chosen, labels)
    if fitted.calibration is not None:
        _output("probabilities", classes.probabilities(values, fitted.calibration, len(labels)), len(labels))
    if fitted.scheme == "ovo" and svm.decision_function_shape == "ovr":
        _output("scores", classes.class_scores(values, len(labels)), len(labels))
    else:
        _output("scores", values, fitted.problems)


def _label(chosen: Value, labels: Array) -> None:
    """Labels are truth values, int64, float64, or else text."""
    kind = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64}.get(labels.dtype.kind)
    labels = labels.astype(kind) if kind else np.array([str(label) for label in labels], object)
    graph = chosen.graph
    graph.output("label", graph.node("Gather", labels, chosen), helper.np_dtype_to_tensor_dtype(labels.dtype))


def _output(name: str, values: Value, width: int) -> None:
    """A single column becomes a vector, as it does in Python."""
    if width == 1:
        values.graph.output(name, values.Reshape([-1]), DOUBLE)
    else:
        values.graph.output(name, values, DOUBLE, width)
