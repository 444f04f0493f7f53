"""`margrave recalibrate`."""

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
    """Fit a classifier's probabilities to fresh labels.

    DATA is labelled rows that the model was not trained on, with the classes in the shares that are now expected.
    The SVM's boundary stays as it is.

    \b
    Example:
      margrave recalibrate churn.model last-month.csv -o churn.model
    """
    check_model_output(output, data)
    from margrave import load, recalibrate
    from margrave.cli.refitting import finish, rows_for
    from margrave.operations.recalibrate import calibrated_parts

    model = load(model_path)
    calibrated_parts(model)  # Refuses any other model before DATA is read.
    given, sample_weight = rows_for(model, data, target, weights)
    model = recalibrate(model, given.X, given.y, sample_weight)
    finish(model, output, ("Refitted", f"the probabilities, on {len(given.y):,} rows"), {"rows": len(given.y)}, as_json)
