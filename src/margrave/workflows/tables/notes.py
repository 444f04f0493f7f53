"""What to tell the user about a table that did not read cleanly."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from margrave.runtime.messages import listed, parameter
from margrave.workflows.tables import cells
from margrave.workflows.tables.columns import Factor, numbers
from margrave.workflows.tables.frames import Column, Table
from margrave.workflows.tables.kinds import FEW_VALUES, Field, sample_of
from margrave.workflows.tables.schema import Readings, ReadProblems, Schema, SparseSchema

UNKNOWN_CELLS = "Some cells hold a category unseen in training, or are not the number or date expected"
# The number of each column's commonest unknown values that count when deciding whether a warning is new.
REMEMBERED_VALUES = 10

_said: WeakKeyDictionary[Any, set[Any]] = WeakKeyDictionary()


class TableWarning(UserWarning):
    """Some cells are unknown, unreadable or ambiguous, and the message says how they were taken."""


def warn_of(notes: Iterable[str], stacklevel: int) -> None:
    for note in notes:
        warnings.warn(note, TableWarning, stacklevel + 1)


def already_said(model: Any, unknown: Mapping[str, Counter[str]], ambiguities: list[str]) -> bool:
    """Whether the model has warned of all of this before, and the user's filters do not ask for every warning.

    Python shows a warning once by default, but forgets it whenever a library touches the filters. scikit-learn does
    so for each call that `permutation_importance` makes.
    """
    news = {(name, value) for name, counts in unknown.items() for value, _ in counts.most_common(REMEMBERED_VALUES)}
    said = _said.setdefault(model, set())
    repeated = said >= {*news, *ambiguities}
    said.update(news, ambiguities)
    actions = (action for action, _, category, *_ in warnings.filters if issubclass(TableWarning, category))
    return repeated and not {"always", "error"} & set(actions)


def unknown_cells(schema: Schema, encoding: Any, readings: Readings, problems: ReadProblems) -> dict[str, Counter[str]]:
    """By column, the cells of new rows that cannot be read, or hold a category that `encoding` has not seen."""
    unseen = zip(schema.used["category"], encoding.unseen(readings), strict=True)
    return problems.unreadable | {field.name: new for field, new in unseen if new}


def later_notes(unknown: Mapping[str, Counter[str]], ambiguities: list[str]) -> list[str]:
    """What to say of new rows."""
    return [*ambiguities, unknown_note(unknown)] if unknown else ambiguities


def unknown_note(unknown: Mapping[str, Counter[str]]) -> str:
    parts = (
        f"{name!r} has {counts.total()} ({listed([value for value, _ in counts.most_common()], 3)})"
        for name, counts in unknown.items()
    )
    return (
        f"{UNKNOWN_CELLS}: {'; '.join(parts)}. "
        "They are taken as unknown. Correct any misspellings, or fit again with such rows."
    )


def fitting_notes(schema: Schema, table: Table, problems: ReadProblems) -> list[str]:
    notes = [
        f"Column {name!r} has {counts.total()} cells that are not numbers or dates like the rest, and they are taken "
        f"as gaps: {listed(list(counts))}. Correct them, or pass {parameter('kinds', {name: 'category'})}."
        for name, counts in problems.unreadable.items()
    ]
    for at, field in enumerate(() if table.numeric else schema.fields):
        if field.kind == "category" and (merged := _merged_codes(table.stored(at))):
            notes.append(
                f"In column {field.name!r}, {listed(merged)} count as one category. Rename them if they differ."
            )
        wordy = field.kind in ("category", "text") or field.reason == "identifier"
        if wordy and (words := _among_numbers(table, at)):
            notes.append(
                f"Column {field.name!r} has many numbers, but too many cells like {listed(words, 3)} to be read as "
                f"numbers. To take those cells as gaps, pass {parameter('kinds', {field.name: 'number'})}."
            )
    coded = (field for field in (() if isinstance(schema, SparseSchema) else schema.fields) if field.gap_codes)
    return [*problems.ambiguities, *notes, *_gap_code_notes(coded)]


def _gap_code_notes(fields: Iterable[Field]) -> Iterator[str]:
    """One note for each code, however many columns use it."""
    names = defaultdict(list)
    for field in fields:
        for code in field.gap_codes:
            written = np.datetime64(int(code), "s").astype("M8[D]") if field.kind == "date" else f"{code:.10g}"
            names[str(written), field.kind].append(field.name)
    for (shown, kind), found in names.items():
        yield (
            f"In {listed(found)}, {shown} lies far from the other values and is taken as a code for a gap. "
            f"If it is a real value, pass {parameter('kinds', {found[0]: kind})}."
        )


def _among_numbers(table: Table, position: int) -> list[str]:
    """The words in a column of which a third of the distinct values or more are numbers."""
    read = numbers(sample_of(table.stored(position)))
    distinct = len(np.unique(read.values[~np.isnan(read.values)]))
    return list(read.unreadable) if distinct > max(FEW_VALUES, len(read.unreadable) / 2) else []


def _merged_codes(column: Column) -> list[str]:
    """Categories that differ only in letter case, and are so short that it may matter, as with "Aa" and "aa"."""
    spellings = defaultdict(set)
    for value in Factor.of(column).values:
        if isinstance(value, str) and 0 < len(key := cells.tidy(value)) <= 2 and key not in cells.BOOLEANS:
            spellings[key].add(value.strip())
    return next((sorted(found) for found in spellings.values() if len(found) > 1), [])


def gap_shares(schema: Schema, readings: Readings) -> dict[str, float]:
    """The share of gaps in each column of numbers or categories."""
    shares = [] if sparse.issparse(readings.numbers) else np.isnan(readings.numbers).mean(axis=0).tolist()
    numbers = {field.name: share for field, share in zip(schema.used["number"], shares, strict=False)}
    categories = zip(schema.used["category"], readings.categories, strict=True)
    return numbers | {field.name: factor.counts()[cells.GAP] / len(readings) for field, factor in categories}
