"""Sorting a search's candidates into paths, along which work is shared."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

Parameters = dict[str, Any]

# The parameters that leave the kernel matrix as it is, each with the direction in which its problems get
# harder. A path goes that way, the last of them changing fastest.
STEPS = {"epsilon": -1, "nu": -1, "C": 1}


@dataclass(frozen=True)
class Path:
    """Candidates that differ only in `STEPS`, in the order to solve them.

    `setup` is what must be set before a fold is prepared. `fixed` and `steps` have the last step's own names.
    """

    setup: Parameters
    fixed: Parameters
    steps: list[Parameters]
    # Each step's place in the list of candidates.
    numbers: list[int]

    @property
    def key(self) -> tuple[Hashable, Hashable]:
        return key_of(self.setup), key_of(self.fixed)


def key_of(parameters: Parameters) -> Hashable:
    """Equal for the same numbers and strings, and for the very same objects: a grid repeats those it is given."""
    return frozenset(
        (name, type(value), value if isinstance(value, str | Real) else id(value)) for name, value in parameters.items()
    )


def paths_of(candidates: Mapping[int, Parameters], prefix: str) -> list[Path]:
    """The paths through numbered candidates. `prefix` starts the names of the last step's parameters."""
    groups = defaultdict(list)
    for number, candidate in candidates.items():
        setup, fixed, step = _split(candidate, prefix)
        groups[key_of(setup), key_of(fixed), frozenset(step)].append((setup, fixed, step, number))
    paths = []
    for members in groups.values():
        setups, fixeds, steps, numbers = zip(*sorted(members, key=lambda member: _effort(member[2])), strict=True)
        paths.append(Path(setups[0], fixeds[0], list(steps), list(numbers)))
    return paths


def stages_of(paths: Iterable[Path]) -> list[list[int]]:
    """The candidates in stages from cheap to costly: every path's first step, then every second, and so on."""
    stages = defaultdict(list)
    for path in paths:
        for depth, number in enumerate(path.numbers):
            stages[depth].append(number)
    return list(stages.values())


def _split(candidate: Parameters, prefix: str) -> tuple[Parameters, Parameters, Parameters]:
    setup, fixed, step = {}, {}, {}
    for name, value in candidate.items():
        own = name.removeprefix(prefix)
        # A precomputed kernel changes how a fold is cut from X.
        if not name.startswith(prefix) or (isinstance(value, str) and value == "precomputed"):
            setup[name] = value
        elif own in STEPS and isinstance(value, Real):
            step[own] = value
        else:
            fixed[own] = value
    return setup, fixed, step


def _effort(step: Parameters) -> list[float]:
    return [direction * step[name] for name, direction in STEPS.items() if name in step]
