"""The columns that a model expects, and reading any table by them."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Mask, Rows, Vector, marks_of
from margrave.matrices.rows import first_copies, renumbered
from margrave.runtime.messages import listed, parameter
from margrave.workflows.tables import columns, units
from margrave.workflows.tables.cells import YEAR
from margrave.workflows.tables.columns import Factor
from margrave.workflows.tables.cycles import DATE_WIDTH, date_features
from margrave.workflows.tables.frames import Table, positions_of
from margrave.workflows.tables.kinds import KINDS, Field, NumberedFields, field_of, has_percent_signs
from margrave.workflows.text.terms import Counts

# A sparse matrix with more columns or more cells than these stays sparse, and its columns are taken as numbers.
MAX_DENSE_COLUMNS = 1000
MAX_DENSE_CELLS = 1 << 27
# An array with an entry for each column is worth making up to this many columns for each stored value.
MAX_COLUMNS_PER_VALUE = 8

_NEW_UNIT = (
    "Column {!r} has the unit {!r}, which it lacked in training, and its numbers are read as they stand. "
    "If the training rows were in another unit, convert them."
)
NEW_PERCENT = (
    "Column {!r} has percent signs, which it lacked in training, and 12% is read as 12. "
    "If the model was fitted on fractions, as a workbook stores them, write 0.12."
)
_AMBIGUITIES = {
    "number": "Column {!r} has numbers like 1,234 and none that shows its decimal mark, so commas are read as "
    "thousands. If they are decimal commas, convert the column to numbers first.",
    "date": "Column {!r} has dates like 03/04/2020 and none that shows which part is the day, so the month is read "
    "first. If the day comes first, convert the column to dates, or write them like 2020-04-03.",
}


@dataclass(frozen=True)
class Readings:
    """A table's cells in typed form, with nothing yet learned from them. Indexing takes some of the rows."""

    # The number columns, then `DATE_WIDTH` for each date column, with NaN for gaps.
    numbers: Rows
    categories: tuple[Factor, ...]
    texts: tuple[Counts, ...]
    # Rows that the SVM takes as they are, such as embeddings. There is then nothing else.
    features: Array | None = None
    # The columns of `numbers` that hold calendar years, and those at which each date's features start.
    years: tuple[int, ...] = ()
    dates: tuple[int, ...] = ()

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    def copies(self, targets: Array) -> Indices:
        """For each row, the first that has the same cells and target."""
        tags = targets if targets.dtype.kind == "f" else np.unique(targets, return_inverse=True)[1].astype(float)
        if self.features is not None:
            return first_copies(np.ascontiguousarray(self.features), tags)
        numbers = marks_of(self.numbers) if sparse.issparse(self.numbers) else np.nan_to_num(self.numbers, nan=1e308)
        texts = (Factor.of(one.wordings()).codes for one in self.texts)
        cells = np.column_stack([numbers, *(one.codes for one in self.categories), *texts])
        return first_copies(np.ascontiguousarray(cells, np.float64), tags)

    def __getitem__(self, rows: Indices | slice) -> "Readings":
        categories, texts = tuple(one[rows] for one in self.categories), tuple(one[rows] for one in self.texts)
        features = None if self.features is None else self.features[rows]
        return Readings(self.numbers[rows], categories, texts, features, self.years, self.dates)


@dataclass(frozen=True)
class ReadProblems:
    """What did not read cleanly: by column, the cells taken as gaps; and notes on spellings with two readings."""

    unreadable: dict[str, Counter[str]]
    ambiguities: list[str]
    # By position among the number columns, the rows with a percent sign where the training table had none.
    new_percentages: dict[int, Mask] = dataclasses.field(default_factory=dict)


