"""`margrave inspect`."""

import click

from margrave.cli import options
from margrave.cli.output import show
from margrave.cli.tasks import task_of


@click.command()
@options.model
@options.as_json
def command(model_path: str, as_json: bool) -> None:
    """Describe a saved model, and tell which training rows it holds.

    \b
    Example:
      margrave inspect churn.model
    """
    from margrave import load
    from margrave.cli.description import held

    model = load(model_path)
    show(task_of(model).describe(model) + held(model), as_json)
