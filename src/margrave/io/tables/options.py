"""What the user has said about a table's file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is None is found from the file's content."""

    header: bool | None = None
    separator: str | None = None
    sheet: str | None = None
    # Names that the table should have, such as the target's or those of a model's columns. They identify the header.
    expected: tuple[str, ...] = ()
    # A model's columns in order, which a file with no header must have. By default they are x0, x1 and so on.
    names: tuple[str, ...] = ()
