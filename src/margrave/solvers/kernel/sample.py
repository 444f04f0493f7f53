"""The best model to be had within `max_iter`, when that has stopped a descent.

A descent that stops early has fitted only the worst violators, which are mostly outliers, and predicts badly. The exact
SVM of a random sample predicts well. So the limit is spent on the largest sample that needs no more kernel values
than LIBSVM computes in `max_iter` iterations, which is two columns in each.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf, sqrt

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.matrices.gram.base import Gram
from margrave.problems.dual import Dual
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.solution import Solution, conclude
from margrave.solvers.kernel.subproblem import Subproblem

# The SMO steps for each row of the first sample. They touch only a block, and so cost little.
STEPS_PER_ROW = 20
# A sample stops growing once it needs this share of the kernel values.
FULL = 0.8
# The share of a ν problem's starting support vectors whose columns count too, as LIBSVM computes them all at first.
STARTING_SHARE = 0.2
# A sample of more than this share of the rows gives way to all of them.
NEARLY_ALL = 0.9
# The threshold of a one-class problem suits no other rows than its own. It goes on for this many times `max_iter`.
ONE_CLASS_FACTOR = 3

# Solves a problem from a guess, within a number of steps. Also returns each variable.
Solve = Callable[[Dual, Vector | None, int], tuple[Solution, Vector]]


def best_within(gram: Gram, dual: Dual, stopped: Solution, beta: Vector, solve: Solve, tol: float) -> Solution:
    """A better solution than the one that `stopped` at `beta`. Its certificate is for all the rows."""
    if dual.encloses:
        return replace(solve(dual, beta, ONE_CLASS_FACTOR * stopped.steps)[0], steps=stopped.steps)
    order, best, beta = _stratified_order(dual), None, np.zeros(len(dual.rows))
    values = (2 * stopped.steps + any(dual.sums) * STARTING_SHARE * len(stopped.support)) * len(order)
    size = int(sqrt(values))
    steps = STEPS_PER_ROW * max(size, stopped.steps)
    while True:
        whole = size > NEARLY_ALL * len(order)
        kept = (dual.copies * np.sort(order if whole else order[:size])[:, None] + np.arange(dual.copies)).ravel()
        found, variables = solve(_sample(dual, kept), beta[kept] if best else None, steps)
        if found.status is Status.CONVERGED or (found.status is Status.MAX_ITER and best is None):
            best, beta[kept] = found, variables
        if best is found and whole:
            return replace(found, steps=stopped.steps)
        used = len(found.support) * size / values
        if whole or found.status is not Status.CONVERGED or used > FULL:
            return stopped if best is None else _on_all_rows(gram, dual, best, beta, stopped.steps, tol)
        size = int(size / sqrt(max(used, 0.01))) + 1


def _stratified_order(dual: Dual) -> Indices:
    """The rows in a random order, in which each class has its share of any start."""
    positive = dual.upper[:: dual.copies] > 0 if dual.ridge is None else dual.linear[:: dual.copies] < 0
    order, turns = np.random.default_rng(0).permutation(len(positive)), np.empty(len(positive))
    for members in order[positive[order]], order[~positive[order]]:
        turns[members] = np.linspace(0, 1, len(members), endpoint=False)
    return turns.argsort(kind="stable")


def _sample(dual: Dual, kept: Indices) -> Dual:
    """The problem on these variables alone. Sums shrink as the smaller group's costs do, and so stay feasible."""
    part = dual.part(kept)
    if dual.groups is None or part.groups is None:
        return part
    share = (np.bincount(part.groups, part.magnitudes) / np.bincount(dual.groups, dual.magnitudes)).min()
    return replace(part, sums=tuple(share * total for total in dual.sums))


def _on_all_rows(gram: Gram, dual: Dual, found: Solution, beta: Vector, steps: int, tol: float) -> Solution:
    problem = Subproblem.of(dual, beta)
    if len(found.support):
        problem.add(gram, found.support, found.coefficients)
    solution = conclude(dual, problem, tol, found.noise, steps, Status.MAX_ITER, found.multipliers)
    if not any(dual.sums):
        return solution
    # The sums fall short, so the point is not feasible and has no gap.
    violation = max(solution.certificate.kkt_violation, 1 - NEARLY_ALL)
    certificate = replace(solution.certificate, kkt_violation=violation, duality_gap=inf, converged=False)
    return replace(solution, certificate=certificate)
