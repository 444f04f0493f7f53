"""`TextClassifier`."""

from typing import Any

from margrave.io.saved.kinds import auto
from margrave.io.saved.kinds.parts import read_features, write_features
from margrave.io.saved.migration import Fields
from margrave.io.saved.record import Record
from margrave.workflows.text.classifier import TextClassifier
from margrave.workflows.text.multilabel import FORMS

CLASSES = (TextClassifier,)


def _from_1(fields: Fields) -> None:
    """Version 1 had one class for each text, and no embeddings."""
    auto.MIGRATIONS[1](fields)
    if fields["fitted"]:
        fields["fitted"]["always_labelled"] = True


MIGRATIONS = {1: _from_1}


def write(model: TextClassifier) -> dict[str, Any]:
    own = {"label_form": model.label_form_, "always_labelled": model.always_labelled_}
    return auto.write(model) | write_features(model.features, model.network_mark_) | own


def read(model: TextClassifier, record: Record) -> None:
    auto.read(model, record)
    model.features, model.network_mark_ = read_features(record)
    record.check((model.features is None) == (model.encoding_.embedding_width == 0), "features", "the encoding's")
    model.label_form_ = record.text("label_form", *FORMS) if "label_form" in record else None
    multilabel = model.estimator_.fitted_.scheme == "multilabel"
    record.check(multilabel == (model.label_form_ is not None), "label_form", "given just for a multi-label model")
    model.always_labelled_ = record.flag("always_labelled")
