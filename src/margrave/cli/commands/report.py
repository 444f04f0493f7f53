"""`margrave report`."""

import click

from margrave.cli import options
from margrave.cli.output import check_output, show
from margrave.cli.tasks import task_of


@click.command()
@options.model
@options.data
@options.target
@click.option("-o", "--output", metavar="FILE", default="report.html", show_default=True, help="The page to write.")
@options.as_json
def command(model_path: str, data: str, target: str | None, output: str, as_json: bool) -> None:
    """Write an HTML page on a model, and print what looks wrong.

    DATA is best held out of training. The page needs no network.

    \b
    Example:
      margrave report churn.model last_month.csv -o churn.html
    """
    from margrave import load, report
    from margrave.workflows.parts import Parts

    if output == "-":
        raise click.UsageError("The page goes to a file. Give -o its name.")
    check_output(output, model_path, data)
    Parts.of(model := load(model_path), "report")
    rows = task_of(model).read(model, data, target)
    show(report(model, rows.X, rows.y, output), as_json)
