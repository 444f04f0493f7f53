"""`margrave forecast`."""

from typing import Any

import click

from margrave.cli import options
from margrave.cli.output import check_model_output, check_output

_FILE = click.Path(dir_okay=False)


@click.command()
@click.argument("data", required=False, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--time", metavar="COLUMN", help="The column of dates or times. Without it, the rows are in order.")
@click.option("--target", metavar="COLUMN", help="The column to forecast.")
@click.option("--horizon", metavar="H", type=click.IntRange(1), required=True, help="How many steps to forecast.")
@click.option("--season", metavar="STEPS", type=float, multiple=True, help="A season, if not the dates'; 1 for none.")
@click.option("--driver", "drivers", metavar="COLUMN", multiple=True, help="A column that is known in advance.")
@click.option("--level", metavar="CHANCE", type=options.share, default=0.9, help="Of the intervals; by default 0.9.")
@click.option("--backtest", "origins", metavar="N", type=click.IntRange(1), help="Instead, score N earlier forecasts.")
@options.output("Where to write the forecasts, instead of standard output.")
@click.option("--plot", metavar="FILE", type=_FILE, help="Draw a picture, as .png, .svg or .pdf.")
@click.option("--save", metavar="MODEL", type=_FILE, help="Save the fitted model.")
@click.option("--model", metavar="MODEL", type=click.Path(exists=True, dir_okay=False), help="Use a saved model.")
@options.as_json
def command(**given: Any) -> None:
    """Forecast a series, and write CSV.

    Each step ahead has its time, its forecast, and the bounds of an interval. With --driver, DATA ends in H rows that
    have the drivers and no target. With --model, DATA is those H rows alone, or is left out if there are no drivers.

    \b
    Examples:
      margrave forecast sales.csv --time month --target units --horizon 12 --plot sales.png
      margrave forecast sales.csv --time month --target units --horizon 12 --backtest 5
      margrave forecast load.csv --time hour --target mw --driver temperature --horizon 48 -o next.csv
    """
    flags = {one.name: one.opts[-1] for one in click.get_current_context().command.params}
    for mode, others in ("model", ("time", "target", "season", "drivers", "origins", "save")), ("origins", ("save",)):
        if given[mode] and (unused := [flags[name] for name in others if given[name]]):
            raise click.UsageError(f"{flags[mode]} has no use for {', '.join(unused)}.")
    if not given["model"] and not (given["data"] and given["target"]):
        raise click.UsageError("Give DATA and --target, or --model.")
    inputs = [path for name in ("data", "model") if (path := given[name])]
    outputs = [path for name in ("output", "plot", "save") if (path := given[name])]
    if len(set(outputs)) < len(outputs):
        raise click.UsageError("--output, --plot and --save need different files.")
    for path in outputs:
        (check_model_output if path == given["save"] else check_output)(path, *inputs)
    from margrave.cli.forecasting import Job

    Job(**given).run()
