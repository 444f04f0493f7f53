"""`margrave update`."""

import click

from margrave.cli import options
from margrave.cli.output import check_model_output


@click.command()
@options.model
@options.data
@options.new_model
@options.target
@options.weights
@options.as_json
def command(model_path: str, data: str, output: str, target: str | None, weights: str | None, as_json: bool) -> None:
    """Add training rows to a model.

    DATA is the old training data, followed by the new rows. The result is the model that a fit on them all gives, at
    the same settings.

    \b
    Example:
      margrave update churn.model customers.csv -o churn.model
    """
    check_model_output(output, data)
    from margrave import load, update
    from margrave.cli.refitting import finish, rows_for
    from margrave.operations.refit import training_rows

    model = load(model_path)
    before = training_rows(model, "update")
    given, sample_weight = rows_for(model, data, target, weights)
    model = update(model, given.X, given.y, sample_weight)
    count = training_rows(model, "update")
    done = "Added", f"{count - before:,} rows to the {before:,} old ones"
    finish(model, output, done, {"added_rows": count - before, "rows": count}, as_json)
