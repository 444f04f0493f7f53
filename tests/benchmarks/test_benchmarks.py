import pytest

from benchmarks import results
from benchmarks.__main__ import main
from benchmarks.comparison import correct, rival, speed_up
from benchmarks.report import suite_report
from benchmarks.results import Measurement
from benchmarks.streaming import Point, Race
from benchmarks.workloads import SUITES, Suite, Target, Workload

CLASSIFY, REGRESS = Workload("classify", None), Workload("regress", None, "SVR")


def taking(seconds, score=0.9, violation=1e-3, objective=-100.0):
    return Measurement(seconds, seconds, seconds, score, violation, objective)


@pytest.mark.parametrize("wrong", [taking(1, 0.5, 2), taking(1, 0.9, 2, -50.0), taking(1, 0.9, None, None)], ids=str)
def test_a_wrong_peer_sets_no_time(wrong):
    row = {"margrave": taking(2), "scikit-learn": taking(10), "intelex": wrong}
    assert set(correct(row)) == {"margrave", "scikit-learn"}
    assert speed_up(row, "fit") == 5


def test_a_wrong_margrave_has_no_speed_up():
    assert speed_up({"margrave": taking(1, 0.5, 2), "scikit-learn": taking(10)}, "fit") is None


def test_each_measure_has_its_own_rival():
    row = {"scikit-learn": taking(9), "intelex": taking(3), "intelex-float32": taking(2)}
    assert rival(row, "predict") == rival(row, "fit") == "intelex-float32"
    assert rival(row, "one_row") == "scikit-learn"


def test_targets_are_judged_on_the_whole_suite():
    suite = Suite([CLASSIFY, REGRESS], (Target("fit", 5, 2),))
    rows = {"classify": {"margrave": taking(1), "scikit-learn": taking(36)}}
    assert "| 36.0x | open: 1 of 2 compared |" in suite_report("trial", suite, rows)
    rows["regress"] = {"margrave": taking(1), "scikit-learn": taking(1)}
    report = suite_report("trial", suite, rows)
    assert "geometric mean at least 5x | 6.00x | met |" in report
    assert "each at least 2x | 1.00x (regress) | **missed** |" in report
    suite = Suite([CLASSIFY, REGRESS], (Target("fit", 5, 2, above=10),))
    assert "over 10 s at least 2x | 36.0x (classify) | met |" in suite_report("trial", suite, rows)


def test_a_primal_suite_asks_for_the_lowest_objective():
    suite = Suite([CLASSIFY], (Target("fit", 5),), primal=True)
    for objective, verdict in [(99.9, "1 of 1 | met"), (100.1, "0 of 1 | **missed**")]:
        row = {"margrave": taking(1, objective=objective), "scikit-learn": taking(9, objective=100.0)}
        assert f"no higher than any peer's | {verdict} |" in suite_report("trial", suite, {"classify": row})


def test_a_stream_is_timed_to_the_first_pass_that_matches_each_of_the_peer_s_objectives():
    ours = [Point(1, 1.5), Point(2, 1.2), Point(3, 1.1)]
    assert Race("trial", 0.9, 0.9, ours[-1], ours, [Point(5, 1.6), Point(8, 1.3)]).least_speed_up == 4
    assert Race("trial", 0.9, 0.9, ours[-1], ours, [Point(99, 1.05)]).least_speed_up == 0


def test_workload_names_are_unique_within_a_suite():
    for suite in SUITES.values():
        assert len({workload.name for workload in suite.workloads}) == len(suite.workloads)


def test_a_run_measures_one_contender_and_reuses_another(tmp_path, capsys):
    saved, kept = tmp_path / "results.json", taking(1)
    results.save({"bundled": {"breast-cancer": {"intelex": kept}}}, saved)
    main(
        [
            "--only",
            "breast-cancer",
            "--contenders",
            "scikit-learn",
            "--reuse",
            str(saved),
            "--json",
            str(saved),
        ]
    )
    row = results.load(saved)["bundled"]["breast-cancer"]
    assert row["intelex"] == kept
    assert row["scikit-learn"].score > 0.95
    assert row["scikit-learn"].kkt_violation < 2e-3
    assert "| breast-cancer |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--only", "nothing"], "no such workload"), (["--suite", "kernel"], "need --data")],
)
def test_bad_options_are_named(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert message in capsys.readouterr().err
