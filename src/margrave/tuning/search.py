"""`SVMSearchCV`: scikit-learn's interface to the search."""

from dataclasses import replace
from functools import partial
from math import inf
from numbers import Real
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from margrave.estimators.estimator import Estimator, PublicPath
from margrave.estimators.validation.parameters import CONSTRAINTS
from margrave.matrices.canonical import canonical
from margrave.matrices.gram.memo import remembering
from margrave.runtime.cluster import current_client, is_dask
from margrave.runtime.progress import counting_bar
from margrave.runtime.threads import thread_count
from margrave.sklearn_private import (
    BaseSearchCV,
    Interval,
    check_method_params,
    constraints_of,
    fit_context,
    insert_error_scores,
    public_scorer,
    warn_or_raise_about_fit_failures,
)
from margrave.tuning.callbacks import Callbacks
from margrave.tuning.cluster import ClusterTrials
from margrave.tuning.folds import Data
from margrave.tuning.local_search import LocalSearch
from margrave.tuning.memoised import memoised
from margrave.tuning.plan import paths_of, stages_of
from margrave.tuning.plot import plot_scores
from margrave.tuning.scoring import Scoring
from margrave.tuning.trials import Trials


class SVMSearchCV(PublicPath, BaseSearchCV):
    """Choose an SVM's parameters by cross-validation: a replacement for `GridSearchCV` that shares its work.

    A pipeline's earlier steps are fitted once in each fold. Candidates that differ only in C, ν or ε use one kernel
    matrix, and each starts from the solution of the last. Every candidate is solved to the estimator's `tol`.

    Parameters
    ----------
    estimator : estimator
        One of Margrave's, or a `Pipeline` that ends in one. Any other works too, with less to share.
    param_grid : dict, list of dicts or None, default=None
        As for `GridSearchCV`. With None, C (or else ν) and γ are searched together, starting from C=10 and
        `gamma="scale"` and going on for as long as the best candidate is on an edge.
    cv, scoring, refit, error_score, return_train_score
        As for `GridSearchCV`.
    n_jobs : int or None, default=None
        The number of threads; None is all the cores. The results do not depend on it. While a
        `dask.distributed` client is open, its workers do the search, unless this is 1.
    verbose : int, default=0
        Whether to show a progress bar.
    pre_dispatch : int or str
        Has no effect, as no process is started.
    time_limit : float or None, default=None
        Seconds after which to stop trying candidates, cheap ones going first. One is finished in any case,
        and the refit comes on top.

    Attributes
    ----------
    cv_results_, best_estimator_, best_params_, best_score_, best_index_, scorer_, n_splits_, refit_time_
        As for `GridSearchCV`. Candidates that are solved together share their fit time equally.
    dropped_params_ : list of dicts
        The candidates that are not in `cv_results_`, as they were hopeless, or time ran out.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from margrave import SVC, SVMSearchCV
    >>> search = SVMSearchCV(make_pipeline(StandardScaler(), SVC())).fit(*load_wine(return_X_y=True))
    >>> sorted(search.best_params_), bool(search.best_score_ > 0.98)
    (['svc__C', 'svc__gamma'], True)
    """

    _parameter_constraints: ClassVar = {
        **constraints_of(BaseSearchCV),
        "n_jobs": CONSTRAINTS["n_jobs"],
        "param_grid": [dict, list, None],
        "time_limit": [Interval(Real, 0, None, closed="right"), None],
    }

    def __init__(
        self,
        estimator: BaseEstimator,
        param_grid: Any = None,
        *,
        cv: Any = 5,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        time_limit: float | None = None,
    ) -> None:
        super().__init__(
            estimator,
            cv=cv,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_grid, self.time_limit = param_grid, time_limit

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, then refit the best candidate on all the rows.

        `params` go to the estimator, the splitter (`groups`) and the scorer as they do in `GridSearchCV`.
        """
        end = inf if self.time_limit is None else perf_counter() + self.time_limit
        scorer, _ = self._get_scorers()
        # Every fold needs all the rows. Only the refit can leave a Dask array on the workers.
        given, stays_remote = X, is_dask(X) and isinstance(self.estimator, Estimator)
        X, y = indexable(*(one.compute() if is_dask(one) else canonical(one) for one in (X, y)))
        routed = self._get_routed_params_for_fit(check_method_params(X, params))
        data = Data(X, y, routed.estimator.fit, routed.scorer.score)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        if not (splits := list(splitter.split(X, y, **routed.splitter.split))):
            raise ValueError("No fits were performed, as cv gave no splits. An iterator can be used only once.")
        scoring = Scoring(scorer, self.error_score, bool(data.score_params))
        keeps = self.param_grid is None or self.time_limit is not None
        callbacks = Callbacks(self, data)
        with counting_bar(type(self).__name__, bool(self.verbose)) as progress:
            threads = thread_count(self.n_jobs)
            kind = Trials if self.n_jobs == 1 or current_client() is None else ClusterTrials
            estimator, searched, memo = (
                memoised(self.estimator, self.param_grid, data, scoring)
                if kind is Trials
                else (self.estimator, data, None)
            )
            trials = kind(estimator, searched, splits, scoring, self.return_train_score, threads, keeps, progress, end)
            with callbacks.searching(trials):
                kept = self._explore(trials) if self.param_grid is None else self._sweep(trials)
        # Nothing is set until all is done, so that an error or Ctrl-C leaves the search as it was.
        with callbacks.refitting(), remembering(memo):
            fitted = self._report(trials, kept, replace(data, X=given) if stays_remote else data)
        for stale in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, stale)
        self.__dict__.update(fitted)
        callbacks.finish()
        return self

    def _sweep(self, trials: Trials) -> list[int]:
        """Try the whole grid, or as much as there is time for. Returns the candidates to report."""
        numbers = [trials.add(candidate) for candidate in ParameterGrid(self.param_grid)]
        if not numbers:
            raise ValueError("No fits were performed, as param_grid is empty. Pass None to search C and gamma.")
        paths = paths_of(dict(enumerate(trials.candidates)), trials.prefix)
        stages, trials.expected_candidates = [numbers], len(numbers) // len({path.key[0] for path in paths})
        if self.time_limit is not None:
            first, *later = stages_of(paths)
            stages = [first[:1], first[1:], *later]
        for stage in stages:
            trials.run(stage, range(len(trials.splits)))
        return list(filter(trials.complete, numbers))

    def _explore(self, trials: Trials) -> list[int]:
        """Search with no grid. Its own candidates that fail are dropped quietly, unless all do."""
        LocalSearch(trials, partial(_score_to_maximise, self.refit)).run()
        numbers = range(len(trials.candidates))
        return list(filter(trials.succeeded, numbers)) or list(filter(trials.complete, numbers))

    def _report(self, trials: Trials, kept: list[int], data: Data) -> dict[str, Any]:
        """The fitted attributes, with the best candidate refitted on `data`."""
        scorer, count = trials.scoring.scorer, len(trials.splits)
        records = [trials.records[number][split] for number in kept for split in range(count)]
        warn_or_raise_about_fit_failures(records, self.error_score)
        insert_error_scores(records, self.error_score)
        results = self._format_results([trials.candidates[number] for number in kept], count, records)
        several = isinstance(records[0]["test_scores"], dict)
        if several:
            self._check_refit_for_multimetric(records[0]["test_scores"])
        dropped = sorted({*range(len(trials.candidates))} - {*kept})
        fitted = {
            "cv_results_": results,
            "dropped_params_": [trials.candidates[number] for number in dropped],
            "multimetric_": several,
            "n_splits_": count,
            "scorer_": public_scorer(scorer),
        }
        if self.refit or not several:
            metric = self.refit if several else "score"
            best = fitted["best_index_"] = self._select_best_index(self.refit, metric, results)
            fitted["best_params_"] = results["params"][best]
            if not callable(self.refit):
                fitted["best_score_"] = results[f"mean_test_{metric}"][best]
        return fitted | self._refitted(data, fitted["best_params_"]) if self.refit else fitted

    def _refitted(self, data: Data, parameters: dict[str, Any]) -> dict[str, Any]:
        start, best = perf_counter(), clone(self.estimator).set_params(**clone(parameters, safe=False))
        best.fit(data.X, data.y, **data.fit_params)
        names = {"feature_names_in_": best.feature_names_in_} if hasattr(best, "feature_names_in_") else {}
        return {"best_estimator_": best, "refit_time_": perf_counter() - start, **names}

    def plot(self, x: str | None = None, y: str | None = None, *, metric: str | None = None, ax: Any = None) -> Any:
        """Draw the mean validation scores as a heat map, or as a curve if only one parameter varies.

        Needs Matplotlib: `pip install "margrave[plot]"`.

        Parameters
        ----------
        x, y : str, optional
            The parameters along the axes; by default γ and C. Each square shows its best over any others.
        metric : str, optional
            One of several scores; by default the one that `refit` names, or the first.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        check_is_fitted(self, "cv_results_")
        if metric is None and self.multimetric_ and isinstance(self.refit, str):
            metric = self.refit
        return plot_scores(self.cv_results_, self.dropped_params_, x, y, metric, ax)


def _score_to_maximise(refit: Any, scores: Any) -> float:
    """Of several scores, the one that `refit` names, or else the first."""
    if not isinstance(scores, dict):
        return scores
    return scores[refit] if isinstance(refit, str) and refit in scores else next(iter(scores.values()))
