"""`margrave predict`."""

import click

from margrave.cli import options
from margrave.cli.paths import check_output, load_model
from margrave.cli.tasks import task_of

# The number of reasons that --explain gives for each row, unless --top says otherwise.
REASONS = 3


@options.command()
@options.model
@options.data
@options.table_output
@click.option("--keep", metavar="COLUMN", multiple=True, help=f"A column to carry along. {options.SEVERAL}")
@options.costs
@click.option(
    "--interval", "level", metavar="[SHARE]", type=options.SHARE, is_flag=False, flag_value=0.9, default=None,
    help="Regression: add lower and upper bounds that hold this share of the targets; by default 0.9.",
)  # fmt: skip
@click.option("--explain", is_flag=True, help="Add the columns or words that moved each prediction most.")
@click.option(
    "--top", metavar="N", type=click.IntRange(1, 1000), help="The reasons to give for each row; by default 3."
)
@options.ignored_target
@options.as_json
@options.table_format
def command(
    model_path: str,
    data: str,
    output: str | None,
    keep: tuple[str, ...],
    costs: dict[str, float],
    level: float | None,
    explain: bool,
    top: int | None,
    target: str | None,
    as_json: bool,
) -> None:
    """Predict each row, and write CSV.

    There is one row for each row of DATA, in order: its prediction, and the probability of each class.

    \b
    Examples:
      margrave predict churn.model new.csv --keep customer_id -o scores.csv
      margrave predict churn.model new.csv --cost yes=20 --explain
      margrave predict price.model houses.xlsx --interval 0.8
      zcat big.csv.gz | margrave predict churn.model - | head
    """
    check_output(output, model_path, data)
    model = load_model(model_path, costs)
    task = task_of(model)
    if explain or top or level:
        from margrave.cli.tasks.annotated import Annotated

        task = Annotated.of(task, model, top or REASONS * explain, level)
    task.predict(model, data, target, keep, output, as_json)
