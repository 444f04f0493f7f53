"""`margrave inspect`."""

import click

import margrave
from margrave.cli import options
from margrave.cli.output import show
from margrave.cli.paths import load_model
from margrave.cli.tasks import task_of


@click.command()
@click.argument("paths", metavar="MODEL...", nargs=-1, required=True, type=options.MODEL)
@options.as_json
def command(paths: tuple[str, ...], as_json: bool) -> None:
    """Describe a saved model, and the training rows that it holds.

    Given several refits, the oldest first, set them side by side and flag a rising share of support vectors.

    \b
    Examples:
      margrave inspect churn.model
      margrave inspect january.model february.model march.model
    """
    model, *later = map(load_model, paths)
    from margrave.cli.description import describe_held_rows

    if later:
        show(margrave.compare_refits(model, *later, names=paths), as_json)
    else:
        show(task_of(model).describe(model) + describe_held_rows(model), as_json)
