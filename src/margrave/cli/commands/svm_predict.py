"""`margrave svm-predict`."""

import click

from margrave.cli.paths import check_output


@click.command("svm-predict")
@click.argument("test_file")
@click.argument("model_file")
@click.argument("output_file")
@click.option("-b", "probability", metavar="0|1", type=click.IntRange(0, 1), default=0, help="1 gives probabilities.")
@click.option("-q", "quiet", is_flag=True, help="Print no results.")
def command(test_file: str, model_file: str, output_file: str, probability: int, quiet: bool) -> None:
    """Predict as LIBSVM's svm-predict does.

    MODEL_FILE is from either svm-train. For a model from fit, use predict.

    \b
    Examples:
      margrave svm-predict test.scale train.scale.model predictions
      margrave svm-predict -b 1 test.scale train.scale.model probabilities
    """
    check_output(output_file, test_file, model_file)
    from margrave.cli.libsvm.prediction import LAPLACE, predictor_of, write_predictions
    from margrave.io.libsvm.data import read_batches
    from margrave.io.libsvm.models import read_model

    layout, say = read_model(model_file, base=0), (lambda text: None) if quiet else click.echo
    if probability and len(layout.prob_a) != len(layout.rho):
        remedy = "A one-class model has none, so" if layout.svm_type == "one_class" else "Train it with -b 1, or"
        raise ValueError(f"Model does not support probability estimates. {remedy} leave out -b 1 here.")
    if not probability and len(layout.prob_a):
        say("Model supports probability estimates, but disabled in prediction.")
    if probability and layout.labels is None:
        say(f"{LAPLACE}{layout.prob_a[0]:g}")
    first_line = ""
    if probability and layout.labels is not None:
        first_line = f"labels {' '.join(f'{label:.17g}' for label in layout.labels)}\n"
    batches = read_batches(test_file, layout.vectors.shape[1], zero_based=True)
    scores = write_predictions(predictor_of(layout, bool(probability)), batches, output_file, first_line)
    say(scores.prediction_lines(layout.svm_type.endswith("svr")))
