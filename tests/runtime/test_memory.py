"""The memory that kernel values may take."""

import psutil
import pytest

from margrave.runtime import memory


def test_a_given_size_is_in_megabytes():
    assert memory.cache_bytes(2.5) == 2.5 * 2**20


@pytest.mark.parametrize(("text", "limit"), [("1600000\n", 1_600_000), ("max\n", psutil.virtual_memory().total)])
def test_the_default_is_a_share_of_the_container_or_else_the_machine(text, limit, tmp_path, monkeypatch):
    (tmp_path / "limit").write_text(text)
    monkeypatch.setattr(memory, "_LIMIT_FILES", (tmp_path / "absent", tmp_path / "limit"))
    monkeypatch.setattr(memory, "_memory_limit", memory._memory_limit.__wrapped__)
    assert memory.cache_bytes(None) == limit // 16
