"""`margrave forecast`."""

from os.path import realpath
from typing import Any

import click

from margrave.cli import options
from margrave.cli.paths import check_file, check_output


@options.command()
@click.argument("data", required=False, type=click.Path(exists=True, allow_dash=True))
@click.option("--time", metavar="COLUMN", help="The column of dates or times. Without it, the rows are in order.")
@click.option("--target", metavar="COLUMN", help="The column to forecast.")
@click.option("--id", "id_column", metavar="COLUMN", help="For many series: the column that tells them apart.")
@click.option("--horizon", metavar="H", type=click.IntRange(1), required=True, help="How many steps to forecast.")
@click.option(
    "--season", metavar="STEPS", type=float, multiple=True, help="A season's length, if not the dates'; 1 for none."
)
@click.option(
    "--driver", "drivers", metavar="COLUMN", multiple=True, help=f"A column known in advance. {options.SEVERAL}"
)
@click.option("--holidays", metavar="CODE", help="Use the public holidays of a country or region, such as US or DE-BY.")
@click.option(
    "--level", metavar="SHARE", type=options.SHARE, default=0.9, show_default=True, help="What the intervals cover."
)
@click.option("--backtest", "n_origins", metavar="N", type=click.IntRange(1), help="Instead, score N past forecasts.")
@options.table_output
@click.option("--plot", metavar="FILE", help="Draw a picture, as .png, .svg or .pdf.")
@click.option("--save", metavar="MODEL", help="Save the fitted model.")
@click.option("--model", metavar="MODEL", type=options.MODEL, help="Use a saved model.")
@options.as_json
@options.table_format
def command(**given: Any) -> None:
    """Forecast a series, or with --id many, and write CSV.

    Each step ahead has its time, its forecast, and the bounds of an interval. With --driver, DATA ends in H rows that
    have the drivers and no target. With --model, DATA is those H rows alone, or is left out if there are no drivers.

    \b
    Examples:
      margrave forecast sales.csv --time month --target units --horizon 12 --plot sales.png
      margrave forecast sales.csv --time month --target units --horizon 12 --backtest 5
      margrave forecast stores.csv --id store --time day --target units --holidays US --horizon 28
      margrave forecast load.csv --time hour --target mw --driver temperature --horizon 48 -o next.csv
    """
    flags = {one.name: one.opts[-1] for one in click.get_current_context().command.params}
    for mode, others in (
        ("model", ("time", "target", "id_column", "season", "drivers", "holidays", "n_origins", "save")),
        ("n_origins", ("save",)),
    ):
        if given[mode] and (unused := [flags[name] for name in others if given[name]]):
            raise click.UsageError(f"{flags[mode]} has no use for {', '.join(unused)}.")
    if not given["model"] and not (given["data"] and given["target"]):
        raise click.UsageError("Give DATA and --target, or --model.")
    outputs = [realpath(given[name]) for name in ("output", "plot", "save") if given[name]]
    if len(set(outputs)) < len(outputs):
        raise click.UsageError("--output, --plot and --save need different files.")
    check_output(given["output"], given["data"], given["model"])
    for path in filter(None, (given["plot"], given["save"])):
        check_file(path, given["data"], given["model"])
    from margrave.cli.forecasting import Job

    Job(**given).run()
