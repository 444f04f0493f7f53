"""Runs `TextClassifier` and `ImageClassifier` from raw data, beside scikit-learn, and prints Markdown tables."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks.datasets import Data, fashion, raw_text
from benchmarks.measure import one_row_time
from benchmarks.report import duration, table
from margrave import ImageClassifier, TextClassifier
from margrave.workflows.text.embedding import embedded as text_embeddings

CORPORA = ("banking77", "newsgroups20")
PEER_COSTS = 1, 10, 100
SENTENCE_NETWORK = "sentence-transformers/all-MiniLM-L6-v2"
NETWORK = "facebook/dinov2-small"
IMAGES_A_CLASS = 20
TEST_IMAGES = 1000


def searched(vectoriser: Any) -> GridSearchCV:
    """About the smallest grid that anyone would use."""
    folds, grid = StratifiedKFold(3, shuffle=True, random_state=0), {"linearsvc__C": [0.1, 1, 10]}
    return GridSearchCV(make_pipeline(vectoriser, LinearSVC()), grid, cv=folds, scoring="f1_macro", n_jobs=-1)


PEERS = {
    "scikit-learn, words and n-grams": searched(
        make_union(
            TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), min_df=2),
            TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 5), min_df=2),
        )
    ),
    "scikit-learn, single words": searched(TfidfVectorizer(sublinear_tf=True)),
}


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[str, Any]:
    start = time.perf_counter()
    result = call(*arguments)
    return duration(time.perf_counter() - start), result


def figures(model: Any, data: Data) -> list[str]:
    fit, _ = timed(model.fit, data.X, data.y)
    predict, predicted = timed(model.predict, data.X_test)
    scores = np.mean(predicted == data.y_test), f1_score(data.y_test, predicted, average="macro")
    return [*(f"{score:.4f}" for score in scores), fit, predict, duration(one_row_time(model, data.X_test))]


def images() -> Data:
    return fashion().with_rows(lambda X: np.rint(255 * X).astype(np.uint8).reshape(-1, 28, 28))


def few_shots() -> list[list[str]]:
    """The first few training images of each class, and the first test images."""
    data = images()
    rows = np.concatenate([np.flatnonzero(data.y == label)[:IMAGES_A_CLASS] for label in np.unique(data.y)])
    X, y, X_test, y_test = data.X[rows], data.y[rows], data.X_test[:TEST_IMAGES], data.y_test[:TEST_IMAGES]
    model = ImageClassifier(NETWORK).fit(X, y)
    embedded, held_out = model.encode(X), model.encode(X_test)
    peer = GridSearchCV(LogisticRegression(max_iter=1000), {"C": np.logspace(-1, 4, 6)}).fit(embedded, y)
    scores = {
        f"`{NETWORK}`": np.mean(model.estimator_.predict_proba(held_out).argmax(axis=1) == y_test),
        "tuned logistic regression on the same embeddings": peer.score(held_out, y_test),
        "HOG": ImageClassifier().fit(X, y).score(X_test, y_test),
    }
    return [[name, f"{score:.3f}"] for name, score in scores.items()]


def sentence_shots(folder: Path, draws: int = 5) -> list[list[str]]:
    """The mean accuracy on banking77 over some draws of a few texts of each class, and then with all the texts."""
    data = raw_text(folder, "banking77")
    texts, tests, y = np.array(data.X, object), list(data.X_test), np.asarray(data.y)
    vectors = dict(zip([*texts, *tests], text_embeddings([*texts, *tests], SENTENCE_NETWORK), strict=True))

    def scores(rows: np.ndarray) -> list[float]:
        X, X_test = (np.array([vectors[text] for text in part]) for part in (texts[rows], tests))
        peers = [LogisticRegression(C=C, max_iter=1000).fit(X, y[rows]).score(X_test, data.y_test) for C in PEER_COSTS]
        return [TextClassifier(vectors.get).fit(texts[rows], y[rows]).score(tests, data.y_test), *peers]

    def drawn(shots: int, seed: int) -> np.ndarray:
        random = np.random.default_rng(seed)
        return np.concatenate(
            [random.choice(np.flatnonzero(y == label), shots, replace=False) for label in np.unique(y)]
        )

    means = {
        str(shots): np.mean([scores(drawn(shots, 100 + at)) for at in range(draws)], axis=0) for shots in (1, 5, 10)
    }
    return [
        [name, *(f"{score:.4f}" for score in own)] for name, own in (means | {"all": scores(np.arange(len(y)))}).items()
    ]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.media", description=__doc__)
    parser.add_argument("job", choices=["text", "sentences", "hog", "network"])
    parser.add_argument("--data", type=Path, default=Path(), metavar="FOLDER", help="the folder of the corpora")
    parser.add_argument("--no-peers", action="store_true", help="leave out scikit-learn, which takes five minutes")
    options = parser.parse_args(argv)

    header = ["Accuracy", "Macro-F1", "Fit", "Predict the test set", "Predict one"]
    if options.job == "sentences":
        peers = [f"Logistic regression, C={C}" for C in PEER_COSTS]
        print(table(["Texts a class", "`TextClassifier`", *peers], sentence_shots(options.data)))
    elif options.job == "network":
        print(table(["Model", "Accuracy"], few_shots()))
    elif options.job == "hog":
        data = images()
        ImageClassifier().fit(data.X[:100], data.y[:100])  # Loads the compiled code.
        print(table(header, [figures(ImageClassifier(), data)]))
    else:
        corpora = {name: raw_text(options.data, name) for name in CORPORA}
        TextClassifier().fit(corpora["banking77"].X[:600], corpora["banking77"].y[:600])
        models = {"`TextClassifier`": TextClassifier()} | ({} if options.no_peers else PEERS)
        lines = [[corpus, name, *figures(models[name], corpora[corpus])] for corpus in CORPORA for name in models]
        print(table(["Corpus", "Model", *header], lines))


if __name__ == "__main__":
    main()
