"""What every model of a raw table does with its columns, in training and afterwards."""

from collections import Counter
from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Rows
from margrave.estimators.estimator import Estimator
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.new_rows import reconciled
from margrave.workflows.tables.notes import (
    already_said,
    fitting_notes,
    later_notes,
    unknown_cells,
    warn_of,
)
from margrave.workflows.tables.schema import Readings, ReadProblems, Schema


class TableModel(Estimator):
    """A subclass fits an `encoding_`, which has `apply` and `unseen` as `Encoding` does, and then an `estimator_`."""

    drop: Any
    kinds: dict[Any, str] | None
    n_jobs: int | None
    encoding_: Any

    def _table(self, X: Any) -> Table:
        return Table.of(X)

    def _schema(self, table: Table, target: str | None) -> Schema:
        return Schema.of(table, self.kinds or {}, self.drop, target)

    def adopt_schema(self, schema: Schema) -> None:
        """Read tables by `schema` from now on. It is for Margrave's own use."""
        self.schema_, self.dropped_columns_ = schema, schema.dropped

    def _read_training(self, table: Table, target: str | None) -> tuple[Readings, list[str]]:
        self.adopt_schema(self._schema(table, target))
        self.n_features_in_ = table.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.pop("compression_", None)
        if table.names is not None:
            self.feature_names_in_ = np.array(table.names, object)
        readings, problems = self._readings(table)
        return readings, fitting_notes(self.schema_, table, problems)

    def _readings(self, table: Table) -> tuple[Readings, ReadProblems]:
        return self.schema_.read(table, type(self).__name__, self.n_jobs)

    def unknown_values(self, X: Any) -> dict[str, Counter[str]]:
        """By column, how many rows hold each category unseen in training, or each cell that cannot be read."""
        return self._read(X)[1]

    def encode(self, X: Any) -> Rows:
        """The rows of `X` as `estimator_` takes them. Unknown values are counted in a `TableWarning`."""
        return self.encode_readings(self.read(X))

    def encode_readings(self, readings: Readings) -> Rows:
        """`encode` for cells that have been read. It is for Margrave's own use."""
        return self.encoding_.apply(readings)

    def read(self, X: Any) -> Readings:
        """The cells of `X` in typed form, which any method takes in place of a table. It is for Margrave's own use."""
        if isinstance(X, Readings):
            return X
        readings, unknown, ambiguities = self._read(X)
        if (notes := later_notes(unknown, ambiguities)) and not already_said(self, unknown, ambiguities):
            warn_of(notes, stacklevel=4)
        return readings

    def read_quietly(self, X: Any) -> tuple[Readings, dict[str, Counter[str]]]:
        """`read` and `unknown_values` together, with no warning. It is for Margrave's own use."""
        return self._read(X)[:2]

    def table_of(self, X: Any) -> Table:
        """New rows as a table. It is for Margrave's own use."""
        if self.n_features_in_ > 1 and getattr(X, "ndim", 2) == 1 and hasattr(X, "to_dict"):
            X = X.to_dict()  # A row of a pandas frame.
        return self._table(X)

    def _read(self, X: Any) -> tuple[Readings, dict[str, Counter[str]], list[str]]:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        readings, problems = self._readings(self.table_of(X))
        if isinstance(self.encoding_, Encoding):  # A detector has another kind, since it looks for far-off values.
            readings, problems = reconciled(self.schema_, self.encoding_.scaling, readings, problems)
        return readings, unknown_cells(self.schema_, self.encoding_, readings, problems), problems.ambiguities

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags
