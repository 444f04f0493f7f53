"""`margrave demo`."""

import shlex
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import click

STEPS = (
    "fit train.csv --target cultivar -o wine.model",
    "predict wine.model new.csv --keep bottle",
    "evaluate wine.model test.csv",
    "verify wine.model train.csv",
    "inspect wine.model",
)


@click.command()
@click.pass_context
def command(ctx: click.Context) -> None:
    """Try the main steps on real data.

    It fits, predicts, evaluates, verifies and inspects in a temporary folder, which it then removes.

    \b
    Example:
      margrave demo
    """
    click.echo("Which of three cultivars is a wine from? 178 Italian wines (Forina and others; UCI), 13 measurements.")
    root = ctx.find_root()
    with TemporaryDirectory(prefix="margrave-") as folder, chdir(folder):
        _write_files()
        for step in STEPS:
            click.secho(f"\n$ margrave {step}", bold=True)
            root.command.main(shlex.split(step), root.info_name, standalone_mode=False)
    click.echo("\nNow try a table of your own: margrave fit DATA --target COLUMN -o MODEL")
    click.echo("To see how other models do on it: margrave compare DATA --target COLUMN")


def _write_files() -> None:
    import polars as pl
    from sklearn.datasets import load_wine

    from margrave.io.tables import csv_bytes

    wine = load_wine()
    table = pl.DataFrame(wine.data, wine.feature_names, orient="row").with_columns(
        bottle=pl.format("W{}", pl.int_range(pl.len())), cultivar=pl.Series([*"ABC"]).gather(wine.target)
    )
    held_out = pl.int_range(pl.len()) % 4 == 0
    test = table.filter(held_out)
    files = {"train": table.filter(~held_out), "test": test, "new": test.gather_every(10).drop("cultivar")}
    for name, rows in files.items():
        Path(f"{name}.csv").write_bytes(csv_bytes(rows, header=True))
