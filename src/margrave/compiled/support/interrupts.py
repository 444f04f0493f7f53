"""Ctrl-C during a compiled function that returns several arrays.

Numba runs Python to hand back each array. An interrupt is raised in the first, and the next turns it into a
`SystemError`, which a search would take for one failed fit.
"""

from typing import Any, cast

from margrave.compiled.jit import Function
from margrave.compiled.support.internals import CPUDispatcher


class _Interruptible(CPUDispatcher):
    def __call__(self, *arguments: Any, **named: Any) -> Any:
        try:
            return super().__call__(*arguments, **named)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None


def returns_arrays(function: Function) -> Function:
    """Goes above `compiled`. What a signal's handler raises then reaches the caller as it is."""
    cast(Any, function).__class__ = _Interruptible
    return function
