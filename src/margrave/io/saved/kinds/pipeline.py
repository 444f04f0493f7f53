"""A `Pipeline`, whose fitted steps are its `steps` parameter."""

from typing import Any

from sklearn.pipeline import Pipeline

from margrave.io.saved.models import check_savable, has_kind
from margrave.io.saved.record import Record

CLASSES = (Pipeline,)


def _working_steps(model: Any) -> list[Any]:
    return [step for _, step in model.steps if step is not None and step != "passthrough"]


def write(model: Any) -> dict[str, Any]:
    for step in _working_steps(model):
        check_savable(step)
    return {}


def read(model: Any, record: Record) -> None:
    record.check(all(map(has_kind, _working_steps(model))), "steps", "a list of models")
    model.memory = None  # A later fit would unpickle whatever is in the folder that the file names.
