"""`margrave compile`."""

import os

import pytest
from click.testing import CliRunner

from margrave.cli import main
from margrave.compiled import build, signatures
from margrave.compiled.support.targets import SUPPORTED
from tests.cli.running import run


@pytest.mark.parametrize("writable", ["installed", "cache"])
def test_the_code_goes_to_the_installation_or_else_to_a_cache(writable, tmp_path, monkeypatch):
    line = next(line for line in signatures.listed(everything=True) if "fill_norms" in line)
    (tmp_path / writable).mkdir()
    monkeypatch.setattr(signatures, "listed", lambda everything: [line])
    monkeypatch.setattr(build, "PREBUILT", tmp_path / "installed")
    monkeypatch.setattr(build, "cache_roots", lambda: [tmp_path / "cache"])
    monkeypatch.setattr(build, "MOST_PROCESSES", 1)
    monkeypatch.setattr(os, "access", lambda path, mode: path == tmp_path / writable)
    folder = tmp_path / writable / SUPPORTED[0].folder
    assert str(folder) in run("compile").stdout
    assert [file.parent for file in tmp_path.rglob("fill_norms*.nbc")] == [folder]


def test_an_unknown_instruction_set_is_refused_with_the_known_ones():
    result = CliRunner().invoke(main, ["compile", "--for", "z80"])
    assert result.exit_code == 1
    assert SUPPORTED[0].name in result.output
