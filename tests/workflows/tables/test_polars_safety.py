import multiprocessing
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

from margrave import AutoSVC
from margrave.workflows.tables import columns
from margrave.workflows.tables.polars_safety import polars_is_safe
from tests.processes import PATIENCE, output_of, start

forks = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="This system cannot fork.")


@forks
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_forked_child_fits_and_predicts_on_long_columns_of_text(frame):
    amounts = np.random.default_rng(0).integers(1, 900, columns.LONG)
    days = (np.datetime64("2020-01-01") + (amounts % 400).astype("m8[D]")).astype(str)
    X = frame({"price": [f"${one}.50" for one in amounts], "day": days, "shop": np.array(list("abc"))[amounts % 3]})
    model = AutoSVC(kernel="linear", C=1, cv=2).fit(X, amounts > 400)
    expected = model.predict_proba(X)

    def child():
        np.testing.assert_array_equal(model.predict_proba(X), expected)
        np.testing.assert_array_equal(model.fit(X, amounts > 400).predict_proba(X), expected)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(PATIENCE)
    assert process.exitcode == 0
    assert polars_is_safe()


@forks
def test_a_fork_from_before_margrave_was_imported_is_noticed():
    code = """
        import multiprocessing, polars

        def child():
            from margrave.workflows.tables.polars_safety import polars_is_safe
            print(polars_is_safe())

        multiprocessing.get_context("fork").Process(target=child).start()
    """
    assert output_of(start(code)) == "False"


def test_ctrl_c_still_breaks_a_wait():
    code = """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        import margrave.workflows.tables.bulk
        reading, writing = os.pipe()
        threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        (rescue := threading.Timer(30, lambda: (print("deaf"), os.close(writing)))).start()
        try:
            os.read(reading, 1)
        except KeyboardInterrupt:
            rescue.cancel()
            print("heard")
    """
    assert output_of(start(code)) == "heard"


def test_a_program_that_chose_to_die_of_ctrl_c_still_does():
    code = """
        import signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        import margrave.workflows.tables.bulk
        signal.raise_signal(signal.SIGINT)
    """
    with start(code) as process:
        assert process.wait(PATIENCE) == -signal.SIGINT


def test_a_thread_that_could_not_put_the_program_s_handler_back_does_not_import_polars(monkeypatch):
    monkeypatch.delitem(sys.modules, "polars")
    monkeypatch.setattr(signal, "getsignal", lambda number: signal.SIG_IGN)
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(columns.numbers, np.array(["$1.50"] * columns.LONG, object)).result()
    assert (read.values == 1.5).all()
    assert "polars" not in sys.modules
