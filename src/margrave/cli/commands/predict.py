"""`margrave predict`."""

import click

from margrave.cli import options
from margrave.cli.output import check_output
from margrave.cli.tasks import task_of


@click.command()
@options.model
@options.data
@options.output("Where to write, instead of standard output. A name that ends in .gz, .bz2 or .xz is compressed.")
@click.option("--keep", metavar="COLUMN", multiple=True, help="Columns to carry along. Repeat it, or use commas.")
@click.option("--target", metavar="COLUMN", help="A column to ignore, for a model that takes columns by position.")
@options.as_json
def command(
    model_path: str, data: str, output: str | None, keep: tuple[str, ...], target: str | None, as_json: bool
) -> None:
    """Predict each row, and write CSV.

    There is one row for each row of DATA, in order: its prediction, and the probability of each class.

    \b
    Examples:
      margrave predict churn.model new.csv --keep customer_id -o scores.csv
      zcat big.csv.gz | margrave predict churn.model - | head
    """
    check_output(output, model_path, data)
    from margrave import load

    model = load(model_path)
    task_of(model).predict(model, data, target, keep, output, as_json)
