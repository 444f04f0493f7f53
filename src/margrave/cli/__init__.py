"""The command `margrave`. Its modules import NumPy and the rest only when a command runs, so that help is quick."""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules
from threading import Timer
from typing import Any

import click

from margrave.cli import commands
from margrave.cli.wording import reworded

INTERRUPTED = 130


class _Commands(click.Group):
    def __call__(self, *args: Any, **named: Any) -> Any:
        """The entry of a process that is all ours."""
        # The libraries' imports make some 200,000 objects that never die. Sweeping them, again and again and once
        # more at exit, is a quarter of a small job's time.
        gc.set_threshold(*gc.get_threshold()[:2], 200)
        atexit.register(gc.freeze)
        sys.unraisablehook = _interrupt_again
        try:
            return super().__call__(*args, **named)
        except SystemExit as stop:
            if stop.code == INTERRUPTED:  # An interrupted compiler may keep its lock, and Python would wait for ever.
                os._exit(INTERRUPTED)
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.replace("_", "-") for module in iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _plain_warnings(), _stopping_cleanly():
                return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            path = (error.ctx or ctx).command_path
            raise _failure(f"{error.format_message()}\nSee '{path} --help'.", error.exit_code) from error
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise  # Click ends quietly on a broken pipe, as a command piped into `head` should.
        except KeyboardInterrupt as error:
            raise _failure("Interrupted.", INTERRUPTED) from error
        except Exception as error:
            if os.environ.get("MARGRAVE_TRACEBACK"):
                raise
            raise _failure(_explanation(error)) from error


def _interrupt_again(lost: Any) -> None:
    """A Ctrl-C that lands in a destructor, or in a callback from the compiler, cannot be raised from there."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        Timer(0.01, signal.raise_signal, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(lost)


def _failure(message: str, status: int = 1) -> click.ClickException:
    failure = click.ClickException(message)
    failure.exit_code = status  # type: ignore[misc]
    return failure


def _explanation(error: Exception) -> str:
    message = _one_line(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return message or "Out of memory. Use fewer rows or columns."
    if isinstance(error, ValueError | TypeError | OSError | ImportError | RuntimeError):
        return message
    return f"{type(error).__name__}: {message}\nThis is a fault in Margrave. MARGRAVE_TRACEBACK=1 shows where."


def _one_line(message: object) -> str:
    return reworded(" ".join(str(message).splitlines()))


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """`kill` acts as Ctrl-C does, so that no temporary file is left behind."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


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

    \b
    Examples:
      margrave demo
      margrave fit customers.csv --target churned -o churn.model
      margrave predict churn.model new.xlsx --keep customer_id -o scores.csv
    """
    if isinstance(sys.stdout, TextIOWrapper):  # A label that the terminal's encoding lacks must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
