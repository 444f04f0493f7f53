"""`margrave svm-predict`."""

from typing import Any

import click

from margrave.cli.output import check_output


@click.command("svm-predict")
@click.argument("test_file")
@click.argument("model_file")
@click.argument("output_file")
@click.option(
    "-b", "probability", type=click.IntRange(0, 1), default=0, help="Whether to give probabilities (default 0)."
)
@click.option("-q", "quiet", is_flag=True, help="Print no results.")
def command(test_file: str, model_file: str, output_file: str, probability: int, quiet: bool) -> None:
    """Predict as LIBSVM's svm-predict does, from its kind of model file.

    \b
      margrave svm-predict test.scale train.scale.model predictions
      margrave svm-predict -b 1 test.scale train.scale.model probabilities
    """
    from margrave.cli.libsvm.prediction import LAPLACE
    from margrave.io.libsvm.models import read_model

    check_output(output_file, test_file, model_file)
    layout, say = read_model(model_file, base=0), (lambda text: None) if quiet else click.echo
    if probability and len(layout.prob_a) != len(layout.rho):
        raise ValueError("Model does not support probability estimates. Train it with -b 1, or leave out -b 1 here.")
    if not probability and len(layout.prob_a):
        say("Model supports probability estimates, but disabled in prediction.")
    if probability and layout.labels is None:
        say(f"{LAPLACE}{layout.prob_a[0]:g}")
    tally = _write(layout, bool(probability) and layout.labels is not None, test_file, output_file)
    if layout.svm_type.endswith("svr"):
        say(f"Mean squared error = {tally.mean_squared_error:g} (regression)")
        say(f"Squared correlation coefficient = {tally.squared_correlation:g} (regression)")
    else:
        say(f"Accuracy = {tally.accuracy:g}% ({tally.correct}/{tally.rows}) (classification)")


def _write(layout: Any, probabilities: bool, test_file: str, output_file: str) -> Any:
    from margrave.cli.libsvm.prediction import Tally, outputs
    from margrave.io.compression import compressing
    from margrave.io.libsvm.data import read_batches

    predict, tally = outputs(layout, probabilities), Tally()
    with compressing(output_file) as file:
        if probabilities:
            file.write(f"labels {' '.join(f'{label:.17g}' for label in layout.labels)}\n".encode())
        for X, labels in read_batches(test_file, layout.vectors.shape[1], zero_based=True):
            found = predict(X)
            line = "%.17g" + " %g" * (found.shape[1] - 1) + "\n"
            file.write((line * len(found) % tuple(found.ravel().tolist())).encode())
            tally.add(found[:, 0], labels)
    return tally
