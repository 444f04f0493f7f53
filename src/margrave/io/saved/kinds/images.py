"""`ImageClassifier`. A network is named and not stored, and a function has to be given again."""

import os
from dataclasses import replace
from typing import Any

from margrave.io.saved.kinds import auto
from margrave.io.saved.record import Record
from margrave.io.saved.settings import UserFunction
from margrave.workflows.images.classifier import ImageClassifier

CLASSES = (ImageClassifier,)
MIGRATIONS = auto.MIGRATIONS


def write(model: Any) -> dict[str, Any]:
    features = model.features
    return auto.write(model) | {
        "features": UserFunction("features", features) if callable(features) else os.fspath(features),
        "network_mark": model.network_mark_,
        "by_class": model.summary_.by_class,
        "confusions": [list(one) for one in model.summary_.confusions],
    }


def read(model: Any, record: Record) -> None:
    auto.read(model, record)
    features = record.value("features")
    record.check(isinstance(features, str) or callable(features), "features", "a name or a function")
    model.features = features
    model.network_mark_ = record.floats("network_mark", None) if "network_mark" in record else None
    confusions = [tuple(one) for one in record.value("confusions", list)]
    model.summary_ = replace(model.summary_, by_class=record.value("by_class", dict), confusions=confusions)
