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
from margrave.workflows.tables.frames import Table

# An alert names the columns that have at least this share of the largest one's blame.
TELLING = 0.25


class Novelty(Task):
    def fit(self, request: Request) -> tuple[Any, Printout]:
        """With a target, the rows that it marks as anomalies are left out of the fit, and used to check it."""
        data = training_data(request.data, request.target, word_columns(request), labelled=False)
        model = request.estimator(NoveltyDetector, "groups", **column_settings(request, data))
        table, groups = Table.of(data.X), groups_in(request, data)
        anomalous = np.zeros(table.shape[0], bool) if request.target is None else anomalies_of(data.y, table.shape[0])
        vars(model.fit(table.take(np.flatnonzero(~anomalous)))).update(data.conventions)
        account = self.describe(model)
        if anomalous.any():
            with quietly():  # The fit has given those that concern the model.
                found = evaluate_novelty(model, table, anomalous, groups)
            account += Printout(
                f"\nCross-validated, with whole episodes held out:\n{found}", {"cross_validated": found}
            )
        return model, account

    def training(self, model: Any, data: str, target: str | None, excluded: Sequence[str] = ()) -> Data:
        rows, labels = self.read(model, data, target, excluded), getattr(model, "target_name_", None)
        if labels not in rows.frame.columns or not (out := anomalies_of(rows.frame[labels], len(rows.frame))).any():
            return rows
        return Data(take(rows.X, np.flatnonzero(~out)), None, rows.frame.filter(~out), left_out=rows.frame.filter(out))

    def predictions(self, model: Any, data: str, target: str | None, keep: Sequence[str]) -> Iterator[pl.DataFrame]:
        return Task.predictions(_Chunks(), model, data, target, keep)

    def evaluate(self, model: Any, data: str, target: str | None) -> Printout:
        rows = read_for(model, data, target or getattr(model, "target_name_", None))
        if rows.y is None:
            return scores.of_outliers(model.predict(rows.X))
        found: AlertScores = model.evaluate(rows.X, rows.y)
        return Printout(str(found), vars(found))

    def describe(self, model: Any) -> Printout:
        svm, used, dropped = model.estimator_, model.schema_.listing(), model.dropped_columns_
        held_out = f"{len(model.held_out_scores_):,} held-out rows" + ", in blocks" * model.settings_.time_series
        lines = [
            ("Task", f"novelty, by NoveltyDetector{f', with a window of {model.window} rows' * bool(model.window)}"),
            ("Model", f"{type(svm).__name__}, nu={svm.nu:.3g}, gamma={svm.gamma_:.3g}"),
            ("Alerts", f"on about {model.false_alarm_rate_:.2%} of normal rows, by a threshold from {held_out}"),
            ("Support", f"{len(svm.support_):,} of the {len(model.fitted_rows_):,} fitted rows are support vectors"),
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
            "n_features": model.n_features_in_,
            "n_support": len(svm.support_),
            "certificate": svm.certificate_,
        }
        return Printout(titled(*lines), facts)


class _Chunks(Task):
    """Answers the chunks of one file in turn. The last rows of each fill the windows of the next."""

    earlier: Any = None

    def answers(self, model: Any, X: Any) -> dict[str, Array]:
        count = X.shape[0]
        if model.window:
            X = X if isinstance(X, pl.DataFrame) else pl.DataFrame(X.toarray(), list(map(str, range(X.shape[1]))))
            X = X if self.earlier is None else pl.concat([self.earlier, X], how="vertical_relaxed")
            self.earlier = X.tail(model.window - 1)
        own = model.score_samples(X)[-count:]
        alerts, columns = np.flatnonzero(own < model.offset_), np.full(count, None)
        for row, shares in zip(alerts, model.explain(X, rows=alerts + X.shape[0] - count), strict=True):
            columns[row] = "; ".join(name for name, share in shares.items() if share >= TELLING * max(shares.values()))
        return {
            "prediction": np.where(own < model.offset_, -1, 1),
            "score": own - model.offset_,
            "p_value": model.p_values_of(own),
            "columns": columns,
        }


task = Novelty()
