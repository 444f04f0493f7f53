"""Reading DATA: to train on, or as a fitted model wants it."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import chain
from math import ceil
from typing import Any

import click
import polars as pl
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from margrave.arrays import stacked
from margrave.cli.columns import column, column_names, labels_in, numbers_in, quantities_in
from margrave.cli.options import READ_OPTIONS
from margrave.estimators.estimator import without_threshold
from margrave.io.tables import DataFile, ReadOptions, open_data
from margrave.io.tables.header import are_generated
from margrave.models.imported import from_libsvm_file, resized
from margrave.runtime.messages import listed
from margrave.workflows.tables.frames import plain_name
from margrave.workflows.tables.kinds import Field
from margrave.workflows.targets import as_classes

# The most rows that a model is given at once. Encoded, they can be far wider than in the file.
CHUNK_ROWS = 1 << 15


@dataclass(frozen=True)
class Data:
    """Rows as a model takes them, their true answers if those were asked for, and the file's own cells.

    LIBSVM text has one such column, "label".
    """

    X: Any
    y: Any
    frame: pl.DataFrame
    # What a model that is fitted on these rows must remember, as attributes, to read other files alike.
    conventions: dict[str, Any] = field(default_factory=dict)
    # The cells of any rows of the file that are not among these.
    left_out: pl.DataFrame | None = None


def _opened(path: str, expected: Iterable[str | None], names: Sequence[str] = ()) -> AbstractContextManager[DataFile]:
    """DATA, as the running command's options describe it. `ReadOptions` explains `expected` and `names`."""
    context = click.get_current_context(silent=True)
    given = context.meta.get(READ_OPTIONS, {}) if context else {}
    return open_data(path, ReadOptions(**given, expected=tuple(filter(None, expected)), names=tuple(names)))


def training_data(
    path: str, target: str | None, words: Sequence[str] = (), labelled: bool = True, expected: Sequence[str] = ()
) -> Data:
    """A table without its target, and the target as a column of text.

    `words` are columns known not to be numbers, and `expected` any others that the user has named.
    """
    with _opened(path, [target, *words, *expected]) as file:
        if file.is_libsvm:
            return _libsvm_training_data(file, target)
        frame = file.whole()
        if target is None and labelled:
            raise ValueError(
                f"Name the column to predict with --target. {file.name} has {listed(frame.columns, 20)}. "
                "To find anomalies with no target, use fit --task novelty."
            )
        target = None if target is None else column(frame, target, file.name).name
        words = column_names(frame, words, file.name, commas=False)
        X = file.spellings(lambda: iter([frame])).for_training(frame, words, target or "")
    if target is None:
        return Data(X, None, frame)
    y = X[target]
    if X.width == 1:
        raise ValueError(f"{file.name} has no column but the target. Name what separates cells with --separator.")
    return Data(X.drop(y.name), y, frame, {"target_name_": y.name})


def _libsvm_training_data(file: DataFile, target: str | None) -> Data:
    from margrave.io.libsvm.data import read_lines

    if target not in (None, "label"):
        raise ValueError(f"{file.name} is LIBSVM text, whose lines start with their label. Leave out --target.")
    lines = read_lines(file.path)
    y = pl.Series("label", lines.labels[:, 0])
    y = whole if (whole := y.cast(pl.Int64, strict=False)).equals(y) else y
    return Data(lines.matrix(int(not lines.uses_zero)), y, _as_written(y), {"zero_based_": lines.uses_zero})


def _as_written(labels: pl.Series) -> pl.DataFrame:
    return labels.cast(pl.String).str.strip_suffix(".0").to_frame()


def read_for(
    model: BaseEstimator,
    path: str,
    target: str | None,
    labelled: bool = True,
    excluded: Sequence[str] = (),
    gaps: bool = False,
) -> Data:
    """All of DATA as `model` wants it. `y` holds the model's own labels, or numbers; a model of outliers has none.

    With `gaps`, a cell that is no number is NaN even for a model that takes none.
    """
    parts = list(chunks_for(model, path, target, labelled, excluded, whole=True, gaps=gaps))
    X = parts[0].X if len(parts) == 1 else _stacked([part.X for part in parts])
    frame = pl.concat([part.frame for part in parts])
    if parts[0].y is None:
        return Data(X, None, frame)
    y = pl.concat([part.y for part in parts])
    if is_classifier(model):
        return Data(X, as_classes(labels_in(y), model.classes_), frame)
    return Data(X, quantities_in(y) if is_regressor(model) else y, frame)


def _stacked(batches: list[Any]) -> Any:
    """A later batch of LIBSVM text may be wider."""
    width = max(X.shape[1] for X in batches)
    return stacked([resized(X, width) for X in batches])


