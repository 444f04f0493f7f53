"""`ImageClassifier`. A network is named and not stored, and a function has to be given again."""

from dataclasses import replace
from typing import Any

from margrave.io.saved.kinds import auto
from margrave.io.saved.kinds.parts import read_features, write_features
from margrave.io.saved.record import Record
from margrave.workflows.images.classifier import ImageClassifier

CLASSES = (ImageClassifier,)
MIGRATIONS = auto.MIGRATIONS


def write(model: ImageClassifier) -> dict[str, Any]:
    return (
        auto.write(model)
        | write_features(model.features, model.network_mark_)
        | {
            "by_class": model.summary_.by_class,
            "confusions": [list(one) for one in model.summary_.confusions],
        }
    )


def read(model: ImageClassifier, record: Record) -> None:
    auto.read(model, record)
    model.features, model.network_mark_ = read_features(record)
    record.check(model.features is not None, "features", "a name or a function")
    confusions = [tuple(one) for one in record.value("confusions", list)]
    model.summary_ = replace(model.summary_, by_class=record.value("by_class", dict), confusions=confusions)
