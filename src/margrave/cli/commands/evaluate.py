"""`margrave evaluate`."""

from margrave.cli import options
from margrave.cli.output import show
from margrave.cli.paths import load_model
from margrave.cli.tasks import task_of


@options.command()
@options.model
@options.data
@options.target
@options.costs
@options.as_json
@options.table_format
def command(model_path: str, data: str, target: str | None, costs: dict[str, float], as_json: bool) -> None:
    """Score a model on rows whose answers are known.

    \b
    Examples:
      margrave evaluate churn.model last_month.csv
      margrave evaluate price.model sold.parquet --target final_price --json
    """
    model = load_model(model_path, costs)
    show(task_of(model).evaluate(model, data, target), as_json)
