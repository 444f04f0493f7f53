"""`SVMSearchCV` tells callbacks of the same tasks as `GridSearchCV`."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV

from margrave import SVC, SVMSearchCV

callback = pytest.importorskip("sklearn.callback")
X, Y = load_iris(return_X_y=True)


class Recorder:
    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append(("setup",))

    def teardown(self, estimator, context):
        self.events.append(("teardown",))

    def on_fit_task_begin(self, estimator, context):
        self.events.append(("begin", context.task_name, context.task_id, context.max_subtasks))

    def on_fit_task_end(self, estimator, context, *, X=None, metadata=None):
        weight = metadata["sample_weight"].sum() if metadata else None
        self.events.append(("end", context.task_name, context.task_id, np.shape(X), weight))


@pytest.mark.parametrize("refit", [True, False])
def test_the_tasks_are_those_of_a_grid_search(refit):
    ours, theirs = Recorder(), Recorder()
    for kind, recorder in (SVMSearchCV, ours), (GridSearchCV, theirs):
        search = kind(SVC(), {"C": [1, 10], "gamma": [0.1, 1]}, cv=3, refit=refit).set_callbacks(recorder)
        search.fit(X, Y, sample_weight=1.0 + np.arange(150) % 7)
    assert sorted(ours.events) == sorted(theirs.events)
    assert ours.events[:3] + ours.events[-3:] == theirs.events[:3] + theirs.events[-3:]


def test_scikit_learn_s_progress_bar_follows_a_search_with_no_grid(capsys):
    SVMSearchCV(SVC(), cv=2).set_callbacks(callback.ProgressBar()).fit(X, Y)
    assert "SVMSearchCV - fit" in capsys.readouterr().out
