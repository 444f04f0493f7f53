"""Fits with several outputs, and the geometry of a fitted kernel model."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import margrave
from tests.cases import NEW_ROWS, TARGETS, TWO_CLASSES, WEIGHTS, X, dense_and_sparse, each, gram, values

LABEL_SETS = np.column_stack([TWO_CLASSES, X[:, 1] > 0, X[:, 2] > 0.2]).astype(int)
SEVERAL_TARGETS = np.column_stack([TARGETS, np.sin(X[:, 0])])


@dense_and_sparse
@pytest.mark.parametrize(
    ("name", "Y", "params"),
    [
        ("SVC", LABEL_SETS, {}),
        ("SVC", LABEL_SETS, {"class_weight": "balanced", "kernel": "poly"}),
        ("NuSVC", LABEL_SETS, {}),
        ("SVR", SEVERAL_TARGETS, {"kernel": "linear"}),
        ("NuSVR", SEVERAL_TARGETS, {}),
    ],
)
def test_several_columns_of_y_act_as_a_fit_for_each(name, Y, params, form):
    repeated = np.r_[0:60, 0:10]
    rows, Y, weights = form(X[repeated]), Y[repeated], WEIGHTS[repeated]
    Y[-3:, 0] = 1 - Y[-3:, 0]  # Copies of a row that agree on only some columns.
    joint, *each_alone = (getattr(margrave, name)(gamma=0.4, **params).fit(rows, y, weights) for y in (Y, *Y.T))
    for method in (values, type(joint).predict):
        expected = np.column_stack([method(model, NEW_ROWS) for model in each_alone])
        np.testing.assert_allclose(method(joint, NEW_ROWS), expected, atol=1e-6)
    np.testing.assert_allclose(joint.margin_width_, [model.margin_width_ for model in each_alone], atol=1e-7)
    assert joint.certificate_.objective == pytest.approx(sum(model.certificate_.objective for model in each_alone))


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("constant", [0, 1])
def test_a_label_that_never_varies_is_predicted_as_it_is(name, constant):
    Y = np.column_stack([TWO_CLASSES, np.full(60, constant)])
    assert (getattr(margrave, name)().fit(X, Y).predict(NEW_ROWS)[:, 1] == constant).all()


@each(("SVC-2", "SVC-ovr", "NuSVC-2", "OneClassSVM"))
def test_distances_and_margins_are_those_of_the_feature_space(case):
    def features(rows):
        return np.einsum("ij,ik->ijk", rows, rows).reshape(len(rows), -1)

    rows, new_rows = X + 2, NEW_ROWS + 2
    implicit, explicit = case.fit(rows, kernel="poly", degree=2, gamma=1.0), case.fit(features(rows), kernel="linear")
    norms = np.linalg.norm(explicit.coef_, axis=1).squeeze()
    np.testing.assert_allclose(implicit.distance(new_rows), values(explicit, features(new_rows)) / norms, atol=1e-6)
    np.testing.assert_allclose(implicit.margin_width_, (2 if case.y is not None else explicit.offset_) / norms, 1e-6)


def test_a_sphere_s_distance_is_its_radius_less_the_distance_to_its_centre():
    model = margrave.SVDD(gamma=0.3, nu=0.2).fit(X)
    vectors, shares = model.support_vectors_, model.dual_coef_[0] / model.dual_coef_.sum()
    inner, cross = (gram("rbf", rows, vectors, gamma=0.3) @ shares for rows in (vectors, NEW_ROWS))
    np.testing.assert_allclose(model.distance(NEW_ROWS), model.radius_ - np.sqrt(1 - 2 * cross + shares @ inner))
    assert model.margin_width_ == 2 * model.radius_


@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR", "OneClassSVM"])
def test_warnings_point_at_the_line_that_called_fit(name):
    rows = np.random.default_rng(0).normal(size=(40, 3)) * [1, 1, 1e3]
    with pytest.warns((ConvergenceWarning, margrave.ScalingWarning)) as caught:
        getattr(margrave, name)(max_iter=1).fit(rows, np.arange(40) % 2)
    assert [one.filename for one in caught] == [__file__] * 2
