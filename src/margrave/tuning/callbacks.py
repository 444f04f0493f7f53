"""Reporting a search's tasks to the callbacks of `set_callbacks`, in the tree that `GridSearchCV` gives them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid

from margrave.sklearn_private import callback_context, check_method_params, safe_split
from margrave.tuning.folds import Data
from margrave.tuning.trials import Trials


class Callbacks:
    """The tasks of one fit. With no callbacks, every method does nothing."""

    def __init__(self, search: BaseEstimator, data: Data) -> None:
        self.search, self.data = search, data
        weights = data.fit_params.get("sample_weight")
        self.given = {"X": data.X, "y": data.y, "metadata": None if weights is None else {"sample_weight": weights}}
        if (root := callback_context(search, subtasks=1 + bool(search.refit))) is not None:
            root.call_on_fit_task_begin(estimator=search, **self.given)
        self.root = root

    @contextmanager
    def searching(self, trials: Trials) -> Iterator[None]:
        """Candidates are solved together, so each one's task on a split begins and ends once it has been scored."""
        if self.root is None:
            yield
            return
        grid, splits, progress = self.search.param_grid, len(trials.splits), trials.progress
        total, reported = None if grid is None else len(ParameterGrid(grid)) * splits, set[int]()
        context = self.root.subcontext(task_name="search", max_subtasks=total, sequential_subtasks=False)

        def report(asked: int, done: int) -> None:
            progress(asked, done)
            scored = {number * splits + split for number, own in enumerate(trials.records) for split in list(own)}
            for task in sorted(scored - reported):
                reported.add(task)
                evaluation = context.subcontext(task_name="candidate-split-evaluation", task_id=task)
                with self._task(evaluation, self._training_side(trials.splits[task % splits][0])):
                    pass

        trials.progress = report
        with self._task(context, {}):
            yield

    @contextmanager
    def refitting(self) -> Iterator[None]:
        if self.root is None or not self.search.refit:
            yield
            return
        with self._task(self.root.subcontext(task_name="refit-with-best-params"), self.given):
            yield

    def finish(self) -> None:
        if self.root is not None:
            self.root.call_on_fit_task_end(estimator=self.search, **self.given)

    @contextmanager
    def _task(self, context: Any, given: dict[str, Any]) -> Iterator[None]:
        context.call_on_fit_task_begin(estimator=self.search, **given)
        yield
        context.call_on_fit_task_end(estimator=self.search, **given)

    def _training_side(self, rows: Any) -> dict[str, Any]:
        """As functions, which scikit-learn calls only for a callback that asks for the rows."""

        def side() -> Any:
            return safe_split(self.search.estimator, self.data.X, self.data.y, rows)

        def metadata() -> Any:
            return self.given["metadata"] and check_method_params(self.data.X, self.given["metadata"], rows)

        return {"X": lambda: side()[0], "y": lambda: side()[1], "metadata": metadata}
