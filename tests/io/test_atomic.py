import os
import stat
import subprocess
import sys
from unittest import mock

import pytest

from margrave.io.atomic import check_writable, writing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def write(path, content=b"new"):
    with writing(path) as file:
        file.write(content)


def run(code, *arguments, **options):
    start = "import os, sys\nfrom margrave.io.atomic import writing\n"
    return subprocess.run([sys.executable, "-c", start + code, *arguments], **options)


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    return path


def test_a_kill_leaves_the_old_file(old):
    run("with writing(sys.argv[1]) as file:\n file.write(b'half'); file.flush(); os._exit(9)", old)
    assert old.read_bytes() == b"old"


@posix
def test_a_full_disk_leaves_the_old_file_and_no_draft(old):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    ended = run(limit + "with writing(sys.argv[1]) as file: file.write(bytes(1000))", old, capture_output=True)
    assert f"File too large: {str(old)!r}".encode() in ended.stderr
    assert old.read_bytes() == b"old"
    assert list(old.parent.iterdir()) == [old]


@posix
def test_a_link_is_followed_and_permissions_are_kept(old):
    old.chmod(0o600)
    link = old.with_name("link")
    link.symlink_to(old)
    write(link)
    assert link.is_symlink()
    assert (old.read_bytes(), old.stat().st_mode & 0o777) == (b"new", 0o600)


@posix
def test_standard_output_is_written_in_place(old):
    code = "with writing('/dev/stdout') as file: file.write(b'new')"
    assert run(code, capture_output=True).stdout == b"new"
    with old.open("ab") as appended:
        run(code, stdout=appended)
    assert old.read_bytes() == b"oldnew"


@posix
def test_a_named_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe)
    assert os.read(reader, 10) == b"new"
    os.close(reader)


def test_an_error_names_the_path_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.model"):
        write(tmp_path / "absent" / "model")


def test_the_null_device_is_not_taken_for_a_pipe_where_neither_has_an_inode(monkeypatch, capfd):
    """Windows gives both zeros."""
    anonymous = os.stat_result((stat.S_IFCHR, *[0] * 9))
    with monkeypatch.context() as windows:
        windows.setattr(os, "stat", lambda path: anonymous)
        windows.setattr(os, "fstat", lambda descriptor: anonymous)
        write(os.devnull)
    assert capfd.readouterr().out == ""


def test_a_folder_that_denies_what_its_permissions_allow_is_tried_once(tmp_path):
    """So does a protected folder on Windows."""
    with mock.patch("builtins.open", side_effect=PermissionError) as opening, pytest.raises(PermissionError):
        check_writable(tmp_path / "model")
    assert opening.call_count == 1
    check_writable(tmp_path / "model")
    assert not list(tmp_path.iterdir())
