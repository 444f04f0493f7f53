"""How an Auto model is judged.

A classifier's settings are chosen by log loss. Accuracy cannot tell a model that ranks a rare class well from one that
ignores it, and a proper score can.
"""

from dataclasses import replace
from math import sqrt
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.metrics import make_scorer

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.kernel.sigmoid import fit_sigmoid
from margrave.workflows.auto.choice import beats
from margrave.workflows.auto.held_out import HeldOut
from margrave.workflows.auto.summary import Summary, no_better_finding
from margrave.workflows.auto.target import Target

# A model beats a constant if it is ahead by this many standard errors.
STANDARD_ERRORS = 1.5
# Calibrating on the held-out rows themselves lowers the sum of their log losses by about this much.
CALIBRATION_OPTIMISM = 2.0
# A candidate's calibration may be this many times as steep as if its values were 2p − 1. One that needs more is so
# heavily regularised that its intercept outweighs its columns, and no calibration would carry over to another fit.
MAX_STRETCH = 4.0
# The softmax's temperature gets this many Newton steps, under a Gaussian prior of this precision.
NEWTON_STEPS = 6
PRIOR = 0.03


def neg_log_loss(model: Any, X: Any, y: Indices, sample_weight: Vector | None = None) -> float:
    """A scorer for a model with probabilities, whose classes are 0, 1, 2 and so on."""
    return float(np.average(model.predict_log_proba(X)[np.arange(len(y)), y], weights=sample_weight))


def uncalibrated_scorer(complete: bool) -> Any:
    """A scorer for SVMs with no probabilities. `complete` says that each of them has seen every class."""
    return make_scorer(_after_calibration, response_method="decision_function") if complete else _on_known_classes


def _on_known_classes(model: Any, X: Any, y: Indices, sample_weight: Vector | None = None) -> float:
    if not (known := np.isin(y, model.classes_)).any():
        return 0.0
    weights = None if sample_weight is None else sample_weight[known]
    return _after_calibration(model.classes_.searchsorted(y[known]), model.decision_function(X[known]), weights)


def _after_calibration(y: Indices, values: Array, sample_weight: Vector | None = None) -> float:
    """The negated log loss after a sigmoid or a temperature is fitted to these rows, which favours no candidate."""
    weights = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
    if values.ndim == 1:
        slope, offset = fit_sigmoid(np.array(values, np.float64), y == 1, weights, 1)
        logits, share = slope * values + offset, (weights @ y + 1) / (len(y) + 2)
        if (excess := slope * 2 * share * (1 - share) / MAX_STRETCH) > 1:
            logits = logits.mean() + (logits - logits.mean()) / excess
        return float(weights @ log_expit((2 * y - 1) * logits)) / len(y)
    spread = values.std() or 1.0
    values, steepest = (
        (values - values.mean(axis=1, keepdims=True)) / spread,
        MAX_STRETCH * values.shape[1] / 2 * spread,
    )
    own, slope = values[np.arange(len(y)), y], 1.0
    for _ in range(NEWTON_STEPS):
        terms = np.exp(log_softmax(slope * values, axis=1)) * values
        means = terms.sum(axis=1)
        curvature = weights @ (np.einsum("nk,nk->n", terms, values) - means**2) + PRIOR
        slope = np.clip(slope - (weights @ (means - own) + PRIOR * slope) / curvature, slope / 3, slope * 3)
    slope = min(slope, steepest)
    return float(weights @ log_softmax(slope * values, axis=1)[np.arange(len(y)), y]) / len(y)


def class_scores(account: Summary, held_out: HeldOut, target: Target, scorer: Any) -> Summary:
    """The account with the score that it reports, the log loss and the AUC."""
    constant, coded = held_out.constant(target), replace(target, y=target.strata)
    ours, theirs = (one.scores(neg_log_loss, coded) for one in (held_out, constant))
    others = {"log loss": (-float(ours.mean()), -float(theirs.mean()))}
    if (auc := _auc(held_out, target)) is not None:
        others["AUC"] = auc, 0.5
    lead = ours - theirs - CALIBRATION_OPTIMISM / account.scored_rows
    return _completed(account, held_out.scores(scorer, target), constant.scores(scorer, target), others, lead)


def regression_scores(
    account: Summary, held_out: HeldOut, target: Target, scorer: Any, quantile: float | None
) -> Summary:
    """The account with the score that it reports and, for a mean, the root mean squared error."""
    constant = held_out.constant(target, quantile)
    ours, theirs = (one.scores(scorer, target) for one in (held_out, constant))
    weights, truth = held_out.weights(target), target.y[held_out.rows]
    unit = float(np.abs(truth).max()) or 1.0  # The squares of huge targets would overflow.
    errors = [
        unit * sqrt(np.average(((one.values[0] - truth) / unit) ** 2, weights=weights)) for one in (held_out, constant)
    ]
    return _completed(
        account, ours, theirs, {"RMSE": (errors[0], errors[1])} if quantile is None else {}, ours - theirs
    )


def _completed(
    account: Summary, scores: Vector, baselines: Vector, others: dict[str, tuple[float, float]], lead: Vector
) -> Summary:
    """`others` holds the model's and the constant's other scores, and `lead` is how far ahead it is on each part."""
    better = beats(lead, 0 * lead, STANDARD_ERRORS)
    return replace(
        account,
        score=float(scores.mean()),
        spread=float((scores - scores[0]).std()),  # Equal scores then give exactly 0.
        baseline=float(baselines.mean()),
        other_scores={name: own for name, (own, _) in others.items()},
        other_baselines={name: constant for name, (_, constant) in others.items()},
        findings=account.findings if better else [*account.findings, no_better_finding()],
    )


def _auc(held_out: HeldOut, target: Target) -> float | None:
    """The mean of each held-out class's AUC against the rest. It takes two classes."""
    codes, weights, scores = target.strata[held_out.rows], held_out.weights(target), held_out.log_probabilities()
    if len(present := np.unique(codes)) < 2:
        return None

    def against_rest(code: int) -> float:
        ranks = np.unique(scores[:, code], return_inverse=True)[1]
        own, others = (np.bincount(ranks, weights * side) for side in (codes == code, codes != code))
        return float(own @ (others.cumsum() - others / 2) / (own.sum() * others.sum()))

    return float(np.mean([*map(against_rest, present)]))
