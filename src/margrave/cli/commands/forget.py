"""`margrave forget`."""

import click

import margrave
from margrave.cli import options
from margrave.cli.output import Printout, saved, show, titled
from margrave.cli.paths import check_file, load_model


def _positions(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[int]:
    return [click.INT(one, option, ctx) for several in given for one in several.split(",")]


@options.command()
@options.model
@options.data
@click.option("--id-column", metavar="COLUMN", help="The column that identifies a row, or a person.")
@click.option("--ids", metavar="ID", multiple=True, help=f"An identifier to forget. {options.SEVERAL}")
@click.option("--ids-file", type=click.Path(exists=True, dir_okay=False), help="A file of them, one on each line.")
@click.option(
    "--rows", metavar="N", multiple=True, callback=_positions, help=f"A row to forget, from 0. {options.SEVERAL}"
)
@options.new_model
@options.target
@options.weights
@options.as_json
@options.table_format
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
    from margrave.io.text import lines_of

    wanted = [*ids, *(lines_of(ids_file) if ids_file else ())]
    if (id_column is None) == bool(wanted) or not (rows or any(one.strip(", ") for one in wanted)):
        raise click.UsageError("Say what to forget: --id-column with --ids or --ids-file, or else --rows.")
    check_file(output, data, ids_file)
    model = load_model(model_path)
    from margrave.cli.refitting import rows_with, weighted_rows
    from margrave.operations.refit import training_rows

    count = training_rows(model, "forget")
    given, sample_weight = weighted_rows(model, data, target, weights, id_column)
    if rows and given.left_out is not None:
        raise ValueError(
            f"The model left out the anomalies in {data}, so --rows could be counted with or without them. "
            "Use --id-column, or delete the anomalies from the file first."
        )
    if id_column is not None:
        rows = rows + rows_with(wanted, given, id_column, data).tolist()
    gone = sorted(set(rows))
    margrave.save(margrave.forget(model, given.X, given.y, gone, sample_weight), output)
    text = titled(("Forgot", f"{len(gone):,} of {count:,} rows"))
    show(Printout(text, {"forgotten_rows": gone, "rows": count - len(gone)}) + saved(output), as_json)
