"""The result of `explain`."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices
from margrave.operations.displays.base import BLUE, GREY, ORANGE, label
from margrave.runtime.plots import PLAIN, new_figure

# The number of columns that are printed or drawn.
SHOWN_COLUMNS = 12


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """How much each column moved each row's output. Indexing takes some of the rows.

    Attributes
    ----------
    values : array of shape (n_samples, n_features), or (n_samples, n_features, n_outputs)
        `values.sum(axis=1) + base_values` is the model's output.
    base_values : array of shape (n_samples,), or (n_samples, n_outputs)
        The mean output on the background.
    feature_names : list of str
    data : array of shape (n_samples, n_features), or None for sparse rows
        The cells that were explained.
    output_names : list, or None
        For a classifier, the class that each output speaks for. With two classes that is the second.
    method, background : str
        How the values were computed, and what the rows were compared with.
    """

    values: Array
    base_values: Array
    feature_names: list[str]
    data: Array | None
    output_names: list[Any] | None
    method: str
    background: str

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Explanation":
        rows = np.atleast_1d(np.arange(len(self))[rows])
        data = None if self.data is None else self.data[rows]
        return replace(self, values=self.values[rows], base_values=self.base_values[rows], data=data)

    def top(self, count: int = 3, outputs: Indices | None = None) -> tuple[Array, Array]:
        """The names and the values of each row's `count` strongest columns, as two arrays with a row for each row.

        With several outputs, `outputs` has the position of the one to use for each row. By default it is the highest.
        """
        values = self._of_one_output(outputs)[0]
        order = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
        return np.array(self.feature_names, object)[order], np.take_along_axis(values, order, axis=1)

    def plot(self, ax: Any = None) -> Any:
        """Draw one row's strongest columns as bars, or for several rows their mean sizes. Returns the axes."""
        ax, (title, names, values) = ax or new_figure().subplots(), self._summary()
        places = -np.arange(len(names))
        ax.barh(places, values, color=np.where(values >= 0, BLUE, ORANGE), height=0.7)
        ax.axvline(0, color=GREY, linewidth=1)
        ax.set_yticks(places, names, **PLAIN)
        ax.set_title(title, fontsize="medium", **PLAIN)
        ax.set_xlabel("Shapley value")
        return ax

    def to_shap(self) -> Any:
        """The same values as a `shap.Explanation`, for shap's plots. Needs `pip install shap`."""
        import shap

        outputs = [*map(str, self.output_names)] if self.output_names and self.values.ndim == 3 else None
        names = list(self.feature_names)
        return shap.Explanation(self.values, self.base_values, self.data, feature_names=names, output_names=outputs)

    def __repr__(self) -> str:
        title, names, values = self._summary()
        lines = [
            f"{_figure(value, '+' * (len(self) == 1)):>12}  {name}" for name, value in zip(names, values, strict=True)
        ]
        return "\n".join([title, *lines, f"Shapley values against {self.background}: {self.method}."])

    def _of_one_output(self, outputs: Indices | None = None) -> tuple[Array, Array, Indices]:
        """The values and base values of one output for each row, and that output."""
        if self.values.ndim == 2:
            return self.values, self.base_values, np.zeros(len(self), np.intp)
        outputs = (self.values.sum(axis=1) + self.base_values).argmax(axis=1) if outputs is None else outputs
        rows = np.arange(len(self))
        return self.values[rows, :, outputs], self.base_values[rows, outputs], outputs

    def _summary(self) -> tuple[str, list[str], Array]:
        """A title, and the names and values of the strongest columns, followed by the sum of the rest."""
        (values, bases, outputs), names = self._of_one_output(), [*map(label, self.feature_names)]
        if len(self) == 1:
            values, base, output = values[0], bases[0], outputs[0]
            subject = f"Score for {label(self.output_names[output])}" if self.output_names else "Output"
            title = f"{subject}: {_figure(base + values.sum())}, from a base of {_figure(base)}"
            if self.data is not None:
                names = [f"{name} = {_figure(cell)}" for name, cell in zip(names, self.data[0], strict=True)]
        else:
            values, title = np.abs(values).mean(axis=0), f"Mean size of each column's effect on {len(self):,} rows"
        shown, rest = np.split(np.argsort(-np.abs(values), kind="stable"), [SHOWN_COLUMNS])
        shown = shown[values[shown] != 0]
        if not values[rest].any():
            return title, [names[at] for at in shown], values[shown]
        return title, [*(names[at] for at in shown), f"{len(rest):,} more"], np.r_[values[shown], values[rest].sum()]


def _figure(value: Any, sign: str = "") -> str:
    if not isinstance(value, Real) or isinstance(value, bool):
        return label(value)
    number = float(value)
    return (
        "a gap" if np.isnan(number) else f"{number:{sign}.0f}" if 1e3 <= abs(number) < 1e12 else f"{number:{sign}.4g}"
    )
