"""Alerts on rows that are unlike the normal ones, by `NoveltyDetector`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Array, take
from margrave.cli import scores
from margrave.cli.data import Data, read_for, training_data
from margrave.cli.output import Printout, titled
from margrave.cli.tasks.base import Task
from margrave.cli.tasks.request import Request
from margrave.cli.tasks.supervised import column_settings, groups_in, word_columns
from margrave.runtime.messages import listed
from margrave.runtime.quiet import quietly
from margrave.workflows.novelty.detector import NoveltyDetector
from margrave.workflows.novelty.evaluation import AlertScores, anomalies_of, evaluate_novelty
from margrave.workflows.novelty.reading import take_rows
from margrave.workflows.tables.frames import Table

# An alert names the columns that have at least this share of the largest one's contribution.
MIN_SHARE = 0.25


class Novelty(Task):
    def fit(self, request: Request) -> tuple[Any, Printout]:
        """With a target, the rows that it marks as anomalies are left out of the fit, and used to check it."""
        data = training_data(request.data, request.target, word_columns(request), labelled=False)
        model = request.estimator(NoveltyDetector, "groups", **column_settings(request, data))
        table, groups = Table.of(data.X), groups_in(request, data)
        anomalous = np.zeros(table.shape[0], bool) if request.target is None else anomalies_of(data.y, table.shape[0])
        vars(model.fit(take_rows(table, np.flatnonzero(~anomalous)))).update(data.conventions)
        account = self.describe(model)
        if anomalous.any():
            with quietly():  # The fit has given those that concern the model.
                found = evaluate_novelty(model, table, anomalous, groups)
            account += Printout(
                f"\nCross-validated, with whole episodes held out:\n{found}", {"cross_validated": found}
            )
        return model, account

    def training(self, model: NoveltyDetector, data: str, target: str | None, excluded: Sequence[str] = ()) -> Data:
        rows, labels = self.read(model, data, target, excluded), getattr(model, "target_name_", None)
        if labels not in rows.frame.columns or not (out := anomalies_of(rows.frame[labels], len(rows.frame))).any():
            return rows
        return Data(take(rows.X, np.flatnonzero(~out)), None, rows.frame.filter(~out), left_out=rows.frame.filter(out))

    def predictions(
        self, model: NoveltyDetector, data: str, target: str | None, keep: Sequence[str]
    ) -> Iterator[pl.DataFrame]:
        return Task.predictions(_Streaming(model), model, data, target, keep)

    def evaluate(self, model: NoveltyDetector, data: str, target: str | None) -> Printout:
        rows = read_for(model, data, target or getattr(model, "target_name_", None))
        if rows.y is None:
            return scores.of_outliers(model.predict(rows.X))
        found: AlertScores = model.evaluate(rows.X, rows.y)
        return Printout(str(found), vars(found))

    def describe(self, model: NoveltyDetector) -> Printout:
        svm, used, dropped = model.estimator_, model.schema_.listing(), model.dropped_columns_
        held_out = f"{len(model.held_out_scores_):,} held-out rows" + ", in blocks" * model.settings_.time_series
        profile = model.baseline_ and model.baseline_.profile
        seasonal = [used["number"][at] for at in profile.positions] if profile else []
        lines = [
            ("Task", f"novelty, by NoveltyDetector{f', with a window of {model.window} rows' * bool(model.window)}"),
            ("Model", f"{type(svm).__name__}, nu={svm.nu:.3g}, gamma={svm.gamma_:.3g}"),
            ("Alerts", f"on about {model.false_alarm_rate_:.2%} of normal rows, by a threshold from {held_out}"),
            ("Support", f"{len(svm.support_):,} of the {len(model.fitted_rows_):,} fitted rows are support vectors"),
            *[("Holds", f"all {len(model.fitted_rows_):,} fitted rows, encoded")] * (model.density_ is not None),
            *[("Seasonal", f"{listed(seasonal, 12)}, judged against their hour and day")] * bool(seasonal),
            *((kind.capitalize(), listed(names, 12)) for kind, names in used.items() if names),
            *[("Dropped", ", ".join(f"{name!r} ({why})" for name, why in dropped.items()))] * bool(dropped),
            ("Solution", svm.certificate_),
        ]
        facts = {
            "model": "NoveltyDetector",
            "task": "novelty",
            "parameters": model.get_params() | {"gamma": svm.gamma_, "time_series": model.settings_.time_series},
            "false_alarm_rate": model.false_alarm_rate_,
            "threshold": model.offset_,
            "rows": model.n_samples_fit_,
            "columns": used,
            "dropped": dropped,
            "seasonal": seasonal,
            "rows_held": len(svm.support_ if model.density_ is None else model.fitted_rows_),
            "n_features": model.n_features_in_,
            "n_support": len(svm.support_),
            "certificate": svm.certificate_,
        }
        return Printout(titled(*lines), facts)


class _Streaming(Task):
    """Answers the chunks of one file in turn, as one stream."""

    def __init__(self, model: NoveltyDetector) -> None:
        self._stream = model.stream()

    def answers(self, model: NoveltyDetector, X: Any) -> dict[str, Array]:
        alerts = self._stream.update(X)
        named = (
            "; ".join(name for name, share in shares.items() if share >= MIN_SHARE * max(shares.values())) or None
            for shares in alerts.columns
        )
        columns = np.fromiter(named, object)
        return {
            "prediction": alerts.predictions,
            "score": alerts.scores,
            "p_value": alerts.p_values,
            "columns": columns,
        }


task = Novelty()
