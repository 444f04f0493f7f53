"""Several labels for each text."""

from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import margrave
from margrave import TextClassifier
from tests.cli.running import run
from tests.media_cases import TOPICS

NAMES = sorted(TOPICS)


def tickets(count, seed):
    random = np.random.default_rng(seed)
    matrix = (random.random((count, 3)) < 0.4).astype(int)
    words = ([random.choice(TOPICS[name].split()) for name in np.repeat(NAMES, 2 * row)] for row in matrix)
    return [" ".join([f"help{random.integers(9)}", *own]) for own in words], matrix


(TEXTS, MATRIX), (NEW, NEW_MATRIX) = tickets(150, 0), tickets(40, 1)


def lists(matrix):
    return [np.compress(row, NAMES).tolist() for row in matrix]


FORMS = {
    "lists": lists,
    "sets": lambda matrix: list(map(set, lists(matrix))),
    "tuples": lambda matrix: list(map(tuple, lists(matrix))),
    "matrix": np.asarray,
    "sparse": sparse.csr_array,
    "pandas": lambda matrix: pd.DataFrame(matrix, columns=NAMES),
    "polars": lambda matrix: pl.DataFrame(matrix, NAMES, orient="row"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_predictions_come_back_in_the_form_of_the_labels(form, tmp_path):
    margrave.save(TextClassifier(C=3, idf_power=1, cv=2).fit(TEXTS, form(MATRIX)), tmp_path / "model")
    model = margrave.load(tmp_path / "model")
    predicted, expected = model.predict(NEW), form(NEW_MATRIX)
    assert (type(predicted), repr(predicted)) == (type(expected), repr(expected))
    assert model.score(NEW, expected) == 1


@pytest.mark.parametrize("form", [np.ndarray.tolist, lambda matrix: matrix == 1])
def test_nested_lists_and_truth_values_are_a_matrix(form):
    assert_array_equal(TextClassifier(C=3, cv=2).fit(TEXTS, form(MATRIX)).predict(NEW), NEW_MATRIX)


def test_a_series_may_mix_lists_with_single_labels_and_gaps():
    y = pd.Series([row[0] if len(row) == 1 else row or None for row in lists(MATRIX)])
    assert TextClassifier(C=3, cv=2).fit(TEXTS, y).predict(NEW) == lists(NEW_MATRIX)


@pytest.mark.parametrize("settings", [{}, {"class_weight": "balanced"}, {"scoring": "average_precision"}], ids=str)
def test_probabilities_follow_the_frequencies_of_noisy_labels(settings):
    flipped = MATRIX ^ (np.random.default_rng(2).random(MATRIX.shape) < 0.1)
    model = TextClassifier(**settings).fit(TEXTS, flipped)
    chances = model.predict_proba(NEW)
    for side in chances < 0.5, chances > 0.5:
        assert_allclose(chances[side].mean(), np.abs(NEW_MATRIX[side] - np.mean(flipped != MATRIX)).mean(), atol=0.1)
    assert model.best_score_ > 0.75 > model.summary().baseline


def test_a_text_gets_a_label_if_every_training_text_had_one():
    kept = np.flatnonzero(MATRIX.any(axis=1))
    assert TextClassifier(C=3, cv=2).fit(np.array(TEXTS)[kept], MATRIX[kept]).predict(["help1"]).sum() == 1


def test_embeddings_take_several_labels():
    def meaning(text):
        return [0.5, *(len(set(text.split()) & set(TOPICS[name].split())) > 0 for name in NAMES)]

    assert TextClassifier(meaning, cv=2).fit(TEXTS, lists(MATRIX)).predict(NEW) == lists(NEW_MATRIX)


def test_the_model_is_explained_verified_watched_and_refitted():
    model = TextClassifier(C=3, cv=2).fit(TEXTS, y := lists(MATRIX))
    assert next(iter(model.explain("card refund", "refund").terms)) == "refund"
    assert margrave.verify(model, TEXTS, y).converged
    assert not margrave.drift(model, NEW)
    assert margrave.forget(model, TEXTS, y, [0]).predict(NEW) == lists(NEW_MATRIX)


def test_the_command_writes_a_column_for_each_label(tmp_path):
    margrave.save(model := TextClassifier(C=3, cv=2).fit(TEXTS, lists(MATRIX)), tmp_path / "model")
    pd.DataFrame({"text": NEW}).to_csv(tmp_path / "new.csv", index=False)
    written = pd.read_csv(StringIO(run("predict", tmp_path / "model", tmp_path / "new.csv", "--header").stdout))
    assert_array_equal(written[[f"prediction_{name}" for name in NAMES]], NEW_MATRIX)
    with pytest.raises(ValueError, match="several labels"):
        margrave.recalibrate(model, NEW, lists(NEW_MATRIX))


@pytest.mark.parametrize(
    ("y", "message"), [(2 * MATRIX, "only 0 and 1"), ([["a"]] * 150, "at least two"), (MATRIX[:9], "inconsistent")]
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier().fit(TEXTS, y)
