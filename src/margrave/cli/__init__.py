"""The command `margrave`. Its modules import NumPy and the rest only when a command runs, so that help is quick."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from margrave.cli import commands, process
from margrave.cli.option_names import option_for
from margrave.runtime.messages import parameters_named_by

# The commands as --help lists them.
SECTIONS = {
    "Common commands": "demo fit predict evaluate forecast",
    "Checking a model": "inspect report compare drift verify",
    "Changing or exporting a model": "update forget recalibrate compress export",
    "In place of LIBSVM's and LIBLINEAR's tools": "svm-train svm-predict svm-scale linear-train linear-predict",
    "Installing": "compile",
}
# How an import and Polars fail under a cap on memory.
_OUT_OF_MEMORY = ("failed to map segment", "PyObject pointer is null")


class _Commands(click.Group):
    def __call__(self, *args: Any, **named: Any) -> Any:
        with process.own_process():
            return super().__call__(*args, **named)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.replace("_", "-") for module in iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            found: dict[str, Any] = {name: self.get_command(ctx, name) for name in names.split()}
            with formatter.section(title):
                formatter.write_dl([(name, one.get_short_help_str(formatter.width)) for name, one in found.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _plain_warnings(), parameters_named_by(partial(option_for, ctx)):
                return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            path = (error.ctx or ctx).command_path
            raise _failure(f"{error.format_message()}\nSee '{path} --help'.", error.exit_code) from error
        except (BrokenPipeError, SystemExit, click.ClickException, click.Abort, click.exceptions.Exit):
            raise  # Click ends quietly on a broken pipe, as a command piped into `head` should.
        except BaseException as error:  # A panic in Polars is no `Exception`.
            if isinstance(error, KeyboardInterrupt) or process.interrupted.is_set():
                raise _failure("Interrupted.", process.INTERRUPTED) from error
            if os.environ.get("MARGRAVE_TRACEBACK"):
                raise
            raise _failure(_explanation(error)) from error


def _failure(message: str, status: int = 1) -> click.ClickException:
    failure = click.ClickException(message)
    failure.exit_code = status  # type: ignore[misc]
    return failure


def _explanation(error: BaseException) -> str:
    message = _one_line(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if type(error) is MemoryError and message:  # Ours, which say what to do. NumPy's is a subclass.
        return message
    if isinstance(error, MemoryError) or any(sign in message for sign in _OUT_OF_MEMORY):
        return "Out of memory. Use fewer rows or columns, or raise any cap such as ulimit -v."
    if isinstance(error, ValueError | TypeError | OSError | ImportError | RuntimeError):
        return message
    return f"{type(error).__name__}: {message}\nThis is a fault in Margrave. MARGRAVE_TRACEBACK=1 shows where."


def _one_line(message: object) -> str:
    line = " ".join(str(message).splitlines())
    return f"T{line[1:]}" if line.startswith("the ") else line


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Each distinct warning is one line on standard error."""
    seen = set()

    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        if (line := _one_line(message)) not in seen:
            seen.add(line)
            click.echo(f"Warning: {line}", err=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield


@click.group(cls=_Commands, context_settings={"max_content_width": 110})
@click.version_option(package_name="margrave")
def main() -> None:
    """Support vector machines: fast, tuned, calibrated and certified.

    Start with demo, then fit and predict. Each command has its own --help.

    \b
    Examples:
      margrave demo
      margrave fit customers.csv --target churned -o churn.model
      margrave predict churn.model new.xlsx --keep customer_id -o scores.csv
    """
