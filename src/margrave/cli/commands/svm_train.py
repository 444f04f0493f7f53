"""`margrave svm-train`."""

from pathlib import Path
from typing import Any

import click

from margrave.cli.options import POSITIVE, class_weights
from margrave.cli.paths import check_file

_SWITCH = click.IntRange(0, 1)
_CHOICE = click.IntRange(0, 4)


def _flag(flag: str, name: str, metavar: str, kind: Any, default: float, help: str) -> Any:
    return click.option(flag, name, metavar=metavar, type=kind, default=default, show_default=True, help=help)


@click.command("svm-train")
@click.argument("training_file")
@click.argument("model_file", required=False)
@_flag("-s", "kind", "TYPE", _CHOICE, 0, "0 C-SVC, 1 ν-SVC, 2 one-class, 3 ε-SVR, 4 ν-SVR.")
@_flag("-t", "kernel", "KERNEL", _CHOICE, 2, "0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed.")
@_flag("-d", "degree", "DEGREE", click.IntRange(0), 3, "The polynomial's degree.")
@_flag("-g", "gamma", "GAMMA", click.FloatRange(0), 0, "The kernel's γ. 0 means 1 / the highest index.")
@_flag("-r", "coef0", "COEF0", float, 0, "The constant in the polynomial and the sigmoid.")
@_flag("-c", "C", "COST", float, 1, "The cost C of an error.")
@_flag("-n", "nu", "NU", float, 0.5, "The ν of types 1, 2 and 4.")
@_flag("-p", "epsilon", "EPSILON", float, 0.1, "The half-width of ε-SVR's tube.")
@_flag("-m", "cache_size", "MB", POSITIVE, 100, "Memory for kernel values.")
@_flag("-e", "tol", "TOLERANCE", POSITIVE, 0.001, "How near the optimum to stop.")
@_flag("-h", "shrinking", "0|1", _SWITCH, 1, "Whether to shrink.")
@_flag("-b", "probability", "0|1", _SWITCH, 0, "Whether to fit probabilities.")
@class_weights
@click.option("-v", "folds", metavar="FOLDS", type=click.IntRange(2), help="Cross-validate, and write no model.")
@click.option("-q", "quiet", is_flag=True, help="Print no log.")
def command(
    training_file: str,
    model_file: str | None,
    kind: int,
    weights: tuple[tuple[float, float], ...],
    folds: int | None,
    quiet: bool,
    **parameters: Any,
) -> None:
    """Train as LIBSVM's svm-train does.

    MODEL_FILE is in LIBSVM's format. By default it is the training file's name with .model added, in this folder.

    \b
    Examples:
      margrave svm-train -c 2 -g 2 train.scale
      margrave svm-train -s 3 -v 5 houses
    """
    model_file = model_file or f"{Path(training_file).name}.model"
    if not folds:
        check_file(model_file, training_file)
    from margrave.cli.libsvm.training import Trainer

    trainer = Trainer.of(training_file, kind, parameters, weights, (lambda text: None) if quiet else click.echo)
    if folds:
        click.echo(trainer.validation(folds))
    else:
        trainer.write(model_file)
