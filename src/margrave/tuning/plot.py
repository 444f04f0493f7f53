"""Pictures of a search's scores."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from margrave.arrays import Array
from margrave.runtime.plots import PLAIN, new_figure
from margrave.tuning.plan import Parameters

# The parameters that make the best axes, in order.
PREFERRED_AXES = ("C", "nu", "gamma", "epsilon")
# Past this many cells along an axis, their numbers no longer fit in them.
MOST_ANNOTATED = 14
# A parameter's value is cut to this many characters.
LONGEST_LABEL = 28


def plot_scores(
    results: Mapping[str, Any], dropped: Sequence[Parameters], x: str | None, y: str | None, metric: str | None, ax: Any
) -> Any:
    """Draw `cv_results_`. `dropped` are candidates without a score."""
    metrics = metrics_in(results)
    metric = metric or metrics[0]
    if metric not in metrics:
        raise ValueError(f"The search has no score named {metric!r}. Choose from {metrics}.")
    candidates = [*results["params"], *dropped]
    x, y = _axis_names(candidates, x, y)
    across, columns = _places(candidates, x)
    down, rows = _places(candidates, y)
    table, count = np.full((len(down), len(across)), np.nan), len(results["params"])
    np.fmax.at(table, (rows[:count], columns[:count]), results[f"mean_test_{metric}"])
    table[~np.isfinite(table)] = np.nan

    ax = ax or new_figure((8, 5.5)).subplots()
    if y is None:
        ax.plot(scored := np.flatnonzero(~np.isnan(table[0])), table[0, scored], marker="o")
        ax.set_ylabel(f"mean validation {metric}", **PLAIN)
    else:
        _heat_map(ax, table, set(zip(rows[count:], columns[count:], strict=True)), f"mean validation {metric}")
        ax.set_yticks(range(len(down)), down, **PLAIN)
        ax.set_ylabel(y, **PLAIN)
    ax.set_xticks(range(len(across)), across, rotation=45, ha="right", rotation_mode="anchor", **PLAIN)
    ax.set_xlabel(x, **PLAIN)
    return ax


def metrics_in(results: Mapping[str, Any]) -> list[str]:
    """The names of the scores in `cv_results_`."""
    return [name.removeprefix("mean_test_") for name in results if name.startswith("mean_test_")]


def _heat_map(ax: Any, table: Array, dropped: set[tuple[int, int]], title: str) -> None:
    scores = table[~np.isnan(table)]
    if not len(scores):
        raise ValueError("No candidate has a finite score, so there is nothing to plot. See the warnings of fit.")
    # The worst candidates would take up the whole range of colours, and leave the good ones all alike.
    floor = np.quantile(np.unique(scores), 0.25 if len(scores) > 16 else 0.0)
    floor = floor if floor < scores.max() else scores.min()
    image = ax.imshow(table, origin="lower", aspect="auto", vmin=floor, vmax=scores.max())
    bar = ax.figure.colorbar(image, ax=ax, extend="min" if floor > scores.min() else "neither")
    bar.set_label(title, **PLAIN)
    best = np.unravel_index(np.nanargmax(table), table.shape)
    ax.plot(best[1] + np.array([-1, 1, 1, -1, -1]) / 2, best[0] + np.array([-1, -1, 1, 1, -1]) / 2, color="red")
    for (row, column), score in np.ndenumerate(table):
        style = {"ha": "center", "va": "center", "fontsize": 7}
        if np.isnan(score) and (row, column) in dropped:
            ax.text(column, row, "dropped" if max(table.shape) <= MOST_ANNOTATED else "×", color="grey", **style)
        elif not np.isnan(score) and max(table.shape) <= MOST_ANNOTATED:
            ax.text(column, row, f"{score:.4g}", color="black" if image.norm(score) > 0.6 else "white", **style)


def _axis_names(candidates: Sequence[Parameters], x: str | None, y: str | None) -> tuple[str, str | None]:
    """The names as given or in full, with those left open filled from the parameters that vary."""
    names = list(dict.fromkeys(name for candidate in candidates for name in candidate))
    if not names:
        raise ValueError("The search varied no parameter, so there is nothing to plot. Give param_grid some values.")
    full = {**{name.rpartition("__")[2]: name for name in names}, **{name: name for name in names}}
    if unknown := [name for name in (x, y) if name is not None and name not in full]:
        raise ValueError(f"The search has no parameter {unknown[0]!r}. Choose from {names}.")
    x, y = (None if name is None else full[name] for name in (x, y))
    ranked = dict.fromkeys([*(full[name] for name in PREFERRED_AXES if name in full), *names])
    spare = [name for name in ranked if name not in (x, y) and len(_places(candidates, name)[0]) > 1]
    if x is None and len(spare) < (1 if y else 2):
        return y or (spare or names)[0], None
    if y is None and spare:
        y = spare.pop(0)
    return x or spare[0], y


def _places(candidates: Sequence[Parameters], name: str | None) -> tuple[list[str], Array]:
    """The labels along an axis, numbers first and in order, and each candidate's place among them."""
    keys = [_key(candidate.get(name or "", "–")) for candidate in candidates]
    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    labels = [text[:LONGEST_LABEL] if is_text else f"{number:.4g}" for is_text, number, text in places]
    return labels, np.array([places[key] for key in keys], np.intp)


def _key(value: Any) -> tuple[bool, float, str]:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return (False, float(value), "") if is_number else (True, 0, str(value))
