"""`margrave forget`."""

import click

from margrave.cli import options
from margrave.cli.output import check_model_output


def _positions(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[int]:
    return [click.INT(one, option, ctx) for several in given for one in several.split(",")]


@click.command()
@options.model
@options.data
@click.option("--id-column", metavar="COLUMN", help="The column that identifies a row, or a person.")
@click.option("--ids", metavar="ID", multiple=True, help="The identifiers to forget. Repeat it, or use commas.")
@click.option(
    "--ids-file", type=click.Path(exists=True, dir_okay=False), help="A file with an identifier on each line."
)
@click.option("--rows", metavar="N", multiple=True, callback=_positions, help="Rows by position, counted from 0.")
@options.new_model
@options.target
@options.weights
@options.as_json
def command(
    model_path: str, data: str, id_column: str | None, ids: tuple[str, ...], ids_file: str | None, rows: list[int],
    output: str, target: str | None, weights: str | None, as_json: bool,
) -> None:  # fmt: skip
    """Remove training rows from a model, as for a deletion request.

    DATA is all of the training data, still with those rows. The result is the model that a fit without them gives,
    at the same settings. Then delete the rows from DATA too: what is left is the new model's training data.

    \b
    Examples:
      margrave forget churn.model customers.csv --id-column id --ids C041,C077 -o churn.model
      margrave forget a9a.model a9a.xz --rows 0,17 -o smaller.model
    """
    from margrave.io.text import lines

    wanted = [*ids, *(lines(ids_file, ids_file) if ids_file else ())]
    if (id_column is None) == bool(wanted) or not (rows or any(one.strip(", ") for one in wanted)):
        raise click.UsageError("Say what to forget: --id-column with --ids or --ids-file, or else --rows.")
    check_model_output(output, data)
    from margrave import forget, load
    from margrave.cli.columns import column
    from margrave.cli.refitting import finish, rows_for, rows_with
    from margrave.operations.refit import training_rows

    model = load(model_path)
    count = training_rows(model, "forget")
    given, sample_weight = rows_for(model, data, target, weights, id_column)
    if id_column is not None:
        rows = rows + rows_with(wanted, column(given.frame, id_column, data)).tolist()
    gone = sorted(set(rows))
    model = forget(model, given.X, given.y, gone, sample_weight)
    done = "Forgot", f"{len(gone):,} of {count:,} rows"
    finish(model, output, done, {"forgotten_rows": gone, "rows": count - len(gone)}, as_json)
