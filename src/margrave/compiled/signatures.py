"""The signatures that are compiled ahead of time, and their form in `signatures.jsonl`.

That file is written by `python -m tests.compiled.exercise`. A line holds a function's name and its argument types. The
common signatures, which every installation compiles, come before the blank line.
"""

import json
import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any, cast

import numpy as np
from numba import typeof, types

from margrave import compiled
from margrave.compiled.support.internals import CPUDispatcher
from margrave.compiled.support.lanes import PANEL, SPARSE_PANEL
from margrave.compiled.support.targets import PACKAGE

LISTING = PACKAGE / "signatures.jsonl"
# The `registers` of full panels, which are the only types that differ between instruction sets.
_PANELS = {"panel": typeof(PANEL), "sparse_panel": typeof(SPARSE_PANEL)}


def _name_of(value: Any) -> str:
    if not value.__module__.startswith(compiled.__name__):
        raise TypeError(f"Move {value.__name__} into {compiled.__name__}, which is all that a wheel's build imports.")
    return f"{value.__module__}.{value.__name__}".removeprefix(compiled.__name__)


def _named(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(module, compiled.__name__), attribute)


def _encoded(kind: Any, field: str = "") -> Any:
    if hasattr(kind, "instance_class"):  # A named tuple.
        return {_name_of(kind.instance_class): list(map(_encoded, kind.types, kind.fields))}
    if isinstance(kind, types.BaseTuple):
        names = [name for name, panel in _PANELS.items() if field == "registers" and kind == panel]
        return names[0] if names else list(map(_encoded, cast(Any, kind).types))
    if isinstance(kind, types.Array) and isinstance(kind.dtype, types.Record):
        return {"records": [[name, str(kind.dtype.typeof(name))] for name in kind.dtype.fields]}
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim}{kind.layout}{'' if kind.mutable else ' const'}"
    return {"default": kind.value} if isinstance(kind, types.Omitted) else str(kind)


def _decoded(code: Any) -> Any:
    if isinstance(code, list):
        return types.BaseTuple.from_types(list(map(_decoded, code)))
    if isinstance(code, dict):
        ((name, parts),) = code.items()
        if name == "default":
            return types.Omitted(parts)
        if name == "records":
            return typeof(np.zeros(1, list(map(tuple, parts))))
        return types.BaseTuple.from_types(list(map(_decoded, parts)), _named(name))
    if " " in code:
        dtype, shape, *const = code.split()
        return types.Array(_decoded(dtype), int(shape[0]), shape[1], bool(const))
    return _PANELS[code] if code in _PANELS else getattr(types, "boolean" if code == "bool" else code)


def line_for(function: Any, kinds: tuple[Any, ...]) -> str:
    line = json.dumps([_name_of(function), *map(_encoded, kinds)])
    if parsed(line) != (function, kinds):
        raise TypeError(f"{function.__name__} takes a type that the listing cannot hold, among {kinds}.")
    return line


def parsed(line: str) -> tuple[Any, tuple[Any, ...]]:
    """The function and the argument types of a line."""
    name, *arguments = json.loads(line)
    return _named(name), tuple(map(_decoded, arguments))


def listed(everything: bool) -> list[str]:
    """The lines of the listing, or only the common ones, with each function's side by side."""
    text = LISTING.read_text("utf-8")
    return sorted(filter(None, (text if everything else text.partition("\n\n")[0]).splitlines()))


def functions() -> Iterator[Any]:
    """Every compiled function of this layer."""
    for module in pkgutil.walk_packages(compiled.__path__, f"{compiled.__name__}."):
        members = vars(import_module(module.name)).values()
        yield from (one for one in members if isinstance(one, CPUDispatcher) and one.__module__ == module.name)
