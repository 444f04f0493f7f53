"""The private parts of Numba and llvmlite that `compiled/support/internals.py` relies on are where it expects."""

import ast
import inspect
from functools import reduce
from importlib import import_module
from pathlib import Path

import numba
import pytest

SOURCE = Path(__file__).parents[2] / "src" / "margrave"
PUBLIC = {"numba", "numba.extending", "llvmlite"}
MOVED = f"Numba {numba.__version__} or its llvmlite has changed {{}}. Adapt compiled/support/internals.py."
NAMES = [
    "llvmlite.binding:ffi.lib._lock.__enter__",
    "numba.core.caching:NullCache.load_overload",
    "numba.core.caching:NullCache.save_overload",
    "numba.core.cgutils:alloca_once",
    "numba.core.cgutils:get_or_insert_function",
    "numba.core.codegen:CPUCodegen.magic_tuple",
    "numba.core.codegen:get_host_cpu_features",
    "numba.core.compiler:CompileResult._reduce",
    "numba.core.compiler_lock:global_compiler_lock.__enter__",
    "numba.core.event:Listener",
    "numba.core.registry:CPUDispatcher",
    "numba.core.runtime:rtsys.initialize",
    "numba.core.serialize:dumps",
    "numba.cpython.unsafe.numbers:leading_zeros",
    "numba.misc.appdirs:AppDirs.user_cache_dir",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_private_name_is_where_it_was(name):
    module, path = name.split(":")
    try:
        reduce(getattr, path.split("."), import_module(module))
    except (ImportError, AttributeError):
        pytest.fail(MOVED.format(name))


def test_a_reduced_function_has_its_parts_where_they_were():
    from numba.core.compiler import CompileResult

    from margrave.compiled.support.internals import _ENVIRONMENTS, _LISTING

    parts = list(inspect.signature(CompileResult._rebuild).parameters)[1:]
    assert (parts[_LISTING], parts[_ENVIRONMENTS]) == ("typeann", "referenced_envs"), MOVED.format(
        "the parts of a CompileResult"
    )


def test_a_dispatcher_keeps_its_cache_where_it_did():
    assert "_cache" in vars(numba.njit(lambda: 0)), MOVED.format("Dispatcher._cache")


def test_no_other_module_imports_from_their_private_parts():
    found = {
        path.name
        for path in (SOURCE / "compiled").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("numba", "llvm")) and node.module not in PUBLIC
    }
    assert found == {"internals.py"}
