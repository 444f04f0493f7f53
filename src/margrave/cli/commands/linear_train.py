"""`margrave linear-train`."""

from pathlib import Path

import click

from margrave.cli.options import POSITIVE, class_weights
from margrave.cli.paths import check_file

SEARCH_FOLDS = 5


@click.command("linear-train")
@click.argument("training_file")
@click.argument("model_file", required=False)
@click.option(
    "-s", "solver", metavar="TYPE", default=1,
    help="Classification: 1, the default, or 2 squared hinge; 3 hinge; 4 Crammer-Singer; 5 L1 penalty. "
    "Regression: 11 or 12 squared loss; 13 absolute loss. 21 one-class.",
)  # fmt: skip
@click.option("-c", "C", metavar="COST", type=POSITIVE, help="The cost C of an error; by default 1.")
@click.option("-p", "epsilon", metavar="EPSILON", type=click.FloatRange(0), help="The tube's ε; by default 0.1.")
@click.option("-n", "nu", metavar="NU", default=0.5, show_default=True, help="The ν of a one-class SVM.")
@click.option("-e", "tol", metavar="TOLERANCE", type=POSITIVE, default=1e-4, help="How near the optimum to stop.")
@click.option("-B", "bias", metavar="BIAS", default=-1.0, help="If not negative, add a feature of this value.")
@click.option("-R", "free_bias", is_flag=True, help="With -B 1, leave the intercept out of the penalty.")
@class_weights
@click.option("-v", "folds", metavar="FOLDS", type=click.IntRange(2), help="Cross-validate, and write no model.")
@click.option("-C", "search", is_flag=True, help="Find the best C, and -p for a regression, from -c and -p onward.")
@click.option("-q", "quiet", is_flag=True, help="Print no log.")
def command(
    training_file: str, model_file: str | None, solver: int, C: float | None, epsilon: float | None, nu: float,
    tol: float, bias: float, free_bias: bool, weights: tuple[tuple[float, float], ...], folds: int | None,
    search: bool, quiet: bool,
) -> None:  # fmt: skip
    """Train as LIBLINEAR's train does.

    MODEL_FILE is in LIBLINEAR's format. By default it is the training file's name with .model added, in this folder.

    \b
    Examples:
      margrave linear-train -c 4 -B 1 train.scale
      margrave linear-train -s 2 -C train.scale
    """
    if free_bias and bias != 1:
        raise click.UsageError("-R needs an intercept to leave unpenalised. Pass -B 1 with it.")
    model_file = model_file or f"{Path(training_file).name}.model"
    if not (folds or search):
        check_file(model_file, training_file)
    from margrave.cli.libsvm.linear import LinearTrainer

    flags: dict[str, float | None] = {
        "C": C or 1.0,
        "epsilon": 0.1 if epsilon is None else epsilon,
        "nu": nu,
        "tol": tol,
    }
    if free_bias:
        flags["intercept_scaling"] = None
    say = (lambda text: None) if quiet else click.echo
    trainer = LinearTrainer.of(training_file, solver, bias, flags, weights, say)
    if search:
        click.echo(trainer.search(folds or SEARCH_FOLDS, C, epsilon))
    elif folds:
        click.echo(trainer.validation(folds))
    else:
        trainer.write(model_file)
