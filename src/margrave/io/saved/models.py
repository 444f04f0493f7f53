"""Models as values: a kind, its parameters, its columns, and the fields that the kind's module declares."""

from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array
from margrave.estimators.estimator import without_threshold
from margrave.io.saved import settings
from margrave.io.saved.container import VERSION, Refusal
from margrave.io.saved.kinds import KINDS
from margrave.io.saved.migration import Fields, migrate
from margrave.io.saved.record import Record, fields_of
from margrave.io.saved.settings import FileOnly, Settings, UserFunction
from margrave.io.saved.values import Decoder, Encoder
from margrave.models.compression import Compression

_COMPRESSION = "n_vectors original_vectors agreement rms_error max_error rows measured_on"


def kind_named(name: str) -> tuple[Any, Any]:
    """The module of a kind in `KINDS`, and its class."""
    module = import_module(f"margrave.io.saved.kinds.{KINDS[name]}")
    return module, next(kind for kind in module.CLASSES if kind.__name__ == name)


def kind_of(kind: type) -> str | None:
    """The name in `KINDS` of a class, or of its nearest base that has one."""
    names = (base.__name__ for base in kind.__mro__ if base.__name__ in KINDS and base is kind_named(base.__name__)[1])
    return next(names, None)


def has_kind(value: object) -> bool:
    """A subclass has none, as it would come back without its own behaviour."""
    name = type(value).__name__
    return name in KINDS and type(value) is kind_named(name)[1]


def check_fitted(model: BaseEstimator) -> None:
    """A `FixedThresholdClassifier` around a fitted model needs no fit of its own."""
    check_is_fitted(without_threshold(model) if hasattr(model, "threshold") else model)


def is_fitted(model: BaseEstimator) -> bool:
    with suppress(NotFittedError):
        check_fitted(model)
        return True
    return False


def check_savable(model: BaseEstimator) -> None:
    if not has_kind(model):
        raise TypeError(
            f"A {type(model).__module__}.{type(model).__name__} cannot be saved. A file holds Margrave's own models, "
            "alone, in a search or a threshold wrapper, or in a Pipeline after scalers. "
            "For scikit-learn's SVM, see margrave.from_sklearn."
        )


def common_fields(model: BaseEstimator) -> Fields:
    """What a fitted model of any kind may know, beside the kind's own fields."""
    known = vars(model)
    names = known.get("feature_names_in_")
    return {
        "features": known.get("n_features_in_"),
        "feature_names": None if names is None else names.tolist(),
        **({"target_name": known["target_name_"]} if "target_name_" in known else {}),
        **({"zero_based": known["zero_based_"]} if "zero_based_" in known else {}),
        **({"compression": fields_of(known["compression_"], _COMPRESSION)} if "compression_" in known else {}),
    }


class ModelEncoder(Encoder):
    """`functions` are the user's own that the fitted model needs, by name, once they have been met."""

    _in_settings = False

    def __init__(self) -> None:
        super().__init__()
        self.functions: dict[str, Any] = {}

    def other(self, value: Any) -> Any:
        if isinstance(value, Settings):
            return self._within(value.value, in_settings=True)
        if isinstance(value, UserFunction):
            self.functions[value.name] = value.function
            return {f"${value.name}": []}
        if isinstance(value, FileOnly):
            return self.encode(value.compute())
        if has_kind(value):
            return {"$model": self._within(self._fields(value), in_settings=False)}
        if not self._in_settings:
            return super().other(value)
        needed = next((name for name, function in self.functions.items() if function is value), None)
        tag, content = (f"${needed}", []) if needed else settings.encoded(value)
        return {tag: self.encode(content)}

    def _within(self, value: Any, in_settings: bool) -> Any:
        before, self._in_settings = self._in_settings, in_settings
        node = self.encode(value)
        self._in_settings = before
        return node

    def _fields(self, model: BaseEstimator) -> dict[str, Any]:
        """A model among the settings is written unfitted, since its fit may hold rows that no prediction needs."""
        name, parameters = type(model).__name__, model.get_params(deep=False)
        fitted = not self._in_settings and is_fitted(model)
        # A pipeline keeps its fitted steps in a parameter.
        steps = {"steps": model.steps} if fitted and isinstance(model, Pipeline) else {}
        return {
            "kind": name,
            **(common_fields(model) if fitted else {}),
            # Before the parameters, where the same kernel may turn up again.
            "fitted": kind_named(name)[0].write(model) if fitted else None,
            "parameters": {key: Settings(value) for key, value in parameters.items()} | steps,
        }


class ModelDecoder(Decoder):
    """`used` names the `functions` that the file asked for."""

    def __init__(self, arrays: Sequence[Array], functions: dict[str, Any], version: int = VERSION) -> None:
        super().__init__(arrays)
        self._version = version
        self._functions, self.used = functions, set[str]()

    def tagged(self, tag: str, content: Any) -> Any:
        if tag == "$model":
            return _model(self.decode(content), self._version)
        if tag in ("$kernel", "$features"):
            if not callable(self._functions.get(name := tag[1:])):
                raise Refusal(f"its {name} is a function, which no file holds. Pass it again: load(path, {name}=...)")
            self.used.add(name)
            return self._functions[name]
        if tag in settings.READERS and isinstance(content, list):
            return settings.READERS[tag](*self.decode(content))
        return super().tagged(tag, content)


def _model(fields: Fields, version: int) -> BaseEstimator:
    record = Record(fields, "model")
    name = record.text("kind")
    if name not in KINDS:
        raise Refusal(f"it holds a {name!r:.40}, which this release does not know. Upgrade Margrave")
    module, kind = kind_named(name)
    migrate(fields, version, getattr(module, "MIGRATIONS", {}))
    parameters = record.value("parameters", dict)
    # scikit-learn's parameters come and go between its releases, so those that it no longer has are passed over.
    unknown = parameters.keys() - signature(kind).parameters.keys()
    if unknown and not kind.__module__.startswith("sklearn."):
        raise Refusal(f"its {name} has the parameter {min(unknown)!r:.40} of a newer release. Upgrade Margrave")
    model = kind(**{key: value for key, value in parameters.items() if key not in unknown})
    restore(model, record)
    return model


def restore(model: BaseEstimator, record: Record) -> None:
    """Give a model that has its parameters the rest of its fields."""
    if "features" in record:
        model.n_features_in_ = record.count("features", 1)
    if "feature_names" in record:
        model.feature_names_in_ = np.array(record.texts("feature_names", vars(model).get("n_features_in_")), object)
    if record.has("target_name"):
        model.target_name_ = record.value("target_name", str, type(None))
    if "zero_based" in record:
        model.zero_based_ = record.value("zero_based", bool)
    if "compression" in record:
        model.compression_ = _compression(record.record("compression"))
    if "fitted" in record:
        name = record.text("kind")
        kind_named(name)[0].read(model, Record(record.value("fitted"), name))


def _compression(record: Record) -> Compression:
    return Compression(
        n_vectors=record.count("n_vectors"),
        original_vectors=record.count("original_vectors"),
        agreement=record.number("agreement"),
        rms_error=record.number("rms_error"),
        max_error=record.number("max_error"),
        rows=record.count("rows"),
        measured_on=record.text("measured_on", "X", "support vectors"),
    )
