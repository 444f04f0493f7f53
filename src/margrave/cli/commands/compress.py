"""`margrave compress`."""

import click

import margrave
from margrave.cli import options
from margrave.cli.output import Printout, saved, show, titled
from margrave.cli.paths import check_file, load_model
from margrave.cli.tasks import task_of


@options.command()
@options.model
@click.argument("data", type=options.DATA, required=False)
@click.option(
    "-n", "--vectors", "--n-vectors", "n_vectors", metavar="N", type=click.IntRange(1), required=True,
    help="The most vectors to keep.",
)  # fmt: skip
@options.new_model
@options.ignored_target
@options.as_json
@options.table_format
def command(model_path: str, data: str | None, n_vectors: int, output: str, target: str | None, as_json: bool) -> None:
    """Make a kernel model smaller and faster.

    DATA is rows like those to be predicted, such as the training rows; it needs no target. With it the new model is
    closer to the old, and their agreement is measured on it.

    \b
    Example:
      margrave compress churn.model customers.csv --vectors 200 -o small.model
    """
    check_file(output, data)
    model = load_model(model_path)
    model = margrave.compress(model, n_vectors, data and task_of(model).unlabelled(model, data, target))
    margrave.save(model, output)
    show(Printout(titled(("Compressed", model.compression_)), vars(model.compression_)) + saved(output), as_json)
