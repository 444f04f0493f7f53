import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import margrave
from margrave import ImageClassifier
from tests.media_cases import digits, folder_of

IMAGES, LABELS = digits(15)
NEW, NEW_LABELS = digits(60, start=15)


def pixels(image):
    return image.mean(axis=2)


@pytest.fixture(scope="module")
def model():
    return ImageClassifier().fit(IMAGES, LABELS)


def test_five_images_a_class_are_enough(model):
    assert model.score(NEW, NEW_LABELS) > 0.85
    assert model.best_params_["kernel"] == "rbf"
    assert_allclose(np.linalg.norm(model.encode(NEW), axis=1), 1, rtol=1e-6)


def test_a_model_of_arrays_takes_files_of_any_size(model, tmp_path):
    paths = sorted(folder_of(tmp_path, 15).glob("*/*"), key=lambda path: path.name)
    assert model.score(paths, LABELS) == 1
    assert model.predict(str(paths[2])).tolist() == [2]


def test_a_function_sees_each_image_once_and_gets_a_linear_model():
    shapes = []
    model = ImageClassifier(lambda image: shapes.append(image.shape) or pixels(image)).fit(IMAGES, LABELS)
    assert shapes == [(8, 8, 3)] * 15
    assert model.best_params_["kernel"] == "linear"
    assert model.score(NEW, NEW_LABELS) > 0.85


def test_the_summary_names_the_classes_that_are_confused():
    images, labels = digits(60)
    names = np.where(labels == 0, "zero", np.where(np.arange(60) % 2, "odd", "even"))
    summary = ImageClassifier(pixels, C=1).fit(images, names).summary()
    assert summary.by_class["zero"] == 1 > max(summary.by_class["odd"], summary.by_class["even"])
    assert {pair[:2] for pair in summary.confusions[:2]} == {("odd", "even"), ("even", "odd")}
    assert sum(pair[2] for pair in summary.confusions) == sum(
        round((1 - share) * (names == name).sum()) for name, share in summary.by_class.items()
    )
    assert "'odd' taken for 'even'" in str(summary)


def test_the_gallery_starts_with_a_wrong_label(model):
    labels = LABELS.copy()
    labels[4] = 2
    figure = model.plot_mistakes(IMAGES, labels, n=5)
    assert len(figure.axes) == 5
    assert figure.axes[0].get_title().startswith("4: 2\ntaken for 1")
    plt.close(figure)


def test_a_function_is_passed_again_at_load(tmp_path):
    margrave.save(model := ImageClassifier(pixels, C=1).fit(IMAGES, LABELS), path := tmp_path / "model")
    assert np.array_equal(margrave.load(path, features=pixels).predict_proba(NEW), model.predict_proba(NEW))
    with pytest.raises(ValueError, match=r"load\(path, features="):
        margrave.load(path)
    with pytest.raises(ValueError, match="does not give the features"):
        margrave.load(path, features=np.ravel).predict(NEW)


def test_forget_and_update_give_the_fresh_fit():
    images, labels = digits(30)
    blank = ImageClassifier(C=3, gamma=1)
    whole, part = clone(blank).fit(images, labels), clone(blank).fit(images[:24], labels[:24])
    assert_allclose(margrave.update(part, images, labels).predict_proba(NEW), whole.predict_proba(NEW), atol=0.01)
    forgotten = margrave.forget(whole, images, labels, range(24, 30))
    assert_allclose(forgotten.predict_proba(NEW), part.predict_proba(NEW), atol=0.01)


@pytest.mark.parametrize(
    ("features", "message"),
    [(np.unique, "numbers for the first image"), (lambda image: [np.nan], "NaN or infinity"), (3, "'features'")],
)
def test_bad_features_are_named(features, message):
    with pytest.raises(ValueError, match=message):
        ImageClassifier(features).fit(IMAGES, LABELS)
