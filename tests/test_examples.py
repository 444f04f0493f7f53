"""Every example in the docstrings, the README and the docs."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest

import margrave
from tests.processes import PAGES, ROOT

MODULES = [module.name for module in pkgutil.walk_packages(margrave.__path__, "margrave.")]
BLOCK = re.compile(r"(?P<gpu><!-- needs a GPU -->\s*)?^```python\n(?P<code>.*?)^```", re.DOTALL | re.MULTILINE)


def has_examples(name):
    path = ROOT.joinpath("src", *name.split("."))
    return ">>>" in (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8")


def blocks_of(text):
    """The Python blocks that need no GPU, each after enough blank lines to keep the page's line numbers."""
    found = (match for match in BLOCK.finditer(text) if not match["gpu"])
    return ["\n" * text.count("\n", 0, match.start("code")) + match["code"] for match in found]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", list(filter(has_examples, MODULES)))
def test_docstring_examples_print_what_they_show(name):
    module = import_module(name)
    # A public estimator gives `margrave` as its module, so doctest would take it for an import.
    source = Path(module.__file__).read_text("utf-8")
    classes = {name: getattr(module, name) for name in re.findall(r"^class (\w+)", source, re.MULTILINE)}
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    with patch.object(module, "__test__", classes, create=True):
        results = doctest.testmod(module, optionflags=flags)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_of(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_a_page_s_blocks_run_in_order(page):
    namespace = {"__name__": "__main__"}
    for block in blocks_of(page.read_text("utf-8")):
        exec(compile(block, page, "exec"), namespace)


def test_only_python_blocks_that_need_no_gpu_are_run():
    page = "```python\none\n```\n<!-- needs a GPU -->\n\n```python\ntwo\n```\n```sh\nthree\n```\n```python\nfour\n```\n"
    assert blocks_of(page) == ["\none\n", "\n" * 12 + "four\n"]
