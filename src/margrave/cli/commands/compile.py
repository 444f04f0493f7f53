"""`margrave compile`."""

import sys

import click


@click.command()
@click.option(
    "--for",
    "names",
    multiple=True,
    default=["native"],
    metavar="SET",
    help="An instruction set, such as avx2 or avx512, or all. It may be repeated. By default, this processor's.",
)
def command(names: tuple[str, ...]) -> None:
    """Compile every routine now, so that no later run waits for the compiler.

    Use it in a Dockerfile, or after upgrading Numba. Routines that are already installed are kept.

    \b
    Examples:
      margrave compile
      margrave compile --for avx2 --for avx512
    """
    from margrave.compiled import build
    from margrave.compiled.support.targets import targets_named
    from margrave.runtime.progress import waiting_bar

    for target in targets_named(names):
        with waiting_bar(f"Compiling for {target.name}", sys.stderr.isatty()):
            folder = build.complete(target)
        click.echo(f"The routines for {target.name} are in {folder}")
