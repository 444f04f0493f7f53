"""The command `margrave`. Its modules import NumPy and the rest only when a command runs, so that help is quick."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from margrave.cli import commands


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.replace("_", "-") for module in iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly, as a command piped into `head` should.
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands)
@click.version_option(package_name="margrave")
def main() -> None:
    """Support vector machines: fast, tuned, calibrated and certified."""
