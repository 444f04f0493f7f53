"""What `fit`, `predict`, `evaluate`, `inspect` and `verify` do for each kind of model.

A task is a module here that defines `task`, an instance of a subclass of `base.Task`.
"""

from importlib import import_module
from os.path import isdir
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from margrave.cli.tasks.base import Task
    from margrave.cli.tasks.request import Request

# The module for each value of --task.
BY_NAME = {
    "classification": "supervised",
    "regression": "supervised",
    "tag": "sentences",
    "parse": "sentences",
    "novelty": "novelty",
}
# The module for a model, by the name of its class or of a base class. Others are served by `base.Task` as it is.
BY_MODEL = {
    "AutoSVC": "supervised",
    "AutoSVR": "supervised",
    "StructuredSVM": "sentences",
    "Forecaster": "forecast",
    "NoveltyDetector": "novelty",
    "ImageClassifier": "images",
    "TextClassifier": "text",
}


def task_for(request: "Request") -> "Task":
    """The task that fits what was asked for."""
    if "scheduler" in request.options:
        return _task("cluster")
    if isdir(request.data) and not _holds_table(request):
        return _task("images")
    if request.task is None and {".conll", ".conllu"}.intersection(Path(request.data.lower()).suffixes):
        raise ValueError(f"{request.data} holds sentences. Say what to learn, with --task tag or --task parse.")
    return _task("text" if "text" in request.options else BY_NAME[request.task or "classification"])


def _holds_table(request: "Request") -> bool:
    """Whether a folder's Parquet files are the data. Images beside them need neither a target nor a task."""
    from margrave.io.tables.parquet import data_files, is_parquet

    parquet = list(map(is_parquet, data_files(Path(request.data))))
    return any(parquet) and bool(all(parquet) or request.target or request.task == "novelty")


def task_of(model: Any) -> "Task":
    """The task that serves a fitted model."""
    return _task(next((BY_MODEL[kind.__name__] for kind in type(model).__mro__ if kind.__name__ in BY_MODEL), "base"))


def _task(module: str) -> "Task":
    return import_module(f"{__name__}.{module}").task
