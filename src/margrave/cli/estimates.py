"""Showing what a large fit is expected to take, before it begins."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from margrave.cli.output import titled


@contextmanager
def showing_estimates() -> Iterator[list[Any]]:
    """Print on standard error each estimate that an Auto model logs, and collect them."""
    logger, estimates = logging.getLogger("margrave.estimates"), []

    def shown(record: Any) -> bool:
        estimates.append(record.estimate)
        click.echo(titled(("Estimate", record.getMessage())), err=True)
        return False

    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addFilter(shown)
    try:
        yield estimates
    finally:
        logger.removeFilter(shown)
        logger.setLevel(level)
