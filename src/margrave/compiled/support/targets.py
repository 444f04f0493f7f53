"""The instruction sets that code is compiled for ahead of time, and the folders that hold compiled code."""

import os
import platform
from collections.abc import Sequence
from hashlib import sha256
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba

from margrave.compiled.support.internals import get_host_cpu_features, user_cache_folder

config: Any = numba.config
PACKAGE = Path(__file__).parent.parent
# Filled when the wheel is built, or by `margrave compile`.
PREBUILT = PACKAGE / "prebuilt"


class Target(NamedTuple):
    """An instruction set. `features` lists all that LLVM may use for its `cpu`."""

    name: str
    cpu: str
    features: frozenset[str]
    register_bytes: int
    registers: int

    @property
    def folder(self) -> str:
        """The name of a folder of code for this instruction set, and for this Python, Numba and llvmlite."""
        python = EXTENSION_SUFFIXES[0].removeprefix("_d").split(".")[1].replace("cpython-", "cp").split("-")[0]
        checks = "-checked" if config.BOUNDSCHECK else ""
        return f"{self.name}-{python}-numba{numba.__version__}-llvmlite{llvmlite.__version__}{checks}"


_SSE2 = frozenset({"cmov", "cx8", "fxsr", "mmx", "sse", "sse2"})
_SSE4 = _SSE2 | {"cx16", "popcnt", "sahf", "sse3", "ssse3", "sse4.1", "sse4.2"}
_AVX2 = _SSE4 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_AVX512 = _AVX2 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}

# This platform's instruction sets, the best first. Every processor runs the last.
if platform.machine().lower() in ("x86_64", "amd64"):
    TARGETS = [
        Target("avx512", "x86-64-v4", _AVX512, 64, 32),
        Target("avx2", "x86-64-v3", _AVX2, 32, 16),
        Target("sse2", "x86-64", frozenset(), 16, 16),
    ]
else:
    TARGETS = [Target(platform.machine().lower(), "generic", frozenset(), 16, 32)]


def targets_named(names: Sequence[str]) -> list[Target]:
    """The name "native" is this processor's best. "all" leaves out SSE2, which only very old ones need."""
    known = {target.name: [target] for target in TARGETS}
    known |= {"native": SUPPORTED[:1], "all": [target for target in TARGETS if target.name != "sse2"]}
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"{unknown[0]!r} is no instruction set of this platform. Choose from {', '.join(known)}.")
    return [target for name in names for target in known[name]]


def cache_roots() -> list[Path]:
    """Where code that is compiled on first use is kept. It is read from all, and written to the first that allows."""
    own = f"margrave-{sha256(bytes(PACKAGE)).hexdigest()[:10]}"
    named = [Path(config.CACHE_DIR).absolute() / own] if config.CACHE_DIR else []
    user = Path(user_cache_folder()) / own  # A relative path, for a user with no home folder.
    return [*named, PACKAGE / "__pycache__", *([user] if user.is_absolute() else [])]


def _enabled(features: str) -> set[str]:
    return {feature[1:] for feature in features.split(",") if feature.startswith("+")}


def supported(features: str, allowed: str | None) -> list[Target]:
    """The targets that a processor with these `features` runs, within any that `NUMBA_CPU_FEATURES` has `allowed`."""
    usable = _enabled(features) & _enabled(features if allowed is None else allowed)
    return [target for target in TARGETS if target.features <= usable]


def _target_in_use() -> Target:
    """The best supported target that has prebuilt code, or else the best. It fixes the width of every vector."""
    if named := [target for target in TARGETS if target.name == os.environ.get(BUILD_TARGET)]:
        return named[0]
    built = (one for one in SUPPORTED for root in (PREBUILT, *cache_roots()) if os.path.isdir(root / one.folder))
    return next(built, SUPPORTED[0])


# Names the target in a process of `build`, which compiles for it and runs nothing.
BUILD_TARGET = "MARGRAVE_BUILD_TARGET"
SUPPORTED = supported(get_host_cpu_features(), config.CPU_FEATURES)
TARGET = _target_in_use()
