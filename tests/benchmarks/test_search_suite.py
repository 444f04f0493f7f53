"""The search suite's verdicts."""

from benchmarks.search import report


def test_searches_are_judged_against_the_fastest_peer_once_the_whole_suite_has_run():
    row = {
        "scikit-learn": {"seconds": 90, "scores": [0.5, 0.9]},
        "intelex": {"seconds": 30, "scores": [0.5, 0.9]},
        "margrave": {"seconds": 2, "scores": [0.503, 0.9]},
        "gridless": {"seconds": 0.5, "scores": [0.898]},
    }
    assert "Verdict" not in report({"one": row}, 2)
    text = report({"one": row}, 1)
    assert "geometric mean at least 20x | 15.0x | **missed**" in text
    assert "No grid: each at least 50x | 60.0x | met" in text
    assert "within 0.002 | 0.0030 | **missed**" in text
    assert "within 0.003 | 0.0020 | met" in text
