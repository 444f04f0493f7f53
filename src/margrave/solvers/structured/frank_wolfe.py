"""Block-coordinate Frank-Wolfe with pairwise steps over cached planes, inside a proximal point method.

A round decodes each example, and then sweeps over the cached planes, which needs no decoding. The few examples that
hold most of the gap need the most planes, so they are decoded again between the first sweeps.

The weights move only a fraction `prox_step` of the way from a centre to the dual weights, and the centre keeps moving
to them. That steadies them as a smaller C would, and leaves the optimum where it is. If sweeps are slow, as on unscaled
columns, an interior-point method takes over.
"""

from dataclasses import dataclass, replace

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.structured.bundles import recentre
from margrave.compiled.structured.layout import Planes
from margrave.compiled.structured.parts import violations
from margrave.runtime import costs
from margrave.solvers.certificate import Certificate, Status
from margrave.solvers.linear.solution import Goal
from margrave.solvers.structured import interior
from margrave.solvers.structured.bundle import Bundle, SavedBundle, in_batches
from margrave.structures.examples import Examples

# Outputs that are decoded at the same weights share their mistakes, so the weights move between batches of a round.
_MIN_BATCHES = 16
_MAX_BATCHES = 128
_BATCH_SECONDS = 3e-4  # Between those limits, a batch takes about this long.
_PATIENCE = 0.2  # An unused plane is kept for this fraction of the rounds so far, and at least for one.
# Between these limits, a round's sweeps take about as long as its decoding.
_MIN_SWEEPS = 2
_MAX_SWEEPS = 40
_HARD = 0.7  # The examples that hold this fraction of the gap are hard, if they are under half of all.
_HARD_DECODINGS = 2  # How many more times a round decodes the hard examples.
_ENOUGH_SWEEPS = 0.1  # Sweeps end early at this fraction of the gap that decoding found.
# The proximal step halves if the weights' distance from the dual weights is under the first fraction of the gap, and
# doubles if it is over the second.
_MIN_MISMATCH = 0.03
_MAX_MISMATCH = 0.3
_MIN_PROX_STEP = 1e-8
_OVERESTIMATE = 1.8  # The gap that a round estimates is about this multiple of the true one after its sweeps.
_WASTED = 0.5  # Sweeps that leave more than this fraction of the gap count as wasted.
_SLOW = 10  # The interior-point method waits until `_SLOW` rounds have not halved the gap.
_BRIEF = 0.05  # A fit that has taken fewer seconds, by the cost model, goes on to the goal's `aim`.
_STALL_ROUNDS = 300  # The solver has stalled if `_STALL_ROUNDS` do not halve the gap.
_ROUNDING = 1e-9  # A gap, in percent, that float64 barely resolves.


@dataclass(frozen=True)
class StructuredSolution:
    weights: Vector
    certificate: Certificate
    status: Status
    rounds: int
    # What a warm start needs besides the weights.
    planes: SavedBundle
    prox_step: float


def solve(
    examples: Examples, cost: Vector, goal: Goal, threads: int, start: StructuredSolution | None = None
) -> StructuredSolution:
    """Minimise ½‖w‖² + Σ cost × the most by which another output's score plus loss exceeds the truth's score."""
    solver, rounds, last_gap, halved = _FrankWolfe(examples, cost, threads), 0, np.inf, 0
    checking = start is not None and solver.resume(start)
    while True:
        last = rounds >= min(goal.max_iter, halved + _STALL_ROUNDS)
        if checking or last:
            certificate = solver.certify(goal.tol)
            gap = certificate.kkt_violation
            if last or not gap > solver.aim(goal):
                break
            solver.move_centre()
        else:
            gap = solver.decoding_round()
        goal.report(gap / goal.tol)
        rounds += 1
        if gap < last_gap / 2:
            last_gap, halved = gap, rounds
        solver.sweep(max(_PATIENCE * rounds, 1.0))
        checking = (rounds >= halved + _SLOW and solver.try_interior_point()) or not gap > _OVERESTIMATE * solver.aim(
            goal
        )
    stopped = Status.MAX_ITER if rounds >= goal.max_iter else Status.STALLED if last else Status.ROUNDING
    status = Status.CONVERGED if certificate.converged else stopped
    return StructuredSolution(solver.weights, certificate, status, rounds, solver.bundle.saved(), solver.next_prox_step)


