"""`explain`, and its choice of method."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from margrave.arrays import Array
from margrave.models.hyperplane import Hyperplane
from margrave.operations import subject
from margrave.operations.explain import shapley
from margrave.operations.explain.explanation import Explanation
from margrave.operations.explain.game import Game
from margrave.operations.explain.shapley import Coalitions
from margrave.runtime.threads import thread_count
from margrave.workflows.parts import Parts

# The number of orders of the columns that are sampled for each row, unless the user says otherwise.
PERMUTATIONS = 64
# Every coalition is evaluated if that takes no more multiplications than this for each row: about 30 ms.
MAX_EXACT_WORK = 5e8
# Building and encoding a mixed row costs about as much as this many multiplications for each of its cells.
CELL_WORK = 200
# Sampling takes time in proportion to the square of the columns, and is refused past this many.
MAX_SAMPLED_COLUMNS = 5000
# The number of rows, and of background rows, on which to check that an exact formula applies.
CHECKED_ROWS = 50
# The most values that an explanation may hold: 4 GB.
MAX_VALUES = 5e8


def explain(model: BaseEstimator, X: Any, background: Any = None, *, n_permutations: int | None = None) -> Explanation:
    """Say how much each column moved each row's prediction, as Shapley values.

    For a classifier or an outlier detector, the values are of `decision_function`. Each row's values add up to its
    output less the mean output on the background.

    Parameters
    ----------
    model : fitted estimator
        One of Margrave's SVMs, alone or in a pipeline or a search, or an Auto model.
    X : rows as `predict` takes them
    background : rows in the same form, optional
        The rows that those of `X` are compared with, such as 100 training rows. By default an Auto model draws
        typical rows from its training summary, and a kernel model uses some of its support vectors. A linear model
        uses the training mean after a `StandardScaler`, and any other model uses `X`.
    n_permutations : int, optional
        For a model with no exact formula, sample this many orders of the columns, and at least two for each background
        row. By default every coalition is evaluated if that is quick, and otherwise 64 orders are sampled.

    Examples
    --------
    >>> from margrave import LinearSVR, explain
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1]]
    >>> model = LinearSVR(C=100).fit(X, [0, 4, 1, 5])
    >>> explain(model, [[1, 0]], background=X).values.round(1)
    array([[ 2. , -0.5]])
    """
    if n_permutations is not None and not (isinstance(n_permutations, Integral) and n_permutations >= 1):
        raise ValueError(f"n_permutations={n_permutations!r}, but it must be a whole number, at least 1.")
    if np.isscalar(background):
        raise ValueError(f"background={background!r}, but it must be rows like those of X, such as X_train[:100].")
    parts = Parts.of(model, "explain", thresholds=True)
    game = Game.of(model, parts, X, background)
    outputs = game.own_outputs(game.background_rows)
    if (size := game.count * len(game.names) * outputs.shape[1]) > MAX_VALUES:
        raise ValueError(f"The explanation would hold {size:,} values. Explain fewer rows at a time.")
    method, found = _shapley_values(game, subject.row_cost(parts.svm), n_permutations)
    values = np.zeros((game.count, len(game.names), outputs.shape[1]))
    values[:, game.players] = found
    base_values = np.tile(outputs.mean(axis=0), (game.count, 1))
    if outputs.shape[1] == 1:
        values, base_values = values[..., 0], base_values[:, 0]
    names = _output_names(parts.owner, outputs.shape[1])
    return Explanation(values, base_values, game.names, game.data, names, method, game.background)


def _shapley_values(game: Game, row_cost: float, permutations: int | None) -> tuple[str, Array]:
    """The method's name, and the values."""
    if game.svm is not None:
        decision: Any = game.svm.fitted_.decision
        if isinstance(decision, Hyperplane) and _outputs_are(decision, game):
            return "exact, from the weights", shapley.of_hyperplane(game, decision)
        if shapley.is_product(decision) and _outputs_are(decision, game):
            threads = thread_count(game.svm.n_jobs)
            return "exact, from the product kernel", shapley.of_product_kernel(game, decision, threads)
    players, background = len(game.players), game.background_rows
    if players > MAX_SAMPLED_COLUMNS:
        raise ValueError(
            f"This model has no exact formula, and its {players:,} columns are too many to sample. "
            f"Use a linear or RBF estimator, or at most {MAX_SAMPLED_COLUMNS:,} columns."
        )
    sampled = Coalitions.sampled(players, background, permutations or PERMUTATIONS)
    affordable = 0 if permutations else MAX_EXACT_WORK / (row_cost + CELL_WORK * players)
    if 2**players * len(background) <= max(affordable, len(sampled.orders)):
        return "exact, from every coalition", Coalitions.every(players, background).values(game)
    return f"sampled from {len(sampled.ranks):,} permutations", sampled.values(game)


def _outputs_are(decision: Any, game: Game) -> bool:
    """Whether the game's outputs are the SVM's own values but for a constant. Those of one-vs-one voting are not."""
    rows = np.r_[np.arange(game.count)[:CHECKED_ROWS], game.background_rows[:CHECKED_ROWS]]
    outputs, own = game.own_outputs(rows), decision.values(game.pool[rows], 1).T
    return outputs.shape == own.shape and np.allclose(outputs - outputs[0], own - own[0], rtol=1e-9, atol=1e-12)


def _output_names(owner: Any, count: int) -> list[Any] | None:
    """The class that each output speaks for, if it is one class's."""
    if not is_classifier(owner) or (count > 1 and getattr(owner, "decision_function_shape", None) == "ovo"):
        return None
    return list(owner.classes_.tolist()[-count:])
