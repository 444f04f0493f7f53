"""Refusing a table that would not fit in memory. Polars cannot raise `MemoryError`: it aborts the process."""

from functools import cache

from margrave.runtime.memory import MEGABYTE, address_room, free_bytes
from margrave.workflows.tables.polars_safety import MIN_ADDRESS_ROOM

# Asking the system takes longer than reading a table that needs less than this.
WORTH_ASKING = 16 * MEGABYTE


@cache
def check_room_for_polars() -> None:
    """Its threads reserve their address space once, so one check serves."""
    if (lack := MIN_ADDRESS_ROOM - address_room()) > 0:
        raise MemoryError(f"Too little memory to read a table. Raise ulimit -v by {lack // MEGABYTE + 1} MB.")


def check_room(needed: int, source: str) -> None:
    """Raise `MemoryError` unless `needed` more bytes are free."""
    if needed > WORTH_ASKING and needed > (free := free_bytes()):
        raise MemoryError(
            f"{source} is too large for the memory that is left, {free // MEGABYTE:,} MB. Use fewer rows or columns, "
            "or raise any cap such as ulimit -v."
        )