class _FrankWolfe:
    def __init__(self, examples: Examples, cost: Vector, threads: int) -> None:
        self.examples, self.cost, self.threads, self.exact = examples, cost, threads, examples.exact
        self.bundle, self.random = Bundle(examples, cost), np.random.default_rng(0)
        self.weights, self.centre = np.zeros(examples.size), np.zeros(examples.size)
        self.multipliers, self.prox_step, self.next_prox_step = np.zeros(examples.nonnegative), 1.0, 1.0
        self.nonnegative = slice(examples.size - examples.nonnegative, None)
        # ‖w‖², and the square of its distance from the dual weights, when last they were seen.
        self.square = self.mismatch = 0.0
        # Seconds by the cost model, so that no choice depends on the clock.
        self.batches = min(
            int(np.clip(examples.seconds.sum() / _BATCH_SECONDS, _MIN_BATCHES, _MAX_BATCHES)), len(examples)
        )
        self.decoding, self.seconds_used = examples.seconds.sum() + costs.DECODED_BATCH * self.batches, 0.0
        self.wasted = 0.0
        self.patience = _MAX_SWEEPS  # The visits for which an unused plane is kept.

    def aim(self, goal: Goal) -> float:
        return max(goal.aim if self.seconds_used < _BRIEF else goal.tol, _ROUNDING)

    def resume(self, start: StructuredSolution) -> bool:
        if not self.bundle.resume(start.planes):
            return False
        if len(start.weights) == len(self.weights):
            self.weights[:], self.next_prox_step = start.weights, start.prox_step
        else:
            self.bundle.dual_weights(self.weights)
        self.weights[self.nonnegative] = np.maximum(self.weights[self.nonnegative], 0.0)
        return True

    def _decode(self, chosen: Indices, prox_step: float) -> None:
        """Decode these examples, in batches, and visit each batch at once."""
        fraction, again = len(chosen) / len(self.cost), len(chosen) < len(self.cost)
        self.seconds_used += fraction * (self.decoding + self.bundle.seconds)
        if not again:
            self.bundle.begin()
        batches = max(round(fraction * self.batches), 1) if prox_step else 1
        for batch in in_batches(self.random.permutation(chosen), fraction * self.decoding, batches):
            planes = self.examples.planes(batch, self.weights, self.threads)
            self.bundle.add(batch, planes, self.patience, again)
            self.bundle.sweep(batch, (self.weights, self.multipliers, prox_step))
            if self.exact and not prox_step:
                self.exact = self._are_most_violated(planes, self.bundle.found[0, batch])

    def _are_most_violated(self, planes: Planes, known: Vector) -> bool:
        """Whether, to within rounding, the decoder's planes are as violated as any that are `known`."""
        missed = known - violations(self.examples.features, planes, self.weights)
        return not (missed > 1e-4 * (known + planes.losses.max() + 1)).any()

    def decoding_round(self) -> float:
        """A round of decoding during which the weights move. Returns an estimate of the gap, in percent."""
        self._recentre(self.next_prox_step)
        self._decode(np.arange(len(self.cost)), self.prox_step)
        hinges, gaps = self.bundle.found
        objective = self.square / 2 + float(self.cost @ hinges)
        return Certificate.of_gap(gaps.sum() + self.mismatch / 2, objective, 0.0).kkt_violation

    def certify(self, tol: float) -> Certificate:
        """Decode at fixed weights, which gives their true gap. It leaves dual weights − weights in `centre`."""
        self._decode(np.arange(len(self.cost)), 0.0)
        (hinges, gaps), difference = self.bundle.found, self.centre
        self.bundle.dual_weights(difference)
        self.multipliers[:] = np.maximum(-difference[self.nonnegative], 0.0)
        difference[self.nonnegative] += self.multipliers
        difference -= self.weights
        gap = gaps.sum() + difference @ difference / 2 + self.multipliers @ self.weights[self.nonnegative]
        objective = float(self.weights @ self.weights / 2 + self.cost @ hinges)
        certificate = Certificate.of_gap(max(gap, 0.0), objective, tol)
        return replace(certificate, exact_decoding=self.exact)

    def move_centre(self) -> None:
        """After `certify`, make the weights the centre, and move on from there towards the dual weights."""
        self.prox_step = self.next_prox_step
        self.centre *= self.prox_step
        self.centre += self.weights
        self.multipliers *= self.prox_step
        self.weights, self.centre = self.centre, self.weights

    def try_interior_point(self) -> bool:
        """Solve exactly over the cached planes, if sweeps have wasted as long as that takes. Returns whether it did."""
        starts = self.bundle.starts
        seconds = interior.seconds(starts[-1], len(self.weights))
        if seconds > self.wasted:
            return False
        self.weights, alphas = interior.solve(*self.bundle.as_dense(), starts, self.cost, len(self.multipliers))
        self.bundle.set_alphas(alphas)
        self.seconds_used, self.wasted = self.seconds_used + seconds, self.wasted - seconds
        return True

    def sweep(self, memory: float) -> None:
        """Improve α over the cached planes and choose the next proximal step. Unused planes last `memory` rounds."""
        gaps, seconds, with_competitors = self.bundle.found[1], self.bundle.seconds, self.bundle.with_competitors
        found, hardest = gaps.sum(), np.argsort(-gaps, kind="stable")
        hard = hardest[: gaps[hardest].cumsum().searchsorted(_HARD * found) + 1]
        for sweeps in range(1, int(np.clip(1.5 + self.decoding / seconds, _MIN_SWEEPS, _MAX_SWEEPS)) + 1):
            if costs.RECENTRED_WEIGHT * len(self.weights) < seconds:
                self._recentre(self.prox_step)
            for batch in in_batches(self.random.permutation(with_competitors), seconds):
                self.bundle.sweep(batch, (self.weights, self.multipliers, self.prox_step))
            if sweeps <= _HARD_DECODINGS and 2 * len(hard) < len(gaps):
                self._decode(hard, self.prox_step)
            if gaps.sum() + self.mismatch / 2 < _ENOUGH_SWEEPS * found:
                break
        self.seconds_used, self.patience = self.seconds_used + sweeps * seconds, int(memory * (sweeps + 1))
        if gaps.sum() + self.mismatch / 2 > _WASTED * found:
            self.wasted += self.decoding + (sweeps + 1) * seconds
        low, high = 2 * _MIN_MISMATCH * found, 2 * _MAX_MISMATCH * found
        factor = 0.5 if self.mismatch < low else 2.0 if self.mismatch > high else 1.0
        self.next_prox_step = min(max(factor * self.prox_step, _MIN_PROX_STEP), 1.0)

    def _recentre(self, prox_step: float) -> None:
        self.square, self.mismatch = recentre((self.weights, self.multipliers, self.prox_step), self.centre, prox_step)
        self.prox_step = prox_step
