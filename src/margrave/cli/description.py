"""What a fitted model is, as `inspect` and `fit` print it."""

from typing import Any

from sklearn.base import BaseEstimator, is_classifier, is_regressor

from margrave.cli.output import Printout, titled
from margrave.estimators.estimator import without_threshold
from margrave.operations.subject import kept_certificate
from margrave.runtime.messages import listed
from margrave.workflows.parts import Parts


def describe_model(model: BaseEstimator) -> Printout:
    svm = Parts.of(model, "inspect", thresholds=True).svm
    if (inner := without_threshold(model)) is not model:
        threshold = model.best_threshold_ if hasattr(model, "best_threshold_") else model.threshold
        text = titled(("Threshold", f"{threshold}, by {type(model).__name__}"))
        return describe_model(inner) + Printout(text, {"threshold": threshold})
    task = "classification" if is_classifier(model) else "regression" if is_regressor(model) else "novelty"
    target, classes = getattr(model, "target_name_", None), getattr(model, "classes_", None)
    goal = f" of {target!r}" * bool(target) + ("" if classes is None else f" as {listed(classes.tolist(), 12)}")
    facts = {"model": type(model).__name__, "task": task, "target": target, "classes": classes}
    printout = Printout(titled(("Task", f"{task}{goal}, by {type(model).__name__}")), facts)
    summary = getattr(model, "summary_", None)
    printout += Printout(str(summary), vars(summary)) if summary else _estimator(model, svm)
    certificate, support = kept_certificate(svm), getattr(svm, "support_vectors_", None)
    size = {"n_features": model.n_features_in_, "n_support": None if support is None else support.shape[0]}
    text = titled(("Solution", certificate or "no certificate is kept for this model"))
    if compression := getattr(svm, "compression_", None):
        printout += Printout(titled(("Compressed", compression)), {"compression": compression})
    return printout + Printout(text, {**size, "certificate": certificate})


def describe_held_rows(model: BaseEstimator) -> Printout:
    """The training rows that are inside the model, which a deletion request is about."""
    from margrave.operations.refit import held_rows

    try:
        rows = held_rows(model)
    except TypeError:  # Not an SVM on the user's own rows.
        return Printout("", {})
    if rows is None:
        text = "training rows as its support vectors, but not their positions"
    elif len(rows):
        text = f"{len(rows):,} training rows, counted from 0: {listed(rows.tolist(), 12)}"
        text += " (--json lists all)" * (len(rows) > 12)
    else:
        text = "no training rows"
    return Printout(titled(("Holds", text)), {"held_rows": rows})


def _estimator(model: BaseEstimator, svm: Any) -> Printout:
    names = getattr(model, "feature_names_in_", None)
    lines = [
        ("Model", " ".join(repr(model).split())),
        ("Columns", f"{model.n_features_in_:,}, by position" if names is None else listed(names.tolist(), 12)),
    ]
    if hasattr(svm, "support_vectors_"):
        lines.append(("Support", f"{svm.support_vectors_.shape[0]:,} support vectors"))
    return Printout(titled(*lines), {"svm": type(svm).__name__, "parameters": svm.get_params(), "columns": names})
