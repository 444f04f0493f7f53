"""The task of any model that takes rows of a table. Other tasks override the steps in which they differ."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from margrave.arrays import Array
from margrave.cli.columns import column_names
from margrave.cli.data import Data, chunks_for, read_for
from margrave.cli.output import Printout, on_terminal, write_table
from margrave.cli.tasks.request import Request
from margrave.cli.unknown import UnknownCells
from margrave.estimators.estimator import without_threshold
from margrave.models.imported import from_libsvm_file
from margrave.runtime.messages import listed
from margrave.runtime.progress import row_counter


class Task:
    def fit(self, request: Request) -> tuple[Any, Printout]:
        """A fitted model, and what to print about it."""
        raise NotImplementedError

    def read(self, model: BaseEstimator, data: str, target: str | None, excluded: Sequence[str] = ()) -> Data:
        """All of DATA with its true answers, as the model takes them. The columns `excluded` are no features."""
        return read_for(model, data, target, excluded=excluded)

    def training(self, model: BaseEstimator, data: str, target: str | None, excluded: Sequence[str] = ()) -> Data:
        """As `read`, but only the rows that `fit` learns from."""
        return self.read(model, data, target, excluded)

    def unlabelled(self, model: BaseEstimator, data: str, target: str | None, gaps: bool = False) -> Any:
        """All of DATA as the model takes it. With `gaps`, those are let through even if the model takes none."""
        return read_for(model, data, target, labelled=False, gaps=gaps).X

    def answers(self, model: BaseEstimator, X: Any) -> dict[str, Array]:
        """The columns that `predict` writes for these rows."""
        predicted = model.predict(X)
        if predicted.ndim == 2:
            return {f"prediction_{at}": column for at, column in enumerate(predicted.T)}
        if hasattr(model, "predict_proba"):
            return with_probabilities(predicted, model.classes_, model.predict_proba(X))
        if is_classifier(model) or is_regressor(model):
            return {"prediction": predicted}
        return {"prediction": predicted, "score": model.decision_function(X)}

    def predictions(
        self, model: BaseEstimator, data: str, target: str | None, keep: Sequence[str]
    ) -> Iterator[pl.DataFrame]:
        """The output rows, a chunk at a time."""
        unknown = UnknownCells(without_threshold(model))
        for chunk in chunks_for(model, data, target, excluded=keep):
            kept = chunk.frame.select(chunk.frame[name] for name in column_names(chunk.frame, keep))
            with unknown.counting(chunk.X):
                answers = frame_of(self.answers(model, chunk.X))
            if clash := [name for name in kept.columns if name in answers.columns]:
                raise ValueError(f"--keep names {listed(clash)}, which predict writes itself. Rename it in the data.")
            yield pl.DataFrame([*kept, *answers])
        unknown.warn()

    def predict(
        self,
        model: BaseEstimator,
        data: str,
        target: str | None,
        keep: Sequence[str],
        output: str | None,
        as_json: bool,
    ) -> None:
        with row_counter("predict", on_terminal() and output not in (None, "-")) as counted:
            write_table(map(counted, self.predictions(model, data, target, keep)), output, as_json)

    def evaluate(self, model: BaseEstimator, data: str, target: str | None) -> Printout:
        from margrave.cli import scores

        rows = self.read(model, data, target)
        if not is_classifier(model) and not is_regressor(model):
            return scores.of_outliers(model.predict(rows.X))
        predicted, *probabilities = self.answers(model, rows.X).values()
        if is_regressor(model) and not probabilities:
            return scores.of_quantities(rows.y, predicted, getattr(model, "quantile", None))
        if is_regressor(model) or (probabilities and model.predict(rows.X[:1]).ndim == 2):
            raise ValueError("The model has several targets, and evaluate reads one. Score it from Python.")
        return scores.of_classes(model, rows.X, rows.y, predicted, np.array(probabilities).T if probabilities else None)

    def describe(self, model: BaseEstimator) -> Printout:
        """What `inspect` prints."""
        from margrave.cli.description import describe_model

        return describe_model(model)

    def verify(self, model: BaseEstimator, data: str, target: str | None) -> Any:
        """The certificate, recomputed from the training data."""
        from margrave.operations.verify import verify

        if from_libsvm_file(model):
            raise ValueError(
                "A model file of LIBSVM or LIBLINEAR lacks C and the dual solution, so it cannot be verified."
            )
        rows = self.training(model, data, target)
        return verify(model, rows.X, rows.y)


def with_probabilities(predicted: Array, classes: Array, probabilities: Array) -> dict[str, Array]:
    names = (f"probability_{label}" for label in frame_of({"": classes}).to_series().cast(pl.String))
    return {"prediction": predicted, **dict(zip(names, probabilities.T, strict=True))}


def frame_of(columns: dict[str, Array]) -> pl.DataFrame:
    plain = {name: cells.tolist() if cells.dtype == object else cells for name, cells in columns.items()}
    return pl.DataFrame([pl.Series(name, cells, strict=False) for name, cells in plain.items()])


task = Task()
