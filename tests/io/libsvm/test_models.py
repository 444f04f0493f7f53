import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave as m
from tests.libsvm_cases import NEW, X, needs_libsvm, targets_of, theirs, write_files

Y = targets_of(X)
TEXT = """svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 3\ntotal_sv 3\nrho 0.1 -0.2 0.3\nlabel 7 2 5
probA -2 -3 -1\nprobB 0.1 0 -0.2\nnr_sv 1 1 1\nSV\n1 0.5 2:1 \n-1 0.8 1:1 \n-0.5 -0.8 1:2 2:2.25 \n"""
MODELS = [
    (m.SVC(probability=True), "two"),
    (m.SVC(probability=True, break_ties=False, kernel="poly", coef0=1), "four"),
    (m.SVC(kernel="linear", break_ties=False), "four"),
    (m.SVC(n_landmarks=20, probability=True, break_ties=False), "four"),
    (m.SVC(n_landmarks=20), "two"),
    (m.NuSVC(break_ties=False, nu=0.4), "four"),
    (m.OneClassSVM(), "two"),
    (m.SVR(), "real"),
    (m.SVR(epsilon=99), "real"),
    (m.NuSVR(kernel="sigmoid", gamma=0.01), "real"),
    (m.LinearSVC(probability=True), "two"),
    (m.StreamingSVC(), "two"),
    (m.LinearSVR(), "real"),
    (m.SVMSearchCV(m.SVC(), {"C": [1, 9]}, cv=2), "two"),
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(text):
    Path("model").write_bytes(text if isinstance(text, bytes) else text.encode())
    return m.load("model")


@pytest.mark.parametrize(("model", "target"), MODELS, ids=str)
def test_an_exported_model_loads_with_its_predictions(model, target):
    m.export(model.fit(X, Y[target]), "model")
    back = m.load("model")
    assert_allclose(back.predict(NEW), model.predict(NEW), atol=1e-12)
    if hasattr(model, "predict_proba"):
        assert_allclose(back.predict_proba(NEW), model.predict_proba(NEW), atol=5e-3 if target == "four" else 1e-12)


@needs_libsvm
@pytest.mark.parametrize(("model", "target"), MODELS, ids=str)
def test_libsvm_predicts_as_we_do_from_an_exported_model(model, target):
    write_files(target)
    m.export(model.fit(X, Y[target]), "model")
    theirs("svm-predict test model out")
    assert_allclose(np.loadtxt("out"), model.predict(NEW), atol=1e-12)


@needs_libsvm
def test_a_loaded_model_keeps_libsvms_ties_and_probabilities_through_save_and_export():
    write_files("four")
    theirs("svm-train -b 1 -c 9 train model")
    theirs("svm-predict test model classes")
    theirs("svm-predict -b 1 test model chances")
    m.save(m.load("model"), "saved")
    m.export(model := m.load("saved"), "again")
    assert model.classes_.tolist() == [-2, 3, 5, 7]
    assert_array_equal(model.predict(NEW), np.loadtxt("classes"))
    assert_allclose(model.predict_proba(NEW)[:, [3, 0, 2, 1]], np.loadtxt("chances", skiprows=1)[:, 1:], atol=1e-6)
    assert (model.predict(NEW) != model.set_params(break_ties=True).predict(NEW)).any()
    words = [Path(name).read_text().replace(":", " ").split() for name in ("again", "model")]
    assert all(one == other or float(one) == float(other) for one, other in zip(*words, strict=True))


@pytest.mark.parametrize(
    ("kind", "labels", "expected"), [("c_svc", "1 2", 2), ("c_svc", "2 1", 1), ("one_class", "", -1)]
)
def test_a_row_exactly_on_the_boundary_goes_where_libsvm_sends_it(kind, labels, expected):
    classes = f"label {labels}\nnr_sv 1 0\n" * bool(labels)
    model = loaded(f"svm_type {kind}\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 3\n{classes}SV\n1 1:1\n")
    assert model.predict([[3.0]]).tolist() == [expected]


def test_compressed_models_export_whether_fitted_or_imported():
    m.export(fitted := m.SVC(break_ties=False).fit(X, Y["four"]), "model")
    for small in (m.compress(fitted, 15), m.compress(m.load("model"), 15)):
        m.export(small, "small")
        m.save(small, "saved")
        assert_array_equal(m.load("small").predict(NEW), small.predict(NEW))
        assert_array_equal(m.load("saved").predict(NEW), small.predict(NEW))
    assert_array_equal(small.predict(np.c_[NEW, 0 * NEW]), small.predict(NEW))


@pytest.mark.parametrize(("model", "target"), [(m.SVC(break_ties=False), "four"), (m.SVC(), "two"), (m.SVR(), "real")])
def test_a_linear_kernel_on_a_large_offset_keeps_its_digits(model, target):
    m.export(model.set_params(kernel="linear").fit(X + 1e8, Y[target]), "model")
    assert_allclose(m.load("model").predict(NEW + 1e8), model.predict(NEW + 1e8), atol=1e-6)


def test_support_vectors_and_the_width_are_written_exactly():
    model = m.SVR().fit(np.c_[X / 3, np.zeros(len(X))], Y["real"])
    m.export(model, "model")
    assert_array_equal(m.load("model").support_vectors_.toarray(), model.support_vectors_)
    assert_array_equal(m.load("model").dual_coef_, model.dual_coef_)


@pytest.mark.parametrize("saved", [("\ufeff" + TEXT.replace("\n", "\r\n")).encode(), gzip.compress(TEXT.encode())])
def test_a_model_file_from_windows_or_compressed_is_the_same(saved):
    assert_array_equal(loaded(saved).predict_proba(NEW), loaded(TEXT).predict_proba(NEW))


def test_a_model_file_cut_anywhere_is_refused():
    for length in range(len(TEXT)):
        with pytest.raises(ValueError, match=r"cut short|not a Margrave model"):
            loaded(TEXT[:length])


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 42), st.sampled_from(["", "0", "-1", "1.5", "7", "nan", "1e12", "2000000000", "x", "1 1", "\n"]))
def test_a_model_file_with_any_word_changed_is_refused_or_predicts(place, word):
    words = TEXT.replace("\n", " \n ").split(" ")
    try:
        model = loaded(" ".join([*words[:place], word, *words[place + 1 :]]))
    except ValueError as error:
        complaint = str(error)
    else:
        assert_allclose(model.predict_proba(NEW[:5]).sum(axis=1), 1)
        return
    assert complaint.startswith("model")


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (m.SVC(kernel="laplacian"), Y["two"], "laplacian kernel"),
        (m.SVC(kernel="exponential"), Y["two"], "exponential kernel"),
        (m.SVC(multi_class="ovr"), Y["four"], "one-vs-rest"),
        (m.SVR(), X, "several targets"),
        (m.SVDD(), None, "SVDD"),
        (m.SVC(), Y["two"].astype(str), "labels"),
        (make_pipeline(StandardScaler(), m.SVC()), Y["two"], "Pipeline .* preprocessing"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_by_name(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        m.export(model.fit(X, y), "model")
    assert not Path("model").exists()
