"""`margrave predict`."""

import click

from margrave.cli import options
from margrave.cli.paths import check_output, load_model
from margrave.cli.tasks import task_of


@options.command()
@options.model
@options.data
@options.table_output
@click.option("--keep", metavar="COLUMN", multiple=True, help=f"A column to carry along. {options.SEVERAL}")
@options.ignored_target
@options.as_json
@options.table_format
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
    model = load_model(model_path)
    task_of(model).predict(model, data, target, keep, output, as_json)
