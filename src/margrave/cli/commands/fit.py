"""`margrave fit`."""

from typing import Any

import click

import margrave
from margrave.cli import options
from margrave.cli.estimates import showing_estimates
from margrave.cli.help import heading
from margrave.cli.output import Printout, saved, show
from margrave.cli.paths import check_file
from margrave.cli.tasks import BY_NAME, task_for
from margrave.cli.tasks.request import Request

KERNELS = ("auto", "linear", "rbf", "exponential", "laplacian", "poly")


@options.command()
@options.data
@options.training_target
@click.option("-o", "--output", metavar="FILE", required=True, help="Where to save the model.")
@click.option("--task", type=click.Choice(list(BY_NAME)), help=options.BY_TARGET)
@click.option("--time-limit", metavar="SECONDS", type=options.POSITIVE, help="Search and fit within this time.")
@options.as_json
@heading("Columns")
@options.drop
@options.kinds
@options.groups
@heading("Tuning")
@options.scoring
@options.costs
@click.option("--balanced", "class_weight", flag_value="balanced", default=None, help="Weigh all classes equally.")
@click.option("--kernel", type=click.Choice(KERNELS), help="Fix the kernel.")
@click.option("-C", "C", metavar="NUMBER", type=options.POSITIVE, help="Fix the cost of an error. Higher fits closer.")
@click.option("--gamma", metavar="NUMBER", type=options.POSITIVE, help="Fix the kernel's γ. Higher is more local.")
@options.seed
@heading("Text, images and sentences")
@click.option("--text", metavar="COLUMN", help="Text: classify this column, and use no other.")
@click.option("--dates", metavar="COLUMN", help="Text: score models only on texts later than their own.")
@click.option("--features", metavar="NAME", help="Text or images: a pretrained network. Images: hog by default.")
@click.option("--tol", metavar="PERCENT", type=options.POSITIVE, help="Tag or parse: the duality gap to stop at.")
@heading("With --task novelty")
@click.option(
    "--false-alarm-rate", metavar="SHARE", type=options.SHARE, help="The normal rows to flag; by default 0.01."
)
@click.option("--nu", metavar="SHARE", type=options.SHARE, help="The rows that may be anomalies already.")
@click.option("--window", metavar="ROWS", type=click.IntRange(2), help="Add rolling features for sensors.")
@heading("Large data")
@click.option("--landmarks", "n_landmarks", metavar="N", type=click.IntRange(1), help="Approximate through N rows.")
@click.option("--exact", is_flag=True, help="Never approximate, however long the fit takes.")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), help="With cuda, fit kernel models on the GPU.")
@click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster, from Parquet files.")
@options.table_format
def command(
    data: str, target: str | None, output: str, task: str | None, exact: bool, as_json: bool, **given: Any
) -> None:
    """Fit a tuned, calibrated model, and save it.

    DATA is a table (CSV or other delimited text, xlsx, Parquet or ARFF) or LIBSVM text, compressed or not, or - for
    standard input. Images are a folder with a subfolder for each class. Sentences are CoNLL columns or CoNLL-U.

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
    check_file(output, data)
    request = Request.of(data, target, task, given)
    if exact and request.options.setdefault("n_landmarks", None) is not None:
        raise click.UsageError("--exact and --landmarks contradict each other. Keep one.")
    with showing_estimates() as estimates:
        model, printout = task_for(request).fit(request)
    if getattr(model, "verbose", False):  # The bars were for this terminal, not for whoever loads the model.
        model.verbose = False
    margrave.save(model, output)
    printout = Printout(
        f"{_with_brief_solution(printout)}\n", {**printout.facts, **({"estimate": estimates[-1]} if estimates else {})}
    )
    show(printout + saved(output), as_json)


def _with_brief_solution(printout: Printout) -> str:
    """The solver's figures read as praise of the model, so they are left to `inspect` unless something is wrong."""
    certificate = printout.facts.get("certificate")
    if certificate is None or certificate.landmarks:
        return printout.text
    if not (certificate.converged and certificate.convex and certificate.exact_decoding):
        return printout.text
    return printout.text.replace(str(certificate), "the solver converged")
