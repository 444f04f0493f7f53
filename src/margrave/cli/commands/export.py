"""`margrave export`."""

import click

from margrave.cli import options
from margrave.cli.output import check_output


@click.command()
@options.model
@click.argument("output", metavar="OUT", type=click.Path())
def command(model_path: str, output: str) -> None:
    """Write a model as ONNX, or for LIBSVM.

    OUT is ONNX if its name ends in .onnx, and otherwise a LIBSVM model file.

    \b
    Example:
      margrave export churn.model churn.onnx
    """
    from margrave import export, load

    check_output(output, model_path)
    export(load(model_path), output)
