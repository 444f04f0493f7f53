"""The quick scores give scikit-learn's numbers, and its errors."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.metrics import accuracy_score

from margrave.estimators.scores import QUICK_METRICS, scored

CODES, GUESSES = np.random.default_rng(0).integers(3, size=(2, 30))
NAMES = np.array(["a", "b", "c"])
CASES = {
    "whole": (CODES, GUESSES),
    "unsigned": (CODES.astype(np.uint8), GUESSES.astype(np.uint8)),
    "floats": (CODES * 1.0, GUESSES),
    "fractions": (CODES / 3, GUESSES / 3),
    "constant": (np.full(30, 0.1), GUESSES / 3),
    "gap": (np.where(CODES, CODES, np.nan), GUESSES),
    "infinite": (np.where(CODES, CODES, np.inf), GUESSES),
    "text": (pd.Series(NAMES[CODES]), NAMES[GUESSES]),
    "text and numbers": (NAMES[CODES], GUESSES),
    "column": (CODES[:, None], GUESSES),
    "shorter": (CODES[:1], GUESSES),
}


def outcome(score, *arguments):
    try:
        return score(*arguments)
    except (ValueError, TypeError) as error:
        return str(error)


@pytest.mark.parametrize("metric", [getattr(metrics, name) for name in QUICK_METRICS])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_scores_and_errors_are_scikit_learn_s(case, metric):
    assert outcome(scored, metric, *CASES[case]) == pytest.approx(outcome(metric, *CASES[case]))


def test_weights_count():
    assert scored(accuracy_score, CODES, GUESSES, CODES == GUESSES) == 1
