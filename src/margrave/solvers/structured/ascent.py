"""Block-coordinate Frank-Wolfe with pairwise steps over remembered planes, inside a proximal-point method.

A round decodes each example, and then sweeps over the planes in hand, which needs no decoding. The few examples that
hold most of the gap need the most planes, so they are decoded again between the first sweeps.

The weights follow the dual's pull by only a `gain` from a centre, which keeps moving to them. That steadies them as a
smaller C would, and leaves the optimum where it is. If sweeps crawl, as on unscaled columns, an exact solve steps in.
"""

from dataclasses import dataclass, replace

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.structured.bundles import recentre
from margrave.compiled.structured.parts import violations
from margrave.solvers.certificate import Certificate, Status
from margrave.solvers.linear.solution import Goal
from margrave.solvers.structured import interior
from margrave.solvers.structured.bundle import Bundle, Kept, in_turns
from margrave.structures.examples import Examples, Planes

# How often the weights move in a round of decoding: the least, the most, and between those every so many seconds.
# Rivals that are found at the same weights share their mistakes.
_BATCHES, _BATCH_SECONDS = (16, 128), 3e-4
_CALL = 5e-5  # Seconds that a batch spends in Python.
_PATIENCE = 0.2  # An unused plane is kept for this share of the rounds so far, and at least for one.
_SWEEPS = 2, 40  # The fewest and the most in a round. Between those, they take about as long as its decoding.
# The examples that hold this share of the gap are decoded so many more times, if they are under half of all.
_HARD, _AGAIN = 0.7, 2
_SETTLED = 0.1  # Sweeps end early at this share of the gap that decoding found.
# The weights' distance from the pull is a share of the gap. The gain halves below this range, and doubles above it.
_BALANCE = 0.03, 0.3
_LEAST_GAIN = 1e-8
_RECENTRING = 2e-9  # Seconds for each weight. The centre moves before every sweep if that takes less than the sweep.
_OPTIMISM = 1.8  # The gap met while the weights move is about so many times the true one after the sweeps.
_IN_VAIN = 0.5  # Sweeps that leave more of the gap than this have been in vain.
_SLOW = 10  # Exact solves wait until so many rounds have not halved the gap, since they unsteady the weights.
_BRIEF = 0.05  # A fit that has taken fewer seconds, by the cost model, goes on to the goal's `aim`.
_CRAWL = 300  # The solver has stalled if so many rounds do not halve the gap.
_ROUNDING = 1e-9  # A gap, in percent, that float64 barely resolves.


@dataclass(frozen=True)
class StructuredSolution:
    weights: Vector
    certificate: Certificate
    status: Status
    rounds: int
    # What a warm start needs besides the weights.
    kept: Kept
    gain: float


def solve(
    examples: Examples, cost: Vector, goal: Goal, threads: int, start: StructuredSolution | None = None
) -> StructuredSolution:
    """Minimise ½‖w‖² + Σ cost × the most by which a rival's score plus loss exceeds the truth's score."""
    ascent, rounds, milestone, halved = _Ascent(examples, cost, threads), 0, np.inf, 0
    checking = start is not None and ascent.resume(start)
    while True:
        last = rounds >= min(goal.max_iter, halved + _CRAWL)
        if checking or last:
            certificate = ascent.certify(goal.tol)
            gap = certificate.kkt_violation
            if last or not gap > ascent.aim(goal):
                break
            ascent.follow()
        else:
            gap = ascent.explore()
        goal.report(gap / goal.tol)
        rounds += 1
        if gap < milestone / 2:
            milestone, halved = gap, rounds
        ascent.sweep(max(_PATIENCE * rounds, 1.0))
        checking = (rounds >= halved + _SLOW and ascent.solve_exactly()) or not gap > _OPTIMISM * ascent.aim(goal)
    stopped = Status.MAX_ITER if rounds >= goal.max_iter else Status.STALLED if last else Status.ROUNDING
    status = Status.CONVERGED if certificate.converged else stopped
    return StructuredSolution(ascent.weights, certificate, status, rounds, ascent.bundle.keep(), ascent.next_gain)


