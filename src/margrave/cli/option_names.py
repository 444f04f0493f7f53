"""The options that stand for the library's parameters in messages. An option has the name of its parameter."""

import shlex
from typing import Any

import click

_NO_OPTIONS = {"X": "the data", "y": "the target", "AutoSVC": "--task classification", "AutoSVR": "--task regression"}


def option_for(root: click.Context, name: str, value: Any) -> str | None:
    """The running command's option for a parameter, or else that of `fit`. A `value` of `...` is left out."""
    if (name, value) == ("n_landmarks", None):
        return "--exact"
    group: Any = root.command
    commands = (group.get_command(root, one) for one in (root.invoked_subcommand, "fit"))
    option = next((one for command in commands for one in command.params if one.name == name), None)
    if option is None:
        return _NO_OPTIONS.get(name)
    flag = option.opts[-1]
    if value is ... or getattr(option, "is_flag", False):
        return flag
    if isinstance(value, dict):
        return " ".join(f"{flag} {shlex.quote(str(key))}={item}" for key, item in value.items())
    return " ".join(f"{flag} {item}" for item in (value if isinstance(value, list | tuple) else [value]))
