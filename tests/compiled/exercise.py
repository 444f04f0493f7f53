"""Uses the public interface widely, and writes the compiled signatures that it needed to `signatures.jsonl`.

Run `python -m tests.compiled.exercise` after changing a compiled function's name or arguments. A new route through the
solvers needs a fit here that takes it.
"""

import doctest
import re
import subprocess
import sys
import warnings
from contextlib import chdir, redirect_stdout
from importlib import import_module
from io import StringIO
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

import margrave as mg
from margrave import structures
from margrave.compiled import signatures
from tests.cli import test_examples as command_examples
from tests.cli.running import run
from tests.media_cases import digits, messages
from tests.processes import PAGES
from tests.test_examples import MODULES, blocks_of, has_examples

FORMS = list(product((np.asarray, sparse.csr_array), (np.float64, np.float32)))


def table(count, width, form=np.asarray, dtype=np.float64):
    """Rows that are not negative and a third zero, and a noisy score for each."""
    random = np.random.default_rng(0)
    X = np.maximum(random.normal(0.5, 1, (count, width)), 0)
    score = X[:, 0] - X[:, 1] * X[:, 2] + 0.3 * random.normal(size=count)
    return form(X.astype(dtype)), score


def classes(score, count):
    return np.argsort(np.argsort(score)) * count // len(score)


def use(model, X, y):
    """Fit, then predict for one row and for many, in both precisions."""
    model.fit(X, y)
    for rows, dtype in product((X[:1], X[:300]), (np.float32, np.float64)):
        for method in "predict", "decision_function", "predict_proba":
            if hasattr(model, method):
                getattr(model, method)(rows.astype(dtype))
    return model


def kernel_models(kernels):
    for (form, dtype), kernel, width in product(FORMS, kernels, (5, 40)):
        for count in 60, 300, 2200:
            X, score = table(count, width, form, dtype)
            use(mg.SVC(kernel=kernel, probability=count < 1000), X, classes(score, 2))
            use(mg.SVC(kernel=kernel), X, classes(score, 4))
            use(mg.SVR(kernel=kernel), X, score)
            if count < 1000:
                use(mg.NuSVC(kernel=kernel, nu=0.9), X, classes(score, 3))
                use(mg.NuSVR(kernel=kernel), X, score)
                use(mg.OneClassSVM(kernel=kernel), X, None)
                use(mg.SVDD(kernel=kernel), X, None)
                grid = {"C": [1, 10], "gamma": [0.1, 0.3]}
                mg.SVMSearchCV(mg.SVC(kernel=kernel), grid, cv=2).fit(X, classes(score, 3))
                mg.SVMSearchCV(mg.SVR(kernel=kernel), {"C": [1, 10]}, cv=2).fit(X, score)
        mg.SVMSearchCV(mg.SVC(kernel=kernel), {"C": [1, 2]}, cv=2, refit=False).fit(X, classes(score, 2))
        use(mg.SVC(kernel=kernel, n_landmarks=20), X, classes(score, 2))


def common_kernel_models():
    kernel_models(["rbf", "linear", "poly", "sigmoid", "exponential"])
    for form, dtype in FORMS:
        for count, width in (3000, 300), (12_000, 5):
            X, score = table(count, width, form, dtype)
            use(mg.SVC(), X, classes(score, 2))
        X, score = table(300, 5, form, dtype)
        use(mg.SVC(C=1e6), X, classes(score, 2))
        use(mg.SVC(kernel="linear", C=1e4), X, classes(score, 2))
        use(mg.SVC(probability=True), X, classes(score, 20))
        model, y = mg.SVC().fit(X, classes(score, 2)), classes(score, 2)
        mg.forget(model, X, y, rows=[3])
        mg.compress(model, 5, X)
        mg.explain(model, X[:2], X[:20])
    mg.export(mg.SVC(probability=True).fit(X, classes(score, 3)), "libsvm.model")
    mg.load("libsvm.model").predict_proba(X)
    X, score = table(1200, 100)  # Enough columns and candidates to repay a table of distances.
    mg.SVMSearchCV(mg.SVC(), {"C": [0.1, 1, 10, 100], "gamma": [0.003, 0.01, 0.03]}, cv=2).fit(X, classes(score, 2))
    for dtype, count in product((np.float64, np.float32), (60, 2200)):
        X, score = table(count, 5, dtype=dtype)
        use(mg.SVC(kernel="precomputed"), X @ X.T, classes(score, 3))
        use(mg.SVR(kernel=np.inner), X, score)
        use(mg.SVC(), (X > 1.5).astype(dtype), classes(score, 2))  # Dense rows that are held as sparse ones.


def pixels_and_documents():
    """Rows that are held as whole numbers, and rows that are reached through an inverted index."""
    for dtype, count in product((np.float64, np.float32), (300, 1000, 2500)):
        X, score = table(count, 48)
        text = sparse.random(count, 5000, 0.01, "csr", dtype, np.random.default_rng(0))
        for rows in np.rint(4 * X).astype(dtype), text:
            use(mg.SVC(), rows, classes(score, 2))
            use(mg.SVC(), rows, classes(score, 4))
            use(mg.SVR(), rows, score)
            mg.SVMSearchCV(mg.SVC(), {"C": [1, 10]}, cv=2).fit(rows, classes(score, 2))


def other_kernel_models():
    kernel_models(["laplacian", "chi2", "cosine", "tanimoto"])
    bits = np.random.default_rng(0).random((1100, 1024)) < 0.2
    use(mg.SVC(kernel="tanimoto"), bits, bits[:, 0])


