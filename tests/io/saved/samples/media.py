"""The classifiers of texts and of images."""

import numpy as np
from sklearn.datasets import load_digits

import margrave as mg
from tests.io.saved.samples import Sample

TEXTS = ["My card is lost", "I lost my card", "卡丢了", "Refund me 😡", "I want a refund", "Any refund?"]
DIGITS = load_digits(n_class=2)


def chances(X):
    """Features are in float32, so processors agree on fewer digits than for other models."""
    return lambda model: {"predict": model.predict(X), "predict_proba": np.round(model.predict_proba(X), 3)}


SAMPLES = {
    "text": Sample(
        lambda: mg.TextClassifier(C=1, cv=2).fit(TEXTS, ["card"] * 3 + ["refund"] * 3),
        chances(["lost cards", "丢了 😡", "refunded", ""]),
    ),
    "text-labels": Sample(
        lambda: mg.TextClassifier(C=1, cv=2).fit(TEXTS, np.array([[1, 0], [1, 0], [1, 1], [0, 1], [0, 1], [0, 0]])),
        chances(["lost cards", "refunded", ""]),
    ),
    "images": Sample(
        lambda: mg.ImageClassifier(kernel="linear", C=1, cv=2).fit(DIGITS.images[:8], DIGITS.target[:8]),
        chances(DIGITS.images[8:12]),
    ),
}
