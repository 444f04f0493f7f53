"""`margrave svm-train`."""

from math import prod
from pathlib import Path
from typing import Any

import click

from margrave.cli.output import check_output

_SWITCH = click.IntRange(0, 1)
_POSITIVE = click.FloatRange(0, min_open=True)


@click.command("svm-train")
@click.argument("training_file")
@click.argument("model_file", required=False)
@click.option(
    "-s",
    "kind",
    type=click.IntRange(0, 4),
    default=0,
    help="0 C-SVC (default), 1 ν-SVC, 2 one-class, 3 ε-SVR, 4 ν-SVR.",
)
@click.option(
    "-t",
    "kernel",
    type=click.IntRange(0, 4),
    default=2,
    help="0 linear, 1 polynomial, 2 RBF (default), 3 sigmoid, 4 precomputed.",
)
@click.option("-d", "degree", type=click.IntRange(0), default=3, help="The polynomial's degree (default 3).")
@click.option("-g", "gamma", type=click.FloatRange(0), default=0.0, help="γ (default 1 / the highest index).")
@click.option("-r", "coef0", default=0.0, help="The constant in the polynomial and the sigmoid (default 0).")
@click.option("-c", "C", default=1.0, help="The cost C (default 1).")
@click.option("-n", "nu", default=0.5, help="ν (default 0.5).")
@click.option("-p", "epsilon", default=0.1, help="The half-width of ε-SVR's tube (default 0.1).")
@click.option("-m", "cache_size", type=_POSITIVE, default=100.0, help="Megabytes for kernel values (default 100).")
@click.option("-e", "tol", type=_POSITIVE, default=0.001, help="The tolerance (default 0.001).")
@click.option("-h", "shrinking", type=_SWITCH, default=1, help="Whether to shrink (default 1).")
@click.option("-b", "probability", type=_SWITCH, default=0, help="Whether to fit probabilities (default 0).")
@click.option(
    "-w",
    "weights",
    type=(float, float),
    multiple=True,
    metavar="LABEL WEIGHT",
    help="As in -w1 5 or -w-1 2: a factor on C for a class of C-SVC.",
)
@click.option("-v", "folds", type=click.IntRange(2), help="Cross-validate in so many folds, and write no model.")
@click.option("-q", "quiet", is_flag=True, help="Print no log.")
def command(
    training_file: str,
    model_file: str | None,
    kind: int,
    weights: Any,
    folds: int | None,
    quiet: bool,
    **parameters: Any,
) -> None:
    """Train as LIBSVM's svm-train does, and write its kind of model file.

    MODEL_FILE is by default the training file's name with .model added, in the current folder.

    \b
      margrave svm-train -c 2 -g 2 train.scale
      margrave svm-train -s 3 -v 5 houses
    """
    from margrave.cli.libsvm.training import Task
    from margrave.io.libsvm.data import read_lines
    from margrave.io.libsvm.layout import KERNELS, TYPES

    svm_type, model_file = list(TYPES)[kind], model_file or f"{Path(training_file).name}.model"
    if svm_type == "one_class" and parameters["probability"]:
        raise ValueError("A one-class SVM has no probabilities. Leave out -b 1.")
    if not folds:
        check_output(model_file, training_file)
    lines = read_lines(training_file)
    parameters |= {name: bool(parameters[name]) for name in ("shrinking", "probability")}
    parameters["kernel"] = list(KERNELS.values())[parameters["kernel"]]
    parameters["gamma"] = parameters["gamma"] or 1 / max(lines.highest, 1)
    factors = _factors(weights, lines.labels if svm_type == "c_svc" else ())
    task = Task(svm_type, parameters, factors, lines, (lambda text: None) if quiet else click.echo)
    if task.classifies:
        task.check_classes()
    if folds:
        _cross_validate(task, folds)
    else:
        _train(task, model_file)


def _factors(weights: Any, labels: Any) -> dict[float, float]:
    factors = {label: prod(factor for own, factor in weights if own == label) for label, _ in weights}
    for label in factors:
        if label not in labels:
            cause = "is not found" if len(labels) else "is ignored, as weights are for C-SVC"
            click.echo(f"WARNING: class label {label:g} specified in weight {cause}", err=True)
    return factors if len(labels) else {}


def _cross_validate(task: Any, folds: int) -> None:
    from margrave.cli.libsvm.prediction import Tally

    if folds > len(task.labels):
        click.echo("WARNING: there are more folds than rows, so each row is left out in turn.", err=True)
    tally = Tally()
    tally.add(task.cross_validate(folds), task.labels)
    if task.svm_type.endswith("svr"):
        click.echo(f"Cross Validation Mean squared error = {tally.mean_squared_error:g}")
        click.echo(f"Cross Validation Squared correlation coefficient = {tally.squared_correlation:g}")
    else:
        click.echo(f"Cross Validation Accuracy = {tally.accuracy:g}%")


def _train(task: Any, model_file: str) -> None:
    from dataclasses import replace

    import numpy as np

    from margrave.cli.libsvm.prediction import LAPLACE
    from margrave.io.libsvm.models import whole_labels, write_model

    noise = {}
    if task.parameters["probability"] and not task.classifies:
        noise["prob_a"] = np.array([scale := task.laplace_scale()])
        task.say(f"{LAPLACE} {scale:g}")
    layout = replace(task.train(np.arange(len(task.labels))), **noise)
    write_model(model_file, layout)
    if not whole_labels(layout.labels):
        click.echo(
            "WARNING: LIBSVM's own tools cannot read this model, as its labels are not 32-bit integers.", err=True
        )
