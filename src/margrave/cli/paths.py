"""The files that a command names: its model, and outputs, which are checked before any work is done."""

import os
from collections.abc import Iterable
from stat import S_ISREG
from typing import Any

import click

import margrave
from margrave.io.atomic import check_writable


def load_model(path: str, costs: dict[str, float] | None = None) -> Any:
    """The model in a file. Any `costs` take the place of its own."""
    model = margrave.load(path)
    if getattr(model, "refit", None) is False and not hasattr(model, "estimator_"):
        raise ValueError(f"{path} holds a search that kept no best model. Fit it with refit=True.")
    if costs:
        if not hasattr(model, "costs"):
            raise click.UsageError(f"{type(model).__name__} has no use for --cost, which is for Auto classifiers.")
        model.costs = costs
    return model


def check_output(path: str | None, *inputs: str | None) -> None:
    """None and "-" are standard output, which a shell may have sent to one of the `inputs`."""
    if path is not None and path != "-":
        check_file(path, *inputs)
    elif _is_among(os.fstat(1), inputs):
        raise ValueError("Standard output goes to a file that is also an input. Send it to another.")


def check_file(path: str, *inputs: str | None) -> None:
    """For an output that has to be a file."""
    if path == "-":
        raise click.UsageError("This output goes to a file, not to standard output. Give its name.")
    if not path or os.path.isdir(path) or path.endswith(os.sep):
        raise ValueError(f"The output {path!r} is a folder. Give the name of a file.")
    if os.path.exists(path) and _is_among(os.stat(path), inputs):
        raise ValueError(f"The output {path} is also an input, and would be overwritten. Choose another name.")
    try:
        check_writable(path)
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}. Choose another output.") from error


def _is_among(output: os.stat_result, inputs: Iterable[str | None]) -> bool:
    statuses = (os.fstat(0) if path == "-" else os.stat(path) for path in inputs if path)
    return S_ISREG(output.st_mode) and any(os.path.samestat(output, status) for status in statuses)
