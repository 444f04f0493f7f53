"""`margrave fit`."""

from typing import Any

import click

from margrave.cli import options
from margrave.cli.estimates import showing_estimates
from margrave.cli.output import Account, check_model_output, show, titled
from margrave.cli.tasks import BY_NAME, task_for
from margrave.cli.tasks.request import Request


@click.command()
@options.data
@options.training_target
@options.output("Where to save the model.", required=True)
@click.option("--task", type=click.Choice(list(BY_NAME)), help="By default, regression if the target has many numbers.")
@click.option("--text", metavar="COLUMN", help="Classify this column of text, and use no other.")
@click.option("--dates", metavar="COLUMN", help="With --text, score models only on texts later than their own.")
@click.option("--features", metavar="NAME", help="For images: hog, the default, or a pretrained network.")
@click.option("--kernel", type=click.Choice(["auto", "linear", "rbf", "laplacian", "poly"]), help="Try only this one.")
@click.option(
    "-C", "C", metavar="NUMBER", type=options.positive, help="The cost of an error, instead of searching for it."
)
@click.option("--gamma", metavar="NUMBER", type=options.positive, help="The kernel's coefficient, likewise.")
@click.option("--time-limit", metavar="SECONDS", type=options.positive, help="Search and fit within this time.")
@click.option("--tol", metavar="PERCENT", type=options.positive, help="To tag or parse: the duality gap to stop at.")
@options.drop
@options.kinds
@options.groups
@options.scoring
@click.option("--balanced", "class_weight", flag_value="balanced", default=None, help="Weigh all classes equally.")
@click.option(
    "--false-alarm-rate", metavar="SHARE", type=options.share, help="Novelty: of normal rows; by default 0.01."
)
@click.option("--nu", metavar="SHARE", type=options.share, help="Novelty: the rows that may be anomalies already.")
@click.option("--window", metavar="ROWS", type=click.IntRange(2), help="Novelty: add rolling features for sensors.")
@click.option("--landmarks", "n_landmarks", metavar="N", type=click.IntRange(1), help="Approximate the final fit.")
@click.option("--exact", is_flag=True, help="Never use landmarks, however long the final fit takes.")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), help="With cuda, kernel models are fitted on the GPU.")
@click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster, from Parquet files.")
@click.option("--seed", "random_state", metavar="N", type=click.IntRange(0, 2**32 - 1), help="Seeds the folds.")
@options.as_json
def command(
    data: str, target: str | None, output: str, task: str | None, exact: bool, as_json: bool, **given: Any
) -> None:
    """Fit a tuned, calibrated model, and save it.

    DATA is CSV, TSV, Parquet, xlsx or LIBSVM text, compressed or not, or - for standard input. Or it is a
    folder of images, with a subfolder for each class. To tag or parse, it is CoNLL columns or CoNLL-U.

    \b
    Examples:
      margrave fit customers.csv --target churned -o churn.model
      margrave fit houses.xlsx --target price --drop agent --time-limit 60 -o price.model
      margrave fit tickets.csv --text message --target team -o team.model
      margrave fit photos --features facebook/dinov2-small -o photos.model
      margrave fit healthy_pump.csv --task novelty --window 10 -o pump.model
      margrave fit a9a.xz --kernel rbf -C 1 --gamma 0.05 -o a9a.model
      margrave fit train.conllu --task parse -o parser.model
    """
    check_model_output(output, data)
    from margrave import save

    given = {name: one for name, one in given.items() if one not in (None, (), {})}
    if exact and given.setdefault("n_landmarks") is not None:
        raise click.UsageError("--exact and --landmarks contradict each other. Keep one.")
    request = Request(data, target, task, given)
    with showing_estimates() as estimates:
        model, account = task_for(request).fit(request)
    account += Account("", {"estimate": estimates[-1]} if estimates else {})
    if getattr(model, "verbose", False):  # The bars were for this terminal, not for whoever loads the model.
        model.verbose = False
    save(model, output)
    show(account + Account("\n" + titled(("Saved", output)), {"path": output}), as_json)
