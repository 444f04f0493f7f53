"""The command as a whole process."""

import signal
import threading
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

import margrave
from margrave.cli import process as signals
from tests.processes import PATIENCE, output_of, start

PREDICT = "from margrave.cli import main; main(['predict', 'model', 'data.csv'])"


def test_help_imports_nothing_heavy():
    code = """
        import sys
        from margrave.cli import main
        main(["--help"], standalone_mode=False)
        print({"numpy", "polars", "rich", "sklearn"} & sys.modules.keys())
    """
    assert output_of(start(code)).endswith("set()")


def test_svm_predict_needs_no_scikit_learn(tmp_path):
    margrave.export(margrave.SVC().fit([[0], [1]], [3, 5]), tmp_path / "model")
    (tmp_path / "rows").write_text("5 1:1\n")
    code = """
        import sys
        sys.modules["sklearn"] = None
        from margrave.cli import main
        main(["svm-predict", "-q", "rows", "model", "-"])
    """
    assert output_of(start(code, tmp_path)) == "5"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="This system has no device that is always full.")
def test_a_full_disk_behind_standard_output_is_one_line():
    code = """
        import os
        from margrave.cli import main
        os.dup2(os.open("/dev/full", os.O_WRONLY), 1)
        main(["fit", "--help"])
    """
    with start(code, PYTHONUNBUFFERED="") as process:
        assert process.communicate(timeout=PATIENCE)[1] == "Error: No space left on device.\n"
    assert process.returncode == 1


def test_predictions_are_not_appended_to_their_own_input(tmp_path):
    (tmp_path / "model").touch()
    (tmp_path / "data.csv").write_text("a,b\n1,2\n")
    appending = "import os; os.dup2(os.open('data.csv', os.O_WRONLY | os.O_APPEND), 1)"
    with start(f"{appending}; {PREDICT}", tmp_path) as process:
        assert "also an input" in process.communicate(timeout=PATIENCE)[1]
    assert (tmp_path / "data.csv").read_text() == "a,b\n1,2\n"


def test_a_closed_pipe_and_a_signal_end_it_without_a_traceback(tmp_path):
    margrave.save(margrave.LinearSVR().fit([[0, 1], [1, 0], [2, 2]], [0, 1, 2]), tmp_path / "model")
    (tmp_path / "data.csv").write_text("a,b\n" + "0.5,1.5\n" * 100_000)
    with start(PREDICT, tmp_path) as piped, start(PREDICT, tmp_path) as stopped:
        assert piped.stdout.readline() == stopped.stdout.readline() == "prediction\n"
        piped.stdout.close()
        stopped.send_signal(signal.SIGTERM)
        assert piped.stderr.read() == ""
        assert stopped.communicate()[1] == "Error: Interrupted.\n"
    assert (piped.returncode, stopped.returncode) == (1, 130)


def test_a_signal_ends_it_though_it_lands_in_a_destructor_and_a_thread_is_stuck():
    code = """
        import signal, threading, time
        from margrave.cli import main
        from margrave.cli.commands import demo

        class Unlucky:
            def __del__(self):
                signal.raise_signal(signal.SIGTERM)
                time.sleep(0.01)

        def stuck():
            threading.Thread(target=time.sleep, args=[1000]).start()
            Unlucky()
            for _ in range(10_000):
                time.sleep(0.01)

        demo.command.callback = stuck
        main(["demo"])
    """
    with start(code) as process:
        try:
            assert process.communicate(timeout=PATIENCE)[1] == "Error: Interrupted.\n"
        finally:
            process.kill()
    assert process.returncode == 130


def test_on_windows_an_interrupt_is_repeated_without_killing_the_process(monkeypatch):
    monkeypatch.setattr(signals, "interrupted", threading.Event())
    monkeypatch.setattr(signals, "sys", SimpleNamespace(platform="win32"))
    with mock.patch.object(signals, "Timer") as timer, pytest.raises(KeyboardInterrupt):
        signals._interrupt(signal.SIGINT, None)
    assert timer.call_args.args[1:] == (signal.raise_signal, [signal.SIGINT])
