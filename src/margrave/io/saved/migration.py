"""Bringing the fields of an older file up to the current format version, one version at a time."""

from collections.abc import Callable, Mapping
from typing import Any

from margrave.io.saved.container import VERSION

# A model's decoded fields: "kind", "parameters", "fitted" and the others of docs/format.md.
Fields = dict[str, Any]
# Each step, under the version that it starts from, edits the fields in place into those of the next version.
Migrations = Mapping[int, Callable[[Fields], None]]


def migrate(fields: Fields, version: int, migrations: Migrations) -> None:
    """Apply the steps from `version` on. A version with no step left the kind's fields as they were."""
    for start in range(version, VERSION):
        if start in migrations:
            migrations[start](fields)
