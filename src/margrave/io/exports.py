"""`export`: a fitted model in a format that other programs run."""

import os
from dataclasses import replace

from sklearn.base import BaseEstimator

from margrave.io.atomic import FilePath, writing
from margrave.io.libsvm.exporting import layout_of
from margrave.io.libsvm.header import are_integers
from margrave.io.libsvm.linear_estimators import linear_layout_of
from margrave.io.libsvm.linear_models import LinearLayout, write_linear_model
from margrave.io.libsvm.models import write_model
from margrave.runtime.extras import needs
from margrave.runtime.messages import parameter
from margrave.workflows.parts import Parts

FORMATS = ("onnx", "libsvm", "liblinear")


def export(model: BaseEstimator, path: FilePath, format: str | None = None) -> None:
    """Write a fitted model as ONNX, or as a model file of LIBSVM or LIBLINEAR.

    Parameters
    ----------
    model : fitted estimator
        One of Margrave's SVMs, or a search over one. ONNX also takes a `Pipeline` that ends in one, and
        `AutoSVC` or `AutoSVR` on numbers, categories and dates.
    path : str or path
    format : {"onnx", "libsvm", "liblinear"}, optional
        By default, the one that the name ends in. Failing that it is "libsvm", or "liblinear" for a linear model
        that came from LIBLINEAR or has one-vs-rest classes.

    Raises
    ------
    ValueError, TypeError
        If the format cannot hold some part of the model, which the message names. Nothing is written.

    Examples
    --------
    >>> from margrave import SVC, export, load
    >>> export(SVC().fit([[0], [1], [4], [5]], [1, 1, 2, 2]), "svc.model")
    >>> load("svc.model").predict([[4.5]])
    array([2])
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("The model comes first, and then the path: export(model, path).")
    if format not in (*FORMATS, None):
        raise ValueError(f"{parameter('format', format)}, but it must be one of {', '.join(FORMATS)}.")
    format = format or next((one for one in FORMATS if os.fspath(path).lower().endswith(f".{one}")), None)
    parts = Parts.of(model, "export")
    if format != "onnx":
        _export_as_text(parts, path, format, int(not getattr(model, "zero_based_", False)))
        return
    with needs("onnx", "Exporting to ONNX"):
        from margrave.io.onnx.assembly import serialised
    content = serialised(parts)
    with writing(path) as file:
        file.write(content)


def _export_as_text(parts: Parts, path: FilePath, format: str | None, base: int) -> None:
    fitted = parts.svm.fitted_
    suits_liblinear = fitted.support is None and (fitted.open_width or fitted.scheme == "ovr")
    library = format.upper() if format else "LIBLINEAR" if suits_liblinear else "LIBSVM"
    if parts.workflow or parts.preprocessors:
        raise ValueError(
            f"This {type(parts.workflow).__name__ if parts.workflow else 'Pipeline'} cannot be exported for {library}, "
            "whose file has no place for its preprocessing. End the name in .onnx for ONNX, or use margrave.save."
        )
    layout = layout_of(parts.svm) if library == "LIBSVM" else linear_layout_of(parts.svm)
    if not are_integers(layout.labels):
        raise ValueError(
            f"The labels {parts.svm.classes_[:3].tolist()} cannot be exported for {library}, which takes only 32-bit "
            "integers. Fit the model on numbered classes, or end the name in .onnx for ONNX."
        )
    if isinstance(layout, LinearLayout):
        write_linear_model(path, layout)
    else:
        write_model(path, replace(layout, base=base))
