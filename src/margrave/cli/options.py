"""The arguments and options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

model = click.argument("model_path", metavar="MODEL", type=click.Path(exists=True, dir_okay=False))
data = click.argument("data", type=click.Path(exists=True, allow_dash=True))
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
target = click.option("--target", metavar="COLUMN", help="The column of true answers, if not the one used in training.")
training_target = click.option("--target", metavar="COLUMN", help="The column to predict. LIBSVM text needs none.")
drop = click.option("--drop", metavar="COLUMN", multiple=True, help="Columns to leave out. Repeat it, or use commas.")
groups = click.option("--groups", metavar="COLUMN", help="Keep rows that share this column's value in one fold.")
scoring = click.option("--scoring", metavar="NAME", help="A score of scikit-learn's to maximise, such as roc_auc.")
positive = click.FloatRange(0, min_open=True)
share = click.FloatRange(0, 1, min_open=True, max_open=True)


def output(help: str, required: bool = False) -> Callable[[Any], Any]:
    return click.option("-o", "--output", metavar="FILE", type=click.Path(), required=required, help=help)


new_model = output("Where to save the new model. It may be MODEL itself.", required=True)
weights = click.option("--weights", metavar="COLUMN", help="The column of sample weights, if there are any.")


def _kinds(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [one.rpartition("=")[::2] for one in given]
    if not all(name and kind in ("number", "date", "category", "text") for name, kind in pairs):
        raise click.BadParameter("write COLUMN=KIND, where KIND is number, date, category or text.")
    return dict(pairs)


kinds = click.option(
    "--kind",
    "kinds",
    metavar="COLUMN=KIND",
    multiple=True,
    callback=_kinds,
    help="Read a column as number, date, category or text, instead of guessing.",
)
