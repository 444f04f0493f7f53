"""The steps that skl2onnx converts."""

from collections.abc import Sequence
from typing import Any

from onnx import ModelProto, TensorProto, checker
from sklearn.base import BaseEstimator

from margrave.io.onnx.graph import DOUBLE, OPSET, Value, refusal

# The version of ONNX's operators for machine learning that skl2onnx is asked for.
ML_OPSET = 3


def converted(step: BaseEstimator, inputs: Sequence[tuple[Value, bool, int | None]]) -> Value:
    """What `step` makes of the `inputs`, each of which comes with whether it is text, and with its width.

    Some of skl2onnx's converters work only in float32.
    """
    try:
        from skl2onnx.common import data_types
    except ModuleNotFoundError as error:
        raise refusal(f"Without skl2onnx, the step {type(step).__name__}", "Run pip install skl2onnx") from error
    for precision, tensor in (DOUBLE, data_types.DoubleTensorType), (TensorProto.FLOAT, data_types.FloatTensorType):
        types = [(data_types.StringTensorType if is_text else tensor)([None, width]) for _, is_text, width in inputs]
        try:
            model = _checked_model(step, types)
        except Exception as error:  # The converters and the checker each have their own errors.
            reason = error
            continue
        values = [value if is_text else value.Cast(to=precision) for value, is_text, _ in inputs]
        return values[0].graph.embedded(model, values).floats()
    raise refusal(
        f"The step {type(step).__name__}", f"skl2onnx says: {str(reason).partition('. ')[0].strip()}"
    ) from reason


def _checked_model(step: BaseEstimator, types: Sequence[Any]) -> ModelProto:
    from skl2onnx import convert_sklearn

    named = [(f"column{at}", one) for at, one in enumerate(types)]
    # The default locale, en_US, is missing from many machines that serve models.
    options = {id(step): {"locale": "C"}} if hasattr(step, "vocabulary_") else None
    model = convert_sklearn(step, "step", named, target_opset={"": OPSET, "ai.onnx.ml": ML_OPSET}, options=options)
    checker.check_model(model, full_check=True)
    if not model.graph.output[-1].type.HasField("tensor_type"):
        raise TypeError("it converts this step as a classifier, and not as a transformer")
    return model
