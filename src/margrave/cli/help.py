"""Help that lists options in groups."""

from collections.abc import Callable
from typing import Any

import click


class GroupedCommand(click.Command):
    """Options come under their `heading`, in the order of their declaration. Those with none come first."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Options": []}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                groups.setdefault(getattr(option, "heading", "Options"), []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)


def heading(title: str) -> Callable[[Any], Any]:
    """A decorator that puts the options below it, down to the next heading, into one group."""

    def decorate(function: Any) -> Any:
        for option in function.__click_params__:
            vars(option).setdefault("heading", title)
        return function

    return decorate
