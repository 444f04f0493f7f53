"""A `Pipeline`, whose fitted steps are its `steps` parameter."""

from typing import Any

from sklearn.pipeline import Pipeline

from margrave.io.saved.models import check_savable, has_kind
from margrave.io.saved.record import Record
from margrave.workflows.parts import working_steps

CLASSES = (Pipeline,)


def write(model: Pipeline) -> dict[str, Any]:
    for step in working_steps(model.steps):
        check_savable(step)
    return {}


def read(model: Pipeline, record: Record) -> None:
    record.check(all(map(has_kind, working_steps(model.steps))), "steps", "a list of models")
    model.memory = None  # A later fit would unpickle whatever is in the folder that the file names.