@dataclass(frozen=True)
class Schema:
    """A field for each column of the training table. If that had no names, columns go by position."""

    fields: Sequence[Field]
    named: bool

    @staticmethod
    def of(table: Table, kinds: Mapping[Any, str], drop: Any = None, target: str | None = None) -> "Schema":
        """Decide what each column holds, unless `kinds` says. The columns `drop`, and any named `target`, go."""
        dropped = dict.fromkeys([] if drop is None else [drop] if isinstance(drop, str) else drop, "as asked")
        if target and not target.isdecimal() and target in (table.names or ()) and target not in kinds:
            dropped[target] = "the target"
        count, width = table.shape
        if wrong := [kind for kind in kinds.values() if kind not in KINDS]:
            raise ValueError(f"kinds has {listed(wrong)}, but a column's kind is one of {listed(KINDS)}.")
        chosen, reasons = _by_position(kinds, table), _by_position(dropped, table)
        if sparse.issparse(table.cells) and (width > MAX_DENSE_COLUMNS or count * width > MAX_DENSE_CELLS):
            if set(chosen.values()) - {"number"}:
                raise ValueError("A large sparse matrix holds only numbers. Leave out kinds, or pass a frame.")
            return SparseSchema.keeping(_worth_keeping(table.cells, list(reasons)), width, reasons)
        table, categorical = table.dense(), table.declared_categories()

        def field(at: int, name: str) -> Field:
            if at in reasons:
                return Field(name, "dropped", reason=reasons[at])
            return field_of(name, table.stored(at), chosen.get(at), name in categorical, alone=width == 1)

        fields = tuple(field(at, name) for at, name in enumerate(table.names or map("x{}".format, range(width))))
        if all(one.kind == "dropped" for one in fields):
            raise ValueError(
                f"No column is left to learn from: {listed([f'{one.name} ({one.reason})' for one in fields])}. "
                f"Add columns that vary, or keep one with {parameter('kinds', {'COLUMN': 'number'})}, "
                "'category' or 'text'."
            )
        return Schema(fields, table.names is not None)

    @cached_property
    def used(self) -> dict[str, Sequence[Field]]:
        """The fields of each kind."""
        return {kind: [field for field in self.fields if field.kind == kind] for kind in KINDS}

    @cached_property
    def kept(self) -> Indices:
        """The positions in the training table of the fields in use, kind by kind."""
        return np.array([at for kind in KINDS for at, one in enumerate(self.fields) if one.kind == kind], np.intp)

    @cached_property
    def kept_names(self) -> tuple[str, ...]:
        return tuple(self.fields[at].name for at in self.kept.tolist())

    @property
    def dropped(self) -> dict[str, str]:
        """The columns that are left out, each with the reason."""
        return {one.name: one.reason for one in self.fields if one.kind == "dropped"}

    @property
    def only_text(self) -> bool:
        return 0 < len(self.used["text"]) == len(self.kept)

    def listing(self) -> dict[str, list[str]]:
        """The names of each kind's columns, for a summary."""
        return {kind: [one.name for one in fields] for kind, fields in self.used.items()}

    def positions(self, table: Table, owner: str = "the model") -> Indices:
        """Where the fields in use are in `table`, kind by kind."""
        if self.named and table.names is not None:
            return positions_of(self.kept_names, table.names)
        if table.shape[1] != len(self.fields):
            raise ValueError(
                f"X has {table.shape[1]} features, but {owner} is expecting {len(self.fields)} features as input. "
                "Columns without names must be those of the training table, in the same order."
            )
        return self.kept

    @cached_property
    def years(self) -> tuple[int, ...]:
        """The positions among the number columns of those that hold calendar years."""
        return tuple(at for at, field in enumerate(self.used["number"]) if field.year)

    def times(self, readings: Readings) -> dict[str, Vector]:
        """For each column of dates, timestamps or years, the rows' times in seconds since 1970, with NaN for gaps."""
        used, numbers = self.used, readings.numbers
        dates = {field.name: numbers[:, at] for field, at in zip(used["date"], readings.dates, strict=True)}
        return dates | {used["number"][at].name: (numbers[:, at] - 1970) * YEAR for at in readings.years}

    @cached_property
    def _gap_codes(self) -> dict[int, tuple[float, ...]]:
        return {at: field.gap_codes for at, field in enumerate(self.used["number"]) if field.gap_codes}

    @cached_property
    def _has_percentages(self) -> bool:
        return any(field.percent for field in self.fields)

    def read(self, table: Table, owner: str = "the model", n_jobs: int | None = 1) -> tuple[Readings, ReadProblems]:
        positions, used, problems = self.positions(table, owner), self.used, ReadProblems({}, [])
        table, count = table.dense(), len(used["number"])
        block = table.plain_numbers(positions[:count])
        remaining = map(table.stored, positions[0 if block is None else count :].tolist())

        signed = set[str]()

        def quantities(field: Field) -> Array:
            read = field.read(column := next(remaining))
            if (
                read.unreadable
                and field.kind == "number"
                and not field.unit
                and (unit := units.shared_unit(read.unreadable))
            ):
                read = dataclasses.replace(field, unit=unit).read(column)
                problems.ambiguities.append(_NEW_UNIT.format(field.name, unit))
            if field.kind == "number" and has_percent_signs(column):
                signed.add(field.name)
                if not field.percent:
                    marks = np.array(["%" in text for text in columns.texts(column)])
                    problems.new_percentages[used["number"].index(field)] = marks
                    problems.ambiguities.append(NEW_PERCENT.format(field.name))
            if read.unreadable:
                problems.unreadable[field.name] = read.unreadable
            if read.spelling is None and not field.spelling:
                problems.ambiguities.append(_AMBIGUITIES[field.kind].format(field.name))
            return read.values

        if block is None:
            block = np.array([quantities(field) for field in used["number"]]).reshape(count, table.shape[0]).T
        if self._has_percentages:
            problems.ambiguities.extend(_percent_ambiguities(used["number"], block, signed))
        if self._gap_codes:
            block = block.copy()  # It may be the user's own array.
            for at, codes in self._gap_codes.items():
                block[:, at] = _with_gaps(block[:, at], codes)
        dates = [date_features(_with_gaps(quantities(field), field.gap_codes)) for field in used["date"]]
        categories = tuple(columns.categories(next(remaining)) for _ in used["category"])
        texts = tuple(Counts.of(columns.texts(column), n_jobs) for column in remaining)
        numbers = np.hstack([block, *dates]) if dates else block
        starts = tuple(range(count, numbers.shape[1], DATE_WIDTH))
        return Readings(numbers, categories, texts, None, self.years, starts), problems