def chunks_for(
    model: BaseEstimator,
    path: str,
    target: str | None = None,
    labelled: bool = False,
    excluded: Sequence[str] = (),
    whole: bool = False,
    gaps: bool = False,
) -> Iterator[Data]:
    """DATA in constant memory, or a table `whole`. `y` is the target as written, and `excluded` are no features."""
    model = without_threshold(model)
    labelled = labelled and (target is not None or is_classifier(model) or is_regressor(model))
    names = [*getattr(model, "feature_names_in_", ())]
    known = [*names, *filter(None, [getattr(model, "target_name_", None)])] if names else []
    with _opened(path, [target, *known], () if are_generated(known) else names) as file:
        if file.is_libsvm:
            yield from _libsvm_chunks(model, file, labelled)
            return
        spellings, frames, row = file.spellings(), iter([file.whole()]) if whole else _in_slices(file.chunks()), 0
        answer = _target_name(model, first := next(frames), target, file.name, labelled)
        fields = expected = _fields(model, first, [*filter(None, [answer]), *excluded], file.name)
        if answer and labelled and is_regressor(model):
            expected = fields | {answer: Field(answer, "number")}
        for frame in chain([first], frames):
            settled = spellings.apply(frame, expected)
            y = settled[answer] if answer and labelled else None
            yield Data(_features(model, settled, fields, row, gaps), y, frame)
            row += len(frame)


def _in_slices(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield from frame.iter_slices(ceil(len(frame) / ceil(len(frame) / CHUNK_ROWS)))


def _target_name(
    model: BaseEstimator, frame: pl.DataFrame, target: str | None, source: str, needed: bool
) -> str | None:
    if target is not None:
        return column(frame, target, source).name
    known = getattr(model, "target_name_", None)
    if not needed:
        return known if known in frame.columns else None
    try:
        return column(frame, known or "label", source).name
    except ValueError:
        lack = f"{source} has no column {known!r}" if known else "The model does not know its target's name"
        raise ValueError(
            f"{lack}. Name the column of true answers with --target: the columns are {listed(frame.columns, 20)}."
        ) from None


def _fields(model: BaseEstimator, frame: pl.DataFrame, excluded: Sequence[str], source: str) -> dict[str, Field]:
    """What the model expects of each column that it takes, in its own order, by the column's name in this file."""
    if (schema := getattr(model, "schema_", None)) is not None:
        named, fields = schema.named, schema.fields
    else:
        named = hasattr(model, "feature_names_in_")
        fields = [Field(name, "number") for name in (model.feature_names_in_ if named else [""] * model.n_features_in_)]
    if named:
        used = [one for one in fields if one.kind != "dropped"]
        # A detector reads the time, though it is no feature, if the file has it.
        if (clock := getattr(model, "clock_", None)) and plain_name(clock.name or "") in map(plain_name, frame.columns):
            used.append(Field(clock.name, "date", clock.order))
        return dict(zip(column_names(frame, [one.name for one in used], source, commas=False), used, strict=True))
    spare = set(column_names(frame, excluded, source)) if frame.width > len(fields) else set()
    if len(rest := [name for name in frame.columns if name not in spare]) != len(fields):
        remedy = "Add the rest" if len(rest) < len(fields) else "Remove the others, or name them in --target or --keep"
        raise ValueError(
            f"The model takes {len(fields)} columns by position, but {source} has {len(rest)}: {listed(rest, 8)}. "
            f"{remedy}."
        )
    return dict(zip(rest, fields, strict=True))


def _features(model: BaseEstimator, frame: pl.DataFrame, fields: dict[str, Field], row: int, gaps: bool) -> Any:
    """A model with a schema reads cells itself. Any other takes only numbers."""
    read = (lambda cells: cells) if hasattr(model, "schema_") else (lambda cells: numbers_in(cells, row, gaps))
    columns = [read(frame[name]).alias(one.name or name) for name, one in fields.items()]
    by_name = hasattr(model, "schema_") or hasattr(model, "feature_names_in_")
    return pl.DataFrame(columns) if by_name else pl.DataFrame(columns).to_numpy(order="c")


def _libsvm_chunks(model: BaseEstimator, file: DataFile, labelled: bool) -> Iterator[Data]:
    from margrave.io.libsvm.data import read_batches, uses_zero

    if hasattr(model, "feature_names_in_"):
        raise ValueError(f"{file.name} is LIBSVM text, but the model finds its columns by name. Pass a table.")
    width = model.n_features_in_
    zero_based = model.zero_based_ if hasattr(model, "zero_based_") else uses_zero(file.path)
    for X, y in read_batches(file.path, width, zero_based):
        if X.shape[1] > width and not from_libsvm_file(model):
            warnings.warn(f"{file.name} has features past the model's {width}, which are ignored.", stacklevel=2)
            X = X[:, :width]
        for start in range(0, len(y), CHUNK_ROWS):
            labels = pl.Series("label", y[start : start + CHUNK_ROWS])
            yield Data(X[start : start + CHUNK_ROWS], labels if labelled else None, _as_written(labels))
