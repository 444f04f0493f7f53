"""Classification of the images in a folder. A fitted model also takes one image, or a table of paths."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

import margrave
from margrave.cli.columns import labels_in
from margrave.cli.data import CHUNK_ROWS, Data
from margrave.cli.output import Printout
from margrave.cli.tasks.base import frame_of
from margrave.cli.tasks.request import Request
from margrave.cli.tasks.supervised import Supervised
from margrave.io.folders import images_under, is_image, labelled_images
from margrave.workflows.targets import as_classes


class Images(Supervised):
    def fit(self, request: Request) -> tuple[Any, Printout]:
        if request.target is not None or request.task not in (None, "classification"):
            raise click.UsageError("A folder's classes are the names of its subfolders. Leave out --target and --task.")
        model, data = request.estimator(margrave.ImageClassifier), _labelled(request.data)
        if model.features.casefold() == "hog":
            model.features = "hog"
        return model.fit(data.X, data.y), self.describe(model)

    def read(self, model: BaseEstimator, data: str, target: str | None, excluded: Sequence[str] = ()) -> Data:
        if not os.path.isdir(data):
            if is_image(data):
                raise ValueError(f"{data} is one image, with no class. Pass a folder with a subfolder for each class.")
            return super().read(model, data, target, excluded)
        rows = _labelled(data)
        return Data(rows.X, as_classes(rows.y, model.classes_), rows.frame)

    def unlabelled(self, model: BaseEstimator, data: str, target: str | None, gaps: bool = False) -> Any:
        return _images(data) or super().unlabelled(model, data, target, gaps)

    def predictions(
        self, model: BaseEstimator, data: str, target: str | None, keep: Sequence[str]
    ) -> Iterator[pl.DataFrame]:
        if not (paths := _images(data)):
            yield from super().predictions(model, data, target, keep)
        elif target is not None or set(keep) - {"path"}:
            raise click.UsageError(
                "Images have no columns, and their paths are always written. Leave out --keep and --target."
            )
        for start in range(0, len(paths), CHUNK_ROWS):
            some = paths[start : start + CHUNK_ROWS]
            yield pl.DataFrame([_as_text("path", some), *frame_of(self.answers(model, some))])


def _images(data: str) -> list[Path]:
    """A table gives none."""
    return images_under(data) if os.path.isdir(data) else [Path(data)] * is_image(data)


def _labelled(folder: str) -> Data:
    paths, names = labelled_images(folder)
    frame = pl.DataFrame([_as_text("path", paths), _as_text("label", names)])
    return Data(np.array(paths, object), labels_in(frame["label"]), frame)


def _as_text(name: str, paths: Sequence[str | Path]) -> pl.Series:
    return pl.Series(name, [click.format_filename(path) for path in paths])


task = Images()
