"""Decides which peers got the right answer, and how much faster Margrave is than the best of them."""

from benchmarks.contenders import OURS
from benchmarks.results import Measurement, Row

# Both are loose on purpose: a peer that merely stops early still sets the time to beat.
SCORE_SLACK = 0.01
OBJECTIVE_SLACK = 0.01


def correct(row: Row) -> Row:
    """The contenders whose score and objective agree with those of the model nearest to optimality."""
    verified = {name: result for name, result in row.items() if result.kkt_violation is not None}
    if not verified:
        return {}
    best = min(verified.values(), key=lambda result: result.kkt_violation)
    return {name: result for name, result in verified.items() if _agrees(result, best)}


def _agrees(result: Measurement, best: Measurement) -> bool:
    same_objective = abs(result.objective - best.objective) <= OBJECTIVE_SLACK * abs(best.objective)
    return same_objective and abs(result.score - best.score) <= SCORE_SLACK


def rival(row: Row, measure: str) -> str | None:
    """The peer to beat in one measure: the fastest correct one, or scikit-learn for one row."""
    peers = [name for name in correct(row) if name != OURS]
    if measure == "one_row":
        peers = [name for name in peers if name == "scikit-learn"]
    return min(peers, key=lambda name: getattr(row[name], measure), default=None)


def speed_up(row: Row, measure: str) -> float | None:
    """The rival's time over Margrave's. None unless both have a correct model."""
    peer = rival(row, measure)
    if peer is None or OURS not in correct(row):
        return None
    return getattr(row[peer], measure) / getattr(row[OURS], measure)