class _Ascent:
    def __init__(self, examples: Examples, cost: Vector, threads: int) -> None:
        self.examples, self.cost, self.threads, self.exact = examples, cost, threads, examples.exact
        self.bundle, self.random = Bundle(examples, cost), np.random.default_rng(0)
        self.weights, self.centre = np.zeros(examples.size), np.zeros(examples.size)
        self.lifts, self.gain, self.next_gain = np.zeros(examples.nonnegative), 1.0, 1.0
        self.tail = slice(examples.size - examples.nonnegative, None)
        # ‖w‖², and the square of its distance from the pull, when last they were seen.
        self.square = self.mismatch = 0.0
        # Seconds by the cost model, so that no choice depends on the clock.
        self.batches = min(int(np.clip(examples.seconds.sum() / _BATCH_SECONDS, *_BATCHES)), len(examples))
        self.decoding, self.spent = examples.seconds.sum() + _CALL * self.batches, 0.0
        self.in_vain = 0.0
        self.patience = _SWEEPS[1]  # The visits for which an unused plane is kept.

    def aim(self, goal: Goal) -> float:
        return max(goal.aim if self.spent < _BRIEF else goal.tol, _ROUNDING)

    def resume(self, start: StructuredSolution) -> bool:
        if not self.bundle.resume(start.kept):
            return False
        if len(start.weights) == len(self.weights):
            self.weights[:], self.next_gain = start.weights, start.gain
        else:
            self.bundle.pull(self.weights)
        self.weights[self.tail] = np.maximum(self.weights[self.tail], 0.0)
        return True

    def _decode(self, chosen: Indices, gain: float) -> None:
        """Decode these examples, in batches, and visit each batch at once."""
        share, again = len(chosen) / len(self.cost), len(chosen) < len(self.cost)
        self.spent += share * (self.decoding + self.bundle.seconds)
        if not again:
            self.bundle.begin()
        batches = max(round(share * self.batches), 1) if gain else 1
        for batch in in_turns(self.random.permutation(chosen), share * self.decoding, batches):
            planes = self.examples.planes(batch, self.weights, self.threads)
            self.bundle.add(batch, planes, self.patience, again)
            self.bundle.sweep(batch, (self.weights, self.lifts, gain))
            if self.exact and not gain:
                self.exact = self._are_worst(planes, self.bundle.found[0, batch])

    def _are_worst(self, planes: Planes, known: Vector) -> bool:
        """Whether, to within rounding, the decoder's planes are as violated as any that are `known`."""
        missed = known - violations(self.examples.features, planes, self.weights)
        return not (missed > 1e-4 * (known + planes.losses.max() + 1)).any()

    def explore(self) -> float:
        """A round of decoding during which the weights move. Returns an estimate of the gap, in percent."""
        self._recentre(self.next_gain)
        self._decode(np.arange(len(self.cost)), self.gain)
        hinges, gaps = self.bundle.found
        objective = self.square / 2 + float(self.cost @ hinges)
        return Certificate.of_gap(gaps.sum() + self.mismatch / 2, objective, 0.0).kkt_violation

    def certify(self, tol: float) -> Certificate:
        """A round of decoding at fixed weights, which gives their true gap. It leaves pull − weights in `centre`."""
        self._decode(np.arange(len(self.cost)), 0.0)
        (hinges, gaps), away = self.bundle.found, self.centre
        self.bundle.pull(away)
        self.lifts[:] = np.maximum(-away[self.tail], 0.0)
        away[self.tail] += self.lifts
        away -= self.weights
        gap = gaps.sum() + away @ away / 2 + self.lifts @ self.weights[self.tail]
        objective = float(self.weights @ self.weights / 2 + self.cost @ hinges)
        certificate = Certificate.of_gap(max(gap, 0.0), objective, tol)
        return replace(certificate, exact_decoding=self.exact)

    def follow(self) -> None:
        """After `certify`, make the weights the centre, and move on from there towards the pull."""
        self.gain = self.next_gain
        self.centre *= self.gain
        self.centre += self.weights
        self.lifts *= self.gain
        self.weights, self.centre = self.centre, self.weights

    def solve_exactly(self) -> bool:
        """Solve for the planes in hand, if sweeps have been in vain for as long as that takes. Returns whether."""
        starts = self.bundle.starts
        seconds = interior.seconds(starts[-1], len(self.weights))
        if seconds > self.in_vain:
            return False
        self.weights, shares = interior.solve(*self.bundle.spelt_out(), starts, self.cost, len(self.lifts))
        self.bundle.share(shares)
        self.spent, self.in_vain = self.spent + seconds, self.in_vain - seconds
        return True

    def sweep(self, memory: float) -> None:
        """Improve the dual weights of the planes in hand, which unused last for `memory` rounds, and choose a gain."""
        gaps, seconds, contested = self.bundle.found[1], self.bundle.seconds, self.bundle.contested
        found, hardest = gaps.sum(), np.argsort(-gaps, kind="stable")
        hard = hardest[: gaps[hardest].cumsum().searchsorted(_HARD * found) + 1]
        for sweeps in range(1, int(np.clip(1.5 + self.decoding / seconds, *_SWEEPS)) + 1):
            if _RECENTRING * len(self.weights) < seconds:
                self._recentre(self.gain)
            for batch in in_turns(self.random.permutation(contested), seconds):
                self.bundle.sweep(batch, (self.weights, self.lifts, self.gain))
            if sweeps <= _AGAIN and 2 * len(hard) < len(gaps):
                self._decode(hard, self.gain)
            if gaps.sum() + self.mismatch / 2 < _SETTLED * found:
                break
        self.spent, self.patience = self.spent + sweeps * seconds, int(memory * (sweeps + 1))
        if gaps.sum() + self.mismatch / 2 > _IN_VAIN * found:
            self.in_vain += self.decoding + (sweeps + 1) * seconds
        low, high = (2 * share * found for share in _BALANCE)
        factor = 0.5 if self.mismatch < low else 2.0 if self.mismatch > high else 1.0
        self.next_gain = min(max(factor * self.gain, _LEAST_GAIN), 1.0)

    def _recentre(self, gain: float) -> None:
        self.square, self.mismatch = recentre((self.weights, self.lifts, self.gain), self.centre, gain)
        self.gain = gain
