"""The sums and the certificate of Crammer and Singer's problem, which both of its methods need."""

import numpy as np

from margrave.arrays import Array
from margrave.matrices.design.base import Design
from margrave.problems.linear import JointProblem
from margrave.solvers.certificate import Certificate, Status
from margrave.solvers.linear.solution import Goal, LinearSolution, Watch


class Joint:
    """Arrays over rows have a column for each class."""

    def __init__(self, design: Design, problem: JointProblem) -> None:
        self.design, self.problem = design, problem
        self.own = (np.arange(design.count), problem.labels)

    def claims(self, weights: Array) -> Array:
        """What each class would cost each row."""
        claims = self.design.stack_scores(weights)
        claims += 1 - claims[self.own][:, None]
        claims[self.own] = 0.0
        return claims

    def beta(self, blame: Array) -> Array:
        beta = blame * -self.problem.cost[:, None]
        beta[self.own] = 0.0
        beta[self.own] = -np.einsum("ik->i", beta)  # Not cost × (1 − blame), which a huge C would round away.
        return beta

    def blame(self, beta: Array | None) -> Array:
        blame = np.zeros((self.design.count, self.problem.classes))
        if beta is not None:
            np.divide(-beta.T, self.problem.cost[:, None], out=blame, where=self.problem.cost[:, None] > 0)
        blame[self.own] += 1.0
        return np.maximum(blame, 0.0)

    def judge(self, weights: Array, beta: Array, claims: Array, pull: Array, tol: float) -> Certificate:
        losses = self.problem.cost @ claims.max(axis=1)
        mismatch = 0.0 if pull is weights else self._penalty(weights - pull)
        gap = max(losses + np.vdot(beta, claims), 0.0) + mismatch
        return Certificate.of_gap(gap, self._penalty(weights) + losses, tol)

    def _penalty(self, weights: Array) -> float:
        held = weights[:, :-1] if self.design.free else weights
        return float(np.vecdot(held, held).sum() / 2)

    def balanced(self, beta: Array) -> Array:
        """β with each class's rows scaled down until every column sums to zero."""
        classes, labels = self.problem.classes, self.problem.labels
        flows = np.stack([np.bincount(labels, column, classes) for column in beta.T])
        # The scales that balance the flows form a cone; take the point of it that is nearest all ones.
        scales = np.maximum(1 - np.linalg.lstsq(flows, flows.sum(axis=1), rcond=1e-13)[0], 0.0)
        return beta * (scales / max(scales.max(), 1.0))[labels, None]

    def finished(self, weights: Array, beta: Array, status: Status, watch: Watch) -> LinearSolution | None:
        """The solution, unless the true certificate shows that there is more to do."""
        if self.design.free:
            weights, beta = weights.copy(), self.balanced(beta)
            weights[:, -1] -= weights[:, -1].mean()  # Only the differences between intercepts count.
        certificate = self.judge(weights, beta, self.claims(weights), self.design.stack_pull(beta), watch.goal.tol)
        if certificate.converged or status != Status.CONVERGED:
            return watch.solution(weights, beta.T, certificate, status)
        return None


def as_it_stands(design: Design, problem: JointProblem, easier: LinearSolution, goal: Goal) -> LinearSolution | None:
    """The solution for a smaller C, if it is this problem's too: as it is once no row has any loss."""
    watch = Watch(goal, easier.iterations)
    return Joint(design, problem).finished(easier.weights, easier.beta.T, Status.CONVERGED, watch)
