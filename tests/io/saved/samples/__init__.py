"""A small model of each kind. Their files in ../files are what every later release has to open.

Each module here has `SAMPLES`, a dict of `Sample`s by file name. `python -m tests.io.saved.samples` writes the
files that are missing. Each format version has a folder, and a released file is never written again.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from margrave.io.saved.container import VERSION

FILES = Path(__file__).parent.parent / "files"
# The files of version 1 lie in FILES itself.
CURRENT_FILES = FILES / f"v{VERSION}"
METHODS = ("predict", "decision_function", "predict_proba", "score_samples")


@dataclass(frozen=True)
class Sample:
    """`fit()` returns the model, and `outputs(model)` a dict of its arrays on inputs that never change."""

    fit: Callable
    outputs: Callable
    kernel: Callable | None = None


def on(X):
    """The `outputs` of a model that takes the rows `X`."""
    return lambda model: {name: np.asarray(getattr(model, name)(X)) for name in METHODS if hasattr(model, name)}


def all_samples():
    modules = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "__main__"]
    return {name: one for module in modules for name, one in import_module(f"{__name__}.{module}").SAMPLES.items()}
