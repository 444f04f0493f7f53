"""`margrave drift`."""

import click

import margrave
from margrave.cli import options
from margrave.cli.output import show
from margrave.cli.paths import load_model
from margrave.cli.tasks import task_of

# Click ends with 1 on a failure and with 2 on wrong usage.
DRIFTED = 3


@options.command()
@options.model
@options.data
@click.option(
    "--reference",
    metavar="DATA",
    type=options.DATA,
    help="Rows to compare with, best held out of training. Most models from fit keep a reference of their own.",
)
@options.ignored_target
@click.option("-q", "--quiet", is_flag=True, help="Print nothing unless there is drift, as suits cron.")
@options.as_json
@options.table_format
def command(model_path: str, data: str, reference: str | None, target: str | None, quiet: bool, as_json: bool) -> None:
    """Check whether new rows still look like the training rows.

    DATA needs no labels. The exit status is 0 if they do, 3 if they have drifted, and 1 or 2 if the check failed.

    \b
    Examples:
      margrave drift churn.model today.csv
      margrave drift price.model today.csv --reference held_out.csv --quiet
    """
    model = load_model(model_path)
    from margrave.workflows.parts import Parts

    Parts.of(model, "drift", thresholds=True)  # Refuses any other model before DATA is read.
    batch, known = (path and task_of(model).unlabelled(model, path, target, gaps=True) for path in (data, reference))
    found = margrave.drift(model, batch, reference=known)
    if found.drifted or not quiet:
        show(found, as_json)
    click.get_current_context().exit(DRIFTED if found.drifted else 0)
