"""The method of `newton` on Crammer and Singer's problem.

Rounding off the maximum over the classes makes the blame a projection on the simplex.
"""

import numpy as np

from margrave.arrays import Array
from margrave.compiled.linear import simplex
from margrave.matrices.design.base import Design
from margrave.problems.linear import JointProblem
from margrave.solvers.linear.crammer_singer.objective import Joint
from margrave.solvers.linear.crammer_singer.systems import JointSystem
from margrave.solvers.linear.l2.newton import Corners, line_search
from margrave.solvers.linear.solution import Goal, LinearSolution, Start, Watch


class _JointIterate:
    """The weights, and what follows from them under the smooth loss of the current round."""

    def __init__(self, joint: Joint, start: Start) -> None:
        self.joint, self.weights = joint, start.weights.copy()
        self.claims, self.blame = joint.claims(self.weights), joint.blame(start.beta)
        self.spent = 0.0  # On conjugate gradients.

    def round_off(self, corners: Corners) -> None:
        self.sharpness, self.anchor = corners.sharpness, self.joint.beta(self.blame)
        self.shifted = self.claims + self.blame / self.sharpness
        self.shifted[self.joint.own] -= corners.clearance
        self.shifted -= self.shifted.max(axis=1, keepdims=True)
        self._respond()

    def _along(self, change: Array, step: float) -> tuple[float, float]:
        problem = self.joint.problem
        return simplex.blame_along(self.shifted, change, step, self.sharpness, problem.cost, problem.labels, self.blame)

    def _respond(self) -> None:
        self._along(self.shifted, 0.0)
        self.beta = self.joint.beta(self.blame)
        self.pull = self.joint.design.stack_pull(self.beta)

    def moved(self) -> float:
        return float(abs(np.vdot(self.beta - self.anchor, self.claims)))

    def step(self) -> tuple[float, float]:
        """Take one Newton step. Returns the fall that it promised, and the share of it that was taken."""
        joint = self.joint
        outside = joint.design.penalised * self.weights
        force = self.pull - outside
        system = JointSystem(joint.design, self.blame, self.sharpness * joint.problem.cost)
        direction, self.spent = system.solve(force, self.spent)
        if joint.design.free:
            direction[:, -1] -= direction[:, -1].mean()
        promised = float(np.vdot(force, direction))
        if not promised > 0:
            return 0.0, 0.0
        change = joint.design.stack_scores(direction)
        rise, bend = float(np.vdot(outside, direction)), float((joint.design.penalised * direction**2).sum())
        step = line_search(lambda step: self._along(change, step), rise, bend, promised)
        self.weights += step * direction
        self.shifted += step * change
        self.claims += step * (change - change[joint.own][:, None])
        self._respond()
        return promised, step


def joint_newton(design: Design, problem: JointProblem, start: Start, goal: Goal) -> LinearSolution:
    """An iteration is one Newton step."""
    joint, watch = Joint(design, problem), Watch(goal, start.iterations)
    at, corners = _JointIterate(joint, start), Corners(1.0, problem.cost.mean() * design.typical_square, start.slack)
    at.round_off(corners)
    while True:
        corners.run_round(at.step, at.moved, watch)
        status = watch.verdict(joint.judge(at.weights, at.beta, at.claims, at.pull, goal.tol))
        if status and (solution := joint.finished(at.weights, at.beta, status, watch)):
            return solution
        at.round_off(corners)
