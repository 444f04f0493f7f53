"""The kinds of model that a file can hold, each with the module here that declares its fields.

A module has `CLASSES`; `write(model)`, which returns the fitted fields by their names in docs/format.md; and
`read(model, record)`, which checks them and sets them on a model that already has its parameters and columns.
A field may hold plain values, arrays, sparse matrices and other models.

When a kind's fields change, the module's `MIGRATIONS` gains the step from the last released version (see
`margrave.io.saved.migration`), so that `read` knows only the current fields. A new parameter needs no step, since one
that a file lacks takes its default.
"""

_MODULES = {
    "auto": "AutoSVC AutoSVR",
    "images": "ImageClassifier",
    "forecast": "Forecaster",
    "kernel": "SVC NuSVC SVR NuSVR OneClassSVM SVDD",
    "linear": "LinearSVC LinearSVR LinearOneClassSVM",
    "metric": "MetricLearner",
    "novelty": "NoveltyDetector",
    "pipeline": "Pipeline",
    "scalers": "MaxAbsScaler MinMaxScaler Normalizer PowerTransformer QuantileTransformer RobustScaler StandardScaler",
    "search": "SVMSearchCV GridSearchCV RandomizedSearchCV",
    "streaming": "StreamingSVC StreamingSVR",
    "structured": "StructuredSVM",
    "text": "TextClassifier",
    "thresholds": "FixedThresholdClassifier TunedThresholdClassifierCV",
}
KINDS = {kind: module for module, kinds in _MODULES.items() for kind in kinds.split()}
