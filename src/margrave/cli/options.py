"""The arguments and options that several commands share."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Any

import click

from margrave.cli.help import GroupedCommand, heading

MODEL = click.Path(exists=True, dir_okay=False)
DATA = click.Path(exists=True, allow_dash=True)
POSITIVE = click.FloatRange(0, min_open=True)
SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
# The key under which the context keeps the options of `table_format`.
READ_OPTIONS = "margrave.read_options"
SEVERAL = "Repeat it, or use commas."
BY_TARGET = "By default, regression if the target has many different numbers, and else classification."


def _kinds(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [one.rpartition("=")[::2] for one in given]
    if not all(name and kind in ("number", "date", "category", "text") for name, kind in pairs):
        raise click.BadParameter("write COLUMN=KIND, where KIND is number, date, category or text.")
    return dict(pairs)


def _costs(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    pairs = [one.rpartition("=")[::2] for one in given]
    if not all(label for label, _ in pairs):
        raise click.BadParameter("write CLASS=COST, as in late=20.")
    return {label: POSITIVE(cost, option, ctx) for label, cost in pairs}


def _scoring(ctx: click.Context, option: click.Parameter, given: str | None) -> str | None:
    if given is not None:
        from sklearn.metrics import get_scorer_names

        if given not in (names := get_scorer_names()):
            alike = [name for name in names if given.lower() in name] or get_close_matches(given, names)
            raise click.BadParameter(f"scikit-learn has no score {given!r}. Try {', '.join(alike or ['accuracy'])}.")
    return given


def _separator(ctx: click.Context, option: click.Parameter, given: str | None) -> str | None:
    character = given and {"tab": "\t", "\\t": "\t", "space": " "}.get(given.lower(), given)
    if character is not None and (len(character) != 1 or not character.isascii() or character in '"\r\n'):
        raise click.BadParameter("give one character, or the word tab or space.")
    return character


def _read_option(*flags: str, check: Callable[..., Any] | None = None, **settings: Any) -> Callable[[Any], Any]:
    """An option that goes to the reader of tables through the context, and not through every function on the way."""

    def keep(ctx: click.Context, option: click.Parameter, given: Any) -> None:
        ctx.meta.setdefault(READ_OPTIONS, {})[option.name] = check(ctx, option, given) if check else given

    return click.option(*flags, default=None, expose_value=False, callback=keep, **settings)


def table_format(function: Any) -> Any:
    """The options of every command that reads a table. They come last."""
    for decorate in (
        _read_option("--sheet", metavar="NAME", help="The sheet of a workbook, if not the first that fits."),
        _read_option("--separator", metavar="CHARACTER", check=_separator, help="One character, or tab or space."),
        _read_option("--header/--no-header", help="Whether the first row names the columns. If not, they are x0, x1…"),
        heading("Reading a table (by default, found from its content)"),
    ):
        function = decorate(function)
    return function


command = partial(click.command, cls=GroupedCommand)
model = click.argument("model_path", metavar="MODEL", type=MODEL)
data = click.argument("data", type=DATA)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")

# In every command, --target is the column of answers. They differ in why they need to know it.
training_target = click.option("--target", metavar="COLUMN", help="The column to predict. LIBSVM text needs none.")
target = click.option("--target", metavar="COLUMN", help="The column of answers, if not the one used in training.")
ignored_target = click.option(
    "--target", metavar="COLUMN", help="A column of answers to pass over, if the model takes columns by position."
)

drop = click.option("--drop", metavar="COLUMN", multiple=True, help=f"A column to leave out. {SEVERAL}")
kinds = click.option(
    "--kind", "kinds", metavar="COLUMN=KIND", multiple=True, callback=_kinds,
    help="Read a column as number, date, category or text, instead of guessing.",
)  # fmt: skip
costs = click.option(
    "--cost", "costs", metavar="CLASS=COST", multiple=True, callback=_costs,
    help="What it costs to miss a class, if not 1. It changes predictions, and not probabilities. Repeat it for more.",
)  # fmt: skip
groups = click.option("--groups", metavar="COLUMN", help="Keep rows that share this column's value in one fold.")
scoring = click.option(
    "--scoring", metavar="NAME", callback=_scoring, help="A score of scikit-learn's to maximise, such as roc_auc."
)
seed = click.option("--seed", "random_state", metavar="N", type=click.IntRange(0, 2**32 - 1), help="Seeds the folds.")
weights = click.option("--weights", metavar="COLUMN", help="The column of sample weights, if there are any.")
class_weights = click.option(
    "-w", "weights", metavar="LABEL WEIGHT", type=(float, float), multiple=True,
    help="As in -w1 5 or -w-1 2: a factor on C for a class.",
)  # fmt: skip

table_output = click.option(
    "-o", "--output", metavar="FILE", help="Write to a .csv, .tsv or .json file; add .gz, .bz2 or .xz to compress."
)
new_model = click.option(
    "-o", "--output", metavar="FILE", required=True, help="Where to save the new model. It may be MODEL itself."
)
