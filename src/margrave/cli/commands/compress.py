"""`margrave compress`."""

import os

import click

from margrave.cli import options
from margrave.cli.output import check_model_output


@click.command()
@options.model
@click.argument("data", type=click.Path(exists=True, allow_dash=True), required=False)
@click.option(
    "-n", "--vectors", "--n-vectors", "n_vectors", metavar="N", type=click.IntRange(1), required=True,
    help="The most vectors to keep.",
)  # fmt: skip
@options.new_model
@options.target
@options.as_json
def command(model_path: str, data: str | None, n_vectors: int, output: str, target: str | None, as_json: bool) -> None:
    """Make a kernel model smaller and faster.

    DATA is rows like those to be predicted, such as the training rows; it needs no target. With it the new model is
    closer to the old, and their agreement is measured on it.

    \b
    Example:
      margrave compress churn.model customers.csv --vectors 200 -o small.model
    """
    check_model_output(output, *filter(None, [data]))
    from margrave import compress, load
    from margrave.cli.data import read_for
    from margrave.cli.refitting import finish
    from margrave.cli.tasks import task_of

    model, X = load(model_path), None
    if data is not None:
        X = (
            task_of(model).read(model, data, target) if os.path.isdir(data) else read_for(model, data, target, False)
        ).X
    model = compress(model, n_vectors, X)
    finish(model, output, ("Compressed", str(model.compression_)), vars(model.compression_), as_json)
