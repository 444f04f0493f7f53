"""`margrave export`."""

import click

import margrave
from margrave.cli import options
from margrave.cli.output import saved, show
from margrave.cli.paths import check_file, load_model


@click.command()
@options.model
@click.argument("output", metavar="OUT")
@click.option("--format", type=click.Choice(["onnx", "libsvm", "liblinear"]), help="By default, the end of OUT.")
@options.as_json
def command(model_path: str, output: str, format: str | None, as_json: bool) -> None:
    """Write a model as ONNX, or for LIBSVM or LIBLINEAR.

    If the name OUT ends in none of the formats, it is a LIBSVM model file; or LIBLINEAR's, for a linear model that
    came from there or has one-vs-rest classes.

    \b
    Example:
      margrave export churn.model churn.onnx
    """
    check_file(output, model_path)
    margrave.export(load_model(model_path), output, format)
    show(saved(output), as_json)
