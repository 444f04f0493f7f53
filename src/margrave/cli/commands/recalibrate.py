"""`margrave recalibrate`."""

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
    """Fit a classifier's probabilities to fresh labels.

    DATA is labelled rows that the model was not trained on, with the classes in the shares that are now expected.
    The SVM's boundary stays as it is.

    \b
    Example:
      margrave recalibrate churn.model last_month.csv -o churn.model
    """
    check_file(output, data)
    model = load_model(model_path)
    from margrave.cli.refitting import weighted_rows
    from margrave.operations.recalibrate import calibrated_parts

    calibrated_parts(model)  # Refuses any other model before DATA is read.
    given, sample_weight = weighted_rows(model, data, target, weights)
    margrave.save(margrave.recalibrate(model, given.X, given.y, sample_weight), output)
    text = titled(("Refitted", f"the probabilities, on {len(given.y):,} rows"))
    show(Printout(text, {"rows": len(given.y)}) + saved(output), as_json)
