"""`margrave report`."""

import click

import margrave
from margrave.cli import options
from margrave.cli.output import show
from margrave.cli.paths import check_file, load_model
from margrave.cli.tasks import task_of


@options.command()
@options.model
@options.data
@options.target
@click.option("-o", "--output", metavar="FILE", default="report.html", show_default=True, help="The page to write.")
@click.option("--include-texts", is_flag=True, help="Show the strongest words, and the texts or paths of doubted rows.")
@options.costs
@options.as_json
@options.table_format
def command(
    model_path: str,
    data: str,
    target: str | None,
    output: str,
    include_texts: bool,
    costs: dict[str, float],
    as_json: bool,
) -> None:
    """Write an HTML page on a model, and print what looks wrong.

    DATA is best held out of training. The page needs no network.

    \b
    Example:
      margrave report churn.model last_month.csv -o churn.html
    """
    check_file(output, model_path, data)
    model = load_model(model_path, costs)
    from margrave.workflows.parts import Parts

    Parts.of(model, "report", thresholds=True)  # Refuses any other model before DATA is read.
    rows = task_of(model).read(model, data, target)
    show(margrave.report(model, rows.X, rows.y, output, include_texts=include_texts), as_json)
