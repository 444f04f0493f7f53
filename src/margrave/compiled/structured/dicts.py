"""Feature dicts to columns. Python takes over twice as long to walk them, so this calls CPython itself.

It uses only functions of the stable ABI, which every Python 3 keeps, and reads no object's fields. Objects are passed
by `id`. The caller holds the only reference to each dict, so nothing can free what they hold.

A feature is known by a 64-bit key made from the lengths and Python's hashes of its name and text, which hold for one
process only. Among a million features, two share a key about once in forty million fits.
"""

from typing import Any

import numpy as np
from numba import types

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, compiled_brief, inner
from margrave.compiled.support.row_access import prefetch

_OBJECT: Any = types.intp
_function: Any = types.ExternalFunction  # Its stubs do not know that compiled code calls these.
_item = _function("PyList_GetItem", _OBJECT(_OBJECT, types.intp))
_append = _function("PyList_Append", types.intc(_OBJECT, _OBJECT))
_next = _function("PyDict_Next", types.intc(_OBJECT, types.intp, types.intp, types.intp))
_is_instance = _function("PyObject_IsInstance", types.intc(_OBJECT, _OBJECT))
_hash = _function("PyObject_Hash", types.intp(_OBJECT))
_length = _function("PyUnicode_GetLength", types.intp(_OBJECT))
_float = _function("PyFloat_AsDouble", types.float64(_OBJECT))
_error = _function("PyErr_Occurred", _OBJECT())
_clear_error = _function("PyErr_Clear", types.void())

_AHEAD = 16  # Keys whose slots are fetched early.


@inner
def _key(text: int) -> Any:
    """Python hashes a text's bytes, which "no" and "潮" share. Their lengths tell them apart."""
    return _hash(text) + _length(text)


@compiled_brief
def read(dicts: int, text: int, none: int, counts: Indices, keys: Array, values: Vector, objects: Array) -> int:
    """Fill in the key and value of each entry of a list of dicts, and the ids of its name and its text.

    `text` is the type `str`, and `none` stands for a number's text. `objects` has a row to spare. Returns the first
    entry with a name that is no text, or a value that is neither a text nor a finite number; or else −1.
    """
    at, base, size = 0, np.intp(objects.ctypes.data), objects.itemsize
    for row in range(len(counts)):
        one, objects[-1, 0] = _item(dicts, row), 0
        for _ in range(counts[row]):
            _next(one, base + (objects.size - 2) * size, base + 2 * at * size, base + (2 * at + 1) * size)
            name, given = objects[at, 0], objects[at, 1]
            if _is_instance(given, text) == 1:
                keys[at], values[at] = _key(given), 1.0
            else:
                keys[at], values[at], objects[at, 1] = -1, _float(given), none
            if not _error():
                keys[at] += _key(name) * 0x2545F4914F6CDD1D  # An error, unless the name is a text.
            if _error() or not np.isfinite(values[at]):
                _clear_error()
                return at
            at += 1
    return -1


@inner
def _slot(table: Array, key: int) -> int:
    """The row of `table` that holds the key, or where it would go. A row is a key, and its column plus one."""
    slot = key & (len(table) - 1)
    while table[slot, 1] and table[slot, 0] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@compiled
def look_up(
    table: Array, width: int, keys: Array, counts: Indices, values: Vector, columns: Array, new: Indices
) -> Any:
    """Find the entries' columns, packing those that are known and not zero to the front. Returns how many they are.

    Unless `new` is empty, unknown keys get the columns from `width` on, and it lists their entries. The second
    result is the width then.
    """
    at, kept, first = 0, 0, width
    for row in range(len(counts)):
        for _ in range(counts[row]):
            prefetch(table, 2 * (keys[min(at + _AHEAD, len(keys) - 1)] & (len(table) - 1)))
            slot = _slot(table, keys[at])
            if len(new) and not table[slot, 1]:
                new[width - first], width = at, width + 1
                table[slot, 0], table[slot, 1] = keys[at], width
            if table[slot, 1] and values[at] != 0:
                columns[kept], values[kept], kept = table[slot, 1] - 1, values[at], kept + 1
            else:
                counts[row] -= 1
            at += 1
    return kept, width


@compiled
def enlarged(table: Array, slots: int) -> Array:
    larger = np.zeros((slots, 2), np.int64)
    for row in range(len(table)):
        if table[row, 1]:
            slot = _slot(larger, table[row, 0])
            larger[slot, 0], larger[slot, 1] = table[row, 0], table[row, 1]
    return larger


@compiled_brief
def collect(objects: Array, entries: Indices, names: int, texts: int) -> None:
    """Append the names of these entries to one list, and their texts to another."""
    for at in entries:
        _append(names, objects[at, 0])
        _append(texts, objects[at, 1])
