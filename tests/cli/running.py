"""Running the command inside the test's own process."""

import csv
import json
from io import StringIO

from click.testing import CliRunner

from margrave.cli import main


def attempt(*arguments, input=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False, prog_name="margrave")


def run(*arguments, input=None):
    """The result of a command that must succeed."""
    result = attempt(*arguments, input=input)
    assert result.exit_code == 0, result.output
    return result


def facts(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def rows(*arguments, input=None):
    return list(csv.DictReader(StringIO(run(*arguments, input=input).stdout)))


def failure(*arguments, input=None):
    """The message of a command that must fail, in at most two lines after any warnings."""
    result = attempt(*arguments, input=input)
    lines = [line for line in result.stderr.splitlines() if not line.startswith("Warning: ")]
    assert result.exit_code
    assert 1 <= len(lines) <= 2, lines
    assert lines[0].startswith("Error: ")
    assert "fault in Margrave" not in result.stderr
    return "\n".join(lines)
