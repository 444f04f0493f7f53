"""`margrave update`."""

from os.path import isdir

import margrave
from margrave.cli import options
from margrave.cli.output import Printout, saved, show, titled
from margrave.cli.paths import check_file, load_model


@options.command()
@options.model
@options.data
@options.new_model
@options.target
@options.weights
@options.as_json
@options.table_format
def command(model_path: str, data: str, output: str, target: str | None, weights: str | None, as_json: bool) -> None:
    """Add training rows to a model.

    DATA is the old training data, followed by the new rows. The result is the model that a fit on them all gives, at
    the same settings.

    \b
    Example:
      margrave update churn.model customers.csv -o churn.model
    """
    check_file(output, data)
    model = load_model(model_path)
    from margrave.cli.refitting import weighted_rows
    from margrave.operations.refit import training_rows

    before = training_rows(model, "update")
    given, sample_weight = weighted_rows(model, data, target, weights)
    try:
        model = margrave.update(model, given.X, given.y, sample_weight)
    except ValueError as error:
        if not isdir(data) or "training data" not in str(error):
            raise
        raise ValueError(
            f"{data} does not start with the images that the model was fitted on, as a folder is read in the order of "
            "its paths. Run fit on it again, or pass a table of paths and labels that lists the old images first."
        ) from error
    margrave.save(model, output)
    count = training_rows(model, "update")
    text = titled(("Added", f"{count - before:,} rows to the {before:,} old ones"))
    show(Printout(text, {"added_rows": count - before, "rows": count}) + saved(output), as_json)
