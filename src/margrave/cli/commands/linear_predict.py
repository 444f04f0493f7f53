"""`margrave linear-predict`."""

import click

from margrave.cli.paths import check_output


@click.command("linear-predict")
@click.argument("test_file")
@click.argument("model_file")
@click.argument("output_file")
@click.option("-b", "probability", metavar="0", type=click.IntRange(0, 1), default=0, help="1 is for logistic models.")
@click.option("-q", "quiet", is_flag=True, help="Print no results.")
def command(test_file: str, model_file: str, output_file: str, probability: int, quiet: bool) -> None:
    """Predict as LIBLINEAR's predict does.

    MODEL_FILE is from linear-train or from LIBLINEAR. For a model from fit, use predict.

    \b
    Example:
      margrave linear-predict test.scale train.scale.model predictions
    """
    check_output(output_file, test_file, model_file)
    from margrave.cli.libsvm.prediction import write_predictions
    from margrave.io.libsvm.data import read_batches
    from margrave.io.libsvm.linear_models import read_linear_model

    layout = read_linear_model(model_file)
    if probability:
        raise ValueError("LIBLINEAR gives probabilities only for logistic regression. Leave out -b 1.")
    batches = read_batches(test_file, layout.weights.shape[1], zero_based=False)
    scores = write_predictions(lambda X: layout.predict(X)[:, None], batches, output_file)
    if not quiet:
        click.echo(scores.prediction_lines("SVR" in layout.solver).removesuffix(" (classification)"))
