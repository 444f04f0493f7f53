"""Hatchling's build backend, with a step that compiles the inner loops into a wheel. Editable installs skip it.

MARGRAVE_TARGETS, if set, names the instruction sets to compile every routine for, or is "native", "all" or "none".
Otherwise the common routines are compiled for this machine's.
"""

import os
import re
import sys
import sysconfig
import tomllib
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling import build as hatchling
from hatchling.build import build_editable, build_sdist, build_wheel  # noqa: F401
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
CHOICE = os.environ.get("MARGRAVE_TARGETS", "").replace(",", " ").split()
# All that `margrave.compiled` imports, besides what Numba brings.
COMPILER = ("joblib", "lazy-loader", "llvmlite", "numba")

get_requires_for_build_editable = hatchling.get_requires_for_build_editable


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    """Code loads only under the Numba and llvmlite that made it, so ask for those that pip will leave installed."""
    if CHOICE == ["none"]:
        return []
    declared = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
    # An isolated build hides the environment's packages from `sys.path`, but runs its Python.
    installed = {one.name: one.version for one in distributions(path=[sysconfig.get_path("platlib")])}
    needs = {one.name: one for one in declared if one.name in COMPILER}
    kept = {name: installed.get(name, "") for name in ("llvmlite", "numba")}
    if all(re.fullmatch(r"[\d.]+", version) and version in needs[name].specifier for name, version in kept.items()):
        needs |= {name: Requirement(f"{name}=={version}") for name, version in kept.items()}
    return list(map(str, needs.values()))


class Compile(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._output = TemporaryDirectory()
        if version == "editable" or CHOICE == ["none"]:
            return
        sys.path.insert(0, str(ROOT / "src"))
        from margrave.compiled import build, signatures
        from margrave.compiled.support.targets import targets_named

        for target in targets_named(CHOICE or ["native"]):
            build.build(target, Path(self._output.name, target.folder), signatures.listed(everything=bool(CHOICE)))
        build_data["force_include"][self._output.name] = "margrave/compiled/prebuilt"
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._output.cleanup()
