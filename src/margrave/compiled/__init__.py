"""Inner loops. This is the only layer that imports Numba."""

from margrave.compiled.support import internals, signals
from margrave.runtime.forks import hold_during_fork

signals.defer_while_compiling()
for _lock in reversed(internals.COMPILER_LOCKS):  # A fork takes the last registered first.
    hold_during_fork(_lock)
