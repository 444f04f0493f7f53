"""The images that a model finds hardest, side by side."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from margrave.arrays import Array
from margrave.runtime.messages import listed, parameter
from margrave.runtime.plots import PLAIN, new_figure
from margrave.workflows.images.pictures import picture_of
from margrave.workflows.targets import target_column

COLUMNS = 4
# The longest side of a picture in the figure, in pixels.
SIDE = 256


def plot_mistakes(images: Array, y: Any, model: BaseEstimator, count: int) -> Any:
    chances, classes = model.predict_proba(images), model.classes_.tolist()
    labels = target_column(y, len(images), "plot_mistakes")[0].tolist()
    if unknown := [label for label in dict.fromkeys(labels) if label not in classes]:
        raise ValueError(
            f"{parameter('y')} has {listed(unknown)}, but the classes are {listed(classes, 20)}. Leave those out."
        )
    own = chances[np.arange(len(labels)), [classes.index(label) for label in labels]]
    worst = own.argsort(kind="stable")[:count]
    rows = -(-len(worst) // COLUMNS)
    figure = new_figure((2.2 * COLUMNS, 2.5 * rows), "plot_mistakes()")
    for place, at in enumerate(worst, 1):
        picture, taken = picture_of(images[at], SIDE).convert("RGB"), model.decide(chances[at])
        picture.thumbnail((SIDE, SIDE))
        ax: Any = figure.add_subplot(rows, COLUMNS, place)
        ax.imshow(picture)
        ax.set_title(f"{at}: {labels[at]}\ntaken for {classes[taken]} ({chances[at, taken]:.0%})", size=9, **PLAIN)
        ax.set_axis_off()
    return figure