@dataclass(frozen=True)
class SparseSchema(Schema):
    """That of a large sparse matrix. Nothing is held for a column but its position, and that only if it is in use."""

    fields: NumberedFields
    kept: Indices = dataclasses.field()

    @staticmethod
    def keeping(kept: Indices, width: int, reasons: dict[int, str]) -> "SparseSchema":
        return SparseSchema(NumberedFields(range(width), reasons), False, kept)

    @cached_property
    def used(self) -> dict[str, Sequence[Field]]:
        return {kind: NumberedFields(self.kept, {}) if kind == "number" else [] for kind in KINDS}

    @property
    def dropped(self) -> dict[str, str]:
        return {self.fields[at].name: reason for at, reason in self.fields.reasons.items()}

    @cached_property
    def years(self) -> tuple[int, ...]:
        return ()

    def listing(self) -> dict[str, list[str]]:
        return {kind: [] for kind in KINDS}

    def read(self, table: Table, owner: str = "the model", n_jobs: int | None = 1) -> tuple[Readings, ReadProblems]:
        kept = self.positions(table, owner)
        if not table.numeric:
            raise ValueError("The model was fitted on a sparse matrix, so X must be a matrix of numbers.")
        matrix = sparse.csr_array(table.cells, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        if len(kept) < table.shape[1]:  # SciPy's way is the faster, but makes an array as long as the matrix is wide.
            narrow = table.shape[1] < MAX_COLUMNS_PER_VALUE * matrix.nnz
            matrix = matrix[:, kept] if narrow else renumbered(matrix, kept)[:, :-1]
        if not np.isfinite(matrix.data).all():
            raise ValueError("A large sparse X cannot hold NaN or infinity. Fill in its gaps first.")
        return Readings(matrix, (), ()), ReadProblems({}, [])


def _worth_keeping(matrix: Rows, dropped: list[int]) -> Indices:
    """All the columns, so that weights line up with them; but if most are empty, only the others."""
    filled = np.unique_counts(matrix.indices).values.astype(np.intp)  # This sorts, where `unique` is slow to hash.
    kept = filled if 2 * len(filled) < matrix.shape[1] else np.arange(matrix.shape[1])
    if not len(kept := np.setdiff1d(kept, dropped, assume_unique=True)):
        raise ValueError("No column is left to learn from: X stores no value but in those dropped. Add some that vary.")
    return kept


def _percent_ambiguities(fields: Sequence[Field], block: Array, signed: set[str]) -> Iterator[str]:
    """A workbook's cell that shows 12% holds 0.12, while the text 12% is read as 12."""
    for field, values in zip(fields, block.T, strict=True):
        if field.percent and field.name not in signed and (abs(values) > 0).any() and not (abs(values) > 1).any():
            yield (
                f"Column {field.name!r} held percentages in training, with 12% read as 12, but here it holds no "
                "number above 1. If these are fractions, as a workbook stores them, multiply them by 100."
            )


def _by_position(given: Mapping[Any, str], table: Table) -> dict[int, str]:
    """Columns are given by name; an array's by position, or as "x0", "x1" and so on."""
    if table.names is not None:
        return dict(zip(positions_of(tuple(map(str, given)), table.names).tolist(), given.values(), strict=True))
    numerals, width = [str(key).lower().removeprefix("x") for key in given], table.shape[1]
    if wrong := [key for key, at in zip(given, numerals, strict=True) if not (at.isdecimal() and int(at) < width)]:
        raise ValueError(
            f"{parameter('X')} has no column {listed(wrong)}. Its columns have no names, "
            f"so give one of 0 to {width - 1}."
        )
    return dict(zip(map(int, numerals), given.values(), strict=True))


def _with_gaps(values: Vector, codes: tuple[float, ...]) -> Vector:
    return np.where(np.isin(values, codes), np.nan, values) if codes else values
