"""Inner loops. This is the only layer that imports Numba."""

from margrave.compiled.support import signals

signals.hold_while_compiling()
