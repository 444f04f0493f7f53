"""The libraries and settings that race."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sklearn.multiclass import OneVsRestClassifier

from benchmarks import adapters

OURS = "margrave"


@dataclass(frozen=True)
class Contender:
    """A module of estimators, with the cache and the input type that it runs with."""

    name: str
    module: str
    cache_size: int | None = None
    float32: bool = False
    adapter: str | None = None  # The class of `benchmarks.adapters` that stands in for the module.

    @property
    def installed(self) -> bool:
        return find_spec(self.module.partition(".")[0]) is not None

    def build(self, estimator: str, params: dict[str, Any]) -> Any | None:
        """The unfitted model, or None where the library has no such estimator."""
        library = getattr(adapters, self.adapter) if self.adapter else import_module(self.module)
        kind = getattr(library, estimator, None)
        if kind is None:
            return None
        accepted = kind().get_params()
        params = dict(params)
        if self.cache_size is not None and "cache_size" in accepted:
            params["cache_size"] = self.cache_size
        if "multi_class" not in accepted and params.pop("multi_class", None) == "ovr":
            return OneVsRestClassifier(kind(**params))
        return kind(**params)


CONTENDERS = {
    contender.name: contender
    for contender in [
        Contender(OURS, "margrave"),
        Contender("scikit-learn", "sklearn.svm", cache_size=2000),
        Contender("intelex", "sklearnex.svm"),
        Contender("intelex-float32", "sklearnex.svm", float32=True),
        Contender("intelex-cache", "sklearnex.svm", cache_size=4000, float32=True),
        Contender("snapml", "snapml", adapter="SnapML"),
        Contender("rehline", "rehline", adapter="ReHLine"),
    ]
}
