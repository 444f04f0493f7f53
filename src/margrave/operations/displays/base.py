"""What the displays share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import BaseEstimator

from margrave.operations.evaluation import Evaluation
from margrave.runtime.plots import PLAIN, new_figure

# Okabe and Ito's colours, which readers with any kind of colour vision can tell apart.
BLUE = "#0072b2"
SKY = "#56b4e9"
ORANGE = "#e69f00"
RED = "#d55e00"
GREEN = "#009e73"
GREY = "#555555"
# A label is cut to this many characters.
MAX_LABEL_LENGTH = 30
# A scatter plot draws a sample of this many points.
MAX_POINTS = 3000


class Drawing(ABC):
    """A plot whose figures are computed once. After `plot`, `ax_` and `figure_` are Matplotlib's objects."""

    ax_: Any
    figure_: Any

    @abstractmethod
    def _draw(self, ax: Any) -> None: ...

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or else on a new figure."""
        ax = ax or new_figure(job=type(self).__name__).subplots()
        self._draw(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _require(self, holds: Any, what: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__} needs {what}.")


class Display(Drawing):
    """A plot of a model's answers on some rows."""

    @classmethod
    def from_estimator(cls, model: BaseEstimator, X: Any, y: Any = None, *, ax: Any = None) -> Self:
        """Draw the plot for a fitted model on the rows `X` with the labels or targets `y`, on `ax` if it is given."""
        return cls(Evaluation.of(model, X, y, cls.__name__)).plot(ax)

    @abstractmethod
    def __init__(self, evaluation: Evaluation) -> None: ...


def label(value: Any) -> str:
    """A user's label, short, and free of the control characters that SVG forbids."""
    text = "".join(char if char.isprintable() else " " for char in str(value)[: MAX_LABEL_LENGTH + 1])
    return text if len(text) <= MAX_LABEL_LENGTH else f"{text[: MAX_LABEL_LENGTH - 1]}…"


def legend(ax: Any, keys: Sequence[tuple[Any, str]] = (), columns: int = 3) -> None:
    """Name these artists above the axes; by default, all that have a label.

    Given the names itself, Matplotlib may drop those that start with an underscore, and read dollars as TeX.
    """
    keys = keys or [*zip(*ax.get_legend_handles_labels(), strict=True)]
    place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False, "fontsize": "small"}
    box = ax.legend([artist for artist, _ in keys], ["-"] * len(keys), ncols=columns, **place)
    for text, (_, name) in zip(box.get_texts(), keys, strict=True):
        text.set(text=name, **PLAIN)
