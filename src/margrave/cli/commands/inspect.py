"""`margrave inspect`."""

import click

from margrave.cli import options
from margrave.cli.output import show
from margrave.cli.tasks import task_of


@click.command()
@click.argument("paths", metavar="MODEL...", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False))
@options.as_json
def command(paths: tuple[str, ...], as_json: bool) -> None:
    """Describe a saved model, and tell which training rows it holds.

    Given several refits, the oldest first, set them side by side and flag a rising share of support vectors.

    \b
    Examples:
      margrave inspect churn.model
      margrave inspect january.model february.model march.model
    """
    import margrave
    from margrave.cli.description import held

    model, *later = map(margrave.load, paths)
    if later:
        show(margrave.compare_refits(model, *later, names=paths), as_json)
    else:
        show(task_of(model).describe(model) + held(model), as_json)
