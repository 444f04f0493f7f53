"""Classification of one column of text."""

from typing import Any

import click
from sklearn.base import BaseEstimator

import margrave
from margrave.arrays import Array
from margrave.cli.columns import column
from margrave.cli.data import training_data
from margrave.cli.output import Printout, grid
from margrave.cli.tasks.request import Request
from margrave.cli.tasks.supervised import Supervised, class_labels, groups_in
from margrave.workflows.parts import Parts
from margrave.workflows.tables.frames import cells_of
from margrave.workflows.text.multilabel import indicators

# The words that are shown for each class.
TOP_WORDS = 5


class Text(Supervised):
    def fit(self, request: Request) -> tuple[Any, Printout]:
        if request.task not in (None, "classification"):
            raise click.UsageError(f"--text classifies. For {request.task}, use --kind COLUMN=text instead.")
        options, model = request.options, request.estimator(margrave.TextClassifier, "text", "dates", "groups")
        data = training_data(request.data, request.target, [options["text"]])
        if (texts := column(data.frame, options["text"], request.data)).name == data.y.name:
            raise click.UsageError("--text and --target name the same column. The target holds each text's class.")
        dates = cells_of(column(data.frame, options["dates"], request.data)) if "dates" in options else None
        model.fit(texts, class_labels(data.y), groups=groups_in(request, data), dates=dates)
        vars(model).update(data.conventions)
        return model, self.describe(model)

    def answers(self, model: BaseEstimator, X: Any) -> dict[str, Array]:
        """For several labels, a column of 0 and 1 for each, and then their probabilities."""
        if model.label_form_ is None:
            return super().answers(model, X)
        readings, labels = model.read(X), model.classes_.tolist()
        decided = indicators(model.predict(readings), model.classes_, model.label_form_)
        columns = {"prediction": decided, "probability": model.predict_proba(readings)}
        return {f"{kind}_{label}": own[:, at] for kind, own in columns.items() for at, label in enumerate(labels)}

    def evaluate(self, model: BaseEstimator, data: str, target: str | None) -> Printout:
        Parts.of(model, "evaluate").require_one_class("evaluate")
        return super().evaluate(model, data, target)

    def describe(self, model: BaseEstimator) -> Printout:
        top = model.top_features(TOP_WORDS)
        names = grid([["Class"], *([str(label)] for label in top)]).splitlines()
        text = "\n".join(map("{}  {}".format, names, ["Words that speak for it", *map(", ".join, top.values())]))
        return super().describe(model) + Printout(f"\n{text}", {"top_features": top})


task = Text()
