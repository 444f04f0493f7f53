"""The objects that parameters may hold, beyond plain values: seeds, splitters, structures, and the user's own code."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any, NoReturn

import numpy as np

SPLITTERS = (
    "GroupKFold", "GroupShuffleSplit", "KFold", "LeaveOneGroupOut", "LeaveOneOut", "LeavePGroupsOut", "LeavePOut",
    "PredefinedSplit", "RepeatedKFold", "RepeatedStratifiedKFold", "ShuffleSplit", "StratifiedGroupKFold",
    "StratifiedKFold", "StratifiedShuffleSplit", "TimeSeriesSplit",
)  # fmt: skip

STRUCTURES = "Chain", "Graph", "Grid", "MultiLabel", "Tree"


@dataclass(frozen=True)
class Settings:
    """Marks a value that no prediction depends on. Any code in it is left out of the file, and not refused."""

    value: Any


@dataclass(frozen=True)
class UserFunction:
    """Marks a function that `load` has to be given again, as its parameter `name`."""

    name: str
    function: Any


@dataclass(frozen=True)
class FileOnly:
    """Marks a field that a pickle does without. Its value is computed only for a file."""

    compute: Callable[[], Any]


@dataclass(frozen=True)
class Unsaved:
    """Stands for a scorer, splitter or other code that was in a model's parameters."""

    name: str

    def __call__(self, *arguments: Any, **named: Any) -> NoReturn:
        raise ValueError(f"{self.name} is code, which a model file does not hold. Set it on the loaded model again.")

    split = get_n_splits = __call__


def encoded(value: Any) -> tuple[str, Any]:
    """A tag, and what goes under it."""
    kind = type(value)
    if kind is np.random.RandomState and value.get_state(legacy=False)["bit_generator"] == "MT19937":
        return "$random", list(value.get_state()[1:])
    if kind.__name__ in SPLITTERS and kind.__module__.startswith("sklearn."):
        given = vars(value) | getattr(value, "cvargs", {})
        return "$splitter", [kind.__name__, {name: given[name] for name in signature(kind).parameters}]
    if is_builtin_structure(value):
        return "$structure", [kind.__name__]
    return "$unsaved", [value.name if kind is Unsaved else getattr(value, "__name__", f"A {kind.__name__}")]


def is_builtin_structure(value: Any) -> bool:
    return type(value).__name__ in STRUCTURES and type(value).__module__.startswith("margrave.structures.")


def _structure(name: str) -> Any:
    from margrave import structures

    if name not in STRUCTURES:
        raise ValueError(f"it names the unknown structure {name!r:.40}")
    return getattr(structures, name)()


def _random(key: Any, position: int, has_normal: int, normal: float) -> np.random.RandomState:
    if np.shape(key) != (624,) or not 0 <= position <= 624:  # NumPy trusts the position.
        raise ValueError("a random state is not a Mersenne Twister's")
    random = np.random.RandomState()
    random.set_state(("MT19937", key, position, has_normal, normal))
    return random


def _splitter(name: str, parameters: dict[str, Any]) -> Any:
    from sklearn import model_selection

    if name not in SPLITTERS:
        raise ValueError(f"it names the unknown splitter {name!r:.40}")
    return getattr(model_selection, name)(**parameters)


READERS: dict[str, Any] = {"$random": _random, "$splitter": _splitter, "$structure": _structure, "$unsaved": Unsaved}
