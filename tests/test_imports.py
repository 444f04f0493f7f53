"""What a first fit imports."""

from tests.processes import output_of, start


def test_the_drop_in_estimators_leave_slow_imports_alone_and_the_collector_as_it_was():
    code = """
        import gc, sys
        from margrave import SVC, SVR, LinearSVC, LinearSVR, OneClassSVM
        assert gc.isenabled() and not gc.get_freeze_count()
        print([name for name in ("sklearn.metrics", "sklearn.linear_model", "polars") if name in sys.modules])
    """
    assert output_of(start(code)) == "[]"
