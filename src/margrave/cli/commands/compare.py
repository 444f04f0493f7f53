"""`margrave compare`."""

from typing import Any

import click

import margrave
from margrave.cli import options
from margrave.cli.output import Printout, on_terminal, show
from margrave.cli.tasks.request import Request


@options.command()
@options.data
@options.training_target
@click.option("--task", type=click.Choice(["classification", "regression"]), help=options.BY_TARGET)
@options.drop
@options.kinds
@options.groups
@options.scoring
@click.option("--folds", metavar="N", type=click.IntRange(2), default=5, show_default=True, help="Folds to score on.")
@click.option(
    "--max-rows", metavar="N", type=click.IntRange(20), default=5000, show_default=True, help="Sample a larger table."
)
@options.seed
@options.as_json
@options.table_format
def command(
    data: str, target: str | None, task: str | None, folds: int, max_rows: int, as_json: bool, **given: Any
) -> None:
    """Cross-validate the SVM beside five other usual models.

    They are a linear model, a random forest, gradient boosting, k-NN and a small neural network. Each is tuned
    inside each fold.

    \b
    Example:
      margrave compare customers.csv --target churned
    """
    from margrave.cli.tasks.supervised import groups_in, prepare_data

    request = Request.of(data, target, task, given)
    rows, y, task, settings = prepare_data(request)
    settings |= {name: value for name, value in request.options.items() if name in ("scoring", "random_state")}
    settings |= {"groups": groups_in(request, rows), "verbose": on_terminal()}
    result = margrave.compare(rows.X, y, task=task, cv=folds, max_rows=max_rows, **settings)
    entries = [vars(entry) | {"score": entry.score, "spread": entry.spread} for entry in result.entries]
    show(Printout(str(result), vars(result) | {"entries": entries, "task": task, "verdict": result.verdict}), as_json)
