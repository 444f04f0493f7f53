"""`margrave svm-scale`."""

from dataclasses import replace
from itertools import chain

import click

from margrave.cli.output import destination
from margrave.cli.paths import check_file, check_output


@click.command("svm-scale")
@click.argument("data_file")
@click.option("-l", "lower", metavar="LOWER", default=-1.0, show_default=True, help="The features' lower limit.")
@click.option("-u", "upper", metavar="UPPER", default=1.0, show_default=True, help="Their upper limit.")
@click.option("-y", "label_limits", type=(float, float), metavar="LOWER UPPER", help="Scale the labels too.")
@click.option("-s", "save", metavar="FILE", help="Save the ranges.")
@click.option("-r", "restore", metavar="FILE", help="Use saved ranges, and their limits.")
def command(
    data_file: str,
    lower: float,
    upper: float,
    label_limits: tuple[float, float] | None,
    save: str | None,
    restore: str | None,
) -> None:
    """Scale features as LIBSVM's svm-scale does.

    The scaled rows go to standard output.

    \b
    Examples:
      margrave svm-scale -s range train > train.scale
      margrave svm-scale -r range test > test.scale
    """
    if not lower < upper or (label_limits and not label_limits[0] < label_limits[1]):
        raise click.UsageError("Each lower limit must be below its upper one. Check -l, -u and -y.")
    if save and restore:
        raise click.UsageError("-s saves new ranges and -r uses old ones. Pass only one of them.")
    check_output(None, data_file, restore)
    if save:
        check_file(save, data_file)
    from margrave.io.libsvm.data import batches_of
    from margrave.io.libsvm.lines import format_lines
    from margrave.io.libsvm.ranges import Ranges

    batches = list(batches_of(data_file))
    ranges = Ranges.learn(batches, (lower, upper), label_limits)
    if restore:
        saved = Ranges.read(restore)
        ranges = replace(saved, labels=saved.labels or ranges.labels)
        if len(unseen := ranges.unseen(batches)):
            named = ", ".join(map(str, unseen[:10])) + ", …" * (len(unseen) > 10)
            click.echo(f"WARNING: {restore} has no range for the feature index {named}. It is scaled to 0.", err=True)
    if save:
        ranges.write(save)
    entries = 0
    with destination(None) as file:
        for labels, X in chain.from_iterable(map(ranges.apply, batches)):
            file.writelines(format_lines(labels, X, 0, precision=6, spaced=True))
            entries += X.nnz
    if entries > (given := sum(len(lines.values) for lines in batches)):
        click.echo(f"WARNING: {given} entries became {entries}. To keep sparse data sparse, pass -l 0.", err=True)
