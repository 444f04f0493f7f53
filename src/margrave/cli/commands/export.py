"""`margrave export`."""

import click

import margrave
from margrave.cli import options
from margrave.cli.output import saved, show
from margrave.cli.paths import check_file, loaded


@click.command()
@options.model
@click.argument("output", metavar="OUT")
@options.as_json
def command(model_path: str, output: str, as_json: bool) -> None:
    """Write a model as ONNX, or for LIBSVM.

    OUT is ONNX if its name ends in .onnx, and otherwise a LIBSVM model file.

    \b
    Example:
      margrave export churn.model churn.onnx
    """
    check_file(output, model_path)
    margrave.export(loaded(model_path), output)
    show(saved(output), as_json)