def linear_tables():
    def long_indices(X):
        X = sparse.csr_array(X)
        X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
        return X

    for form, shape in product([*FORMS, (long_indices, np.float64)], [(60, 5), (60, 300), (3000, 20), (1000, 400)]):
        yield table(*shape, *form)
    for dtype in np.float64, np.float32:
        X = sparse.random(2000, 200_000, 1e-4, "csr", dtype, np.random.default_rng(0))
        yield X, X @ np.random.default_rng(0).normal(size=X.shape[1])


def linear_models():
    for X, score in linear_tables():
        for count in 2, 17:
            use(mg.LinearSVC(), X, classes(score, count))
        for settings in {"loss": "hinge"}, {"penalty": "l1", "C": 0.1}, {"multi_class": "crammer_singer", "C": 0.1}:
            use(mg.LinearSVC(**settings), X, classes(score, 3))
        use(mg.LinearSVR(), X, score)
        use(mg.LinearOneClassSVM(), X, None)
        if X.shape[0] < 100:
            use(mg.LinearSVC(penalty="l1", C=1e4), X, classes(score, 2))
    for form, dtype in FORMS:  # Shapes and costs that take the less usual routes.
        for count, width, density in (3000, 150, 0.03), (1500, 2500, 0.01):
            X = sparse.random(count, width, density, "csr", dtype, np.random.default_rng(0))
            score = X @ np.random.default_rng(0).normal(size=width) + np.random.default_rng(1).normal(0, 0.3, count)
            X = X.toarray() if form is np.asarray else X
            for settings in {"C": 100}, {"penalty": "l1", "C": 10}, {"multi_class": "crammer_singer", "C": 100}:
                mg.LinearSVC(**settings, max_iter=200).fit(X, classes(score, 3))


def streaming_models():
    for (X, score), count in product(linear_tables(), (2, 4, 6)):
        for n_jobs in 1, 3:
            use(mg.StreamingSVC(max_iter=1, n_jobs=n_jobs), X, y := classes(score, count)).partial_fit(X[:20], y[:20])
        use(mg.StreamingSVR(max_iter=1), X, score)
    for form, dtype in FORMS:
        X, score = table(300, 5, dtype=dtype)
        use(mg.StreamingSVR(max_iter=1), form(X + dtype(1000)), score)


def workflows():
    X, score = table(1500, 6)
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=np.array([*"abc"])[classes(X[:, 3], 3)])
    for count in 150, 1500:
        mg.AutoSVC().fit(frame[:count], classes(score, 2)[:count]).predict_proba(frame[:1])
        mg.AutoSVC().fit(frame[:count], classes(score, 3)[:count]).predict(frame)
        mg.AutoSVR().fit(frame[:count], score[:count]).predict(frame[:1])
    wide = frame[:300].assign(shop=[f"s{row % 60}" for row in range(300)], note=messages(300)[0])
    mg.AutoSVC().fit(wide, classes(score, 2)[:300]).predict(wide[:1])
    mg.AutoSVR().fit(wide, score[:300]).predict(wide)
    texts, _ = messages(600)
    for count in 2, 20:
        mg.TextClassifier().fit(texts, np.arange(600) % count).predict(texts[:1])
    X, score = table(300, 5, sparse.csr_array, np.float32)
    mg.AutoSVC().fit(X, classes(score, 2)).predict(X)
    mg.AutoSVR().fit(X.toarray(), score).predict(X.toarray())
    mg.ImageClassifier().fit(*digits(15))


def structured_models():
    X, score = table(60, 4)
    labels = classes(score, 2)
    mg.StructuredSVM(structures.MultiLabel()).fit(X, np.c_[labels, X[:, 3] > 0]).predict(X)
    mg.StructuredSVM(structures.Chain()).fit(np.split(X, 6), np.split(labels, 6)).predict([X])


def commands():
    run("demo")
    for page in filter(command_examples.commands_of, PAGES):
        with TemporaryDirectory() as folder, chdir(folder):
            command_examples.WRITERS.get(page.name, command_examples.write_customers)()
            for line in command_examples.commands_of(page):
                command_examples.carry_out(line)


def manual():
    for name in filter(has_examples, MODULES):
        doctest.testmod(import_module(name))
    for page in PAGES:
        namespace = {"__name__": "exercise"}  # Which leaves out the example that starts a cluster.
        for block in blocks_of(page.read_text("utf-8")):
            exec(block, namespace)


# What `pip install .` compiles; and the rest, which only a release's wheel and `margrave compile` do.
COMMON = [common_kernel_models, pixels_and_documents, linear_models, workflows, commands, manual]
RARE = [other_kernel_models, streaming_models, structured_models]


def signatures_after(steps):
    with TemporaryDirectory() as folder, chdir(folder), redirect_stdout(StringIO()):
        for step in steps:
            step()
    return {(function, kinds) for function in signatures.functions() for kinds in function.signatures}


def never_reached():
    """The compiled functions that neither the exercise nor other compiled code calls."""
    source = "".join(path.read_text("utf-8") for path in signatures.LISTING.parent.rglob("*.py"))
    unused = [function.__name__ for function in signatures.functions() if not function.signatures]
    return [name for name in unused if len(re.findall(rf"\b{name}\(", source)) < 2]


def main():
    warnings.simplefilter("ignore")
    common = signatures_after(COMMON)
    rare = signatures_after(RARE) - common
    if any(function.stats.cache_misses for function in signatures.functions()):
        # Compiling adds the signatures of callees too. A process that only loads has just those that Python calls.
        sys.exit(subprocess.call([sys.executable, "-m", __spec__.name]))
    parts = ("".join(sorted(signatures.line_for(*one) + "\n" for one in part)) for part in (common, rare))
    signatures.LISTING.write_text("\n".join(parts), "utf-8")
    if missed := never_reached():
        sys.exit(f"The listing is written, but nothing here calls {', '.join(missed)}. Add a use of each.")


if __name__ == "__main__":
    main()
