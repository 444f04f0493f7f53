"""`save` and `load`."""

import json
import os
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from sklearn.base import BaseEstimator

from margrave.io.atomic import FilePath, writing
from margrave.io.saved import container
from margrave.io.saved.container import Refusal
from margrave.io.saved.models import ModelDecoder, ModelEncoder, check_fitted, check_savable, has_kind, is_fitted


def save(model: BaseEstimator, path: FilePath) -> None:
    """Write a fitted model to one file, which every later release opens.

    The file holds arrays and JSON: no code, and no training rows but the support vectors. It takes the place of
    any file at `path` only once it is whole.

    Parameters
    ----------
    model : fitted estimator
        Any of Margrave's models, a `Pipeline` of scikit-learn's scalers that ends in one, or a search over either.
    path : str or path

    Examples
    --------
    >>> from margrave import SVC, load, save
    >>> save(SVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]), "model.margrave")
    >>> load("model.margrave").predict([[4.5]]).tolist()
    ['b']
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("The model comes first, and then the path: save(model, path).")
    check_savable(model)
    check_fitted(model)
    encoder = ModelEncoder()
    manifest = container.manifest_of(encoder.encode(model), version("margrave"))
    try:  # A file that would not open must never replace one that does.
        ModelDecoder(encoder.arrays, encoder.functions).decode(json.loads(manifest)["model"])
    except ValueError as error:
        raise ValueError(f"The model cannot be saved, as {error}. Was it changed after fit? Fit it again.") from error
    with writing(path) as file:
        container.write(file, manifest, encoder.arrays)


def load(
    path: FilePath, *, kernel: Callable[[Any, Any], Any] | None = None, features: Callable[[Any], Any] | None = None
) -> BaseEstimator:
    """Open a model that `save` wrote. It predicts the same bits, and no code from the file is run.

    A model file of LIBSVM or LIBLINEAR opens too, as the estimator that predicts as that library does.

    Parameters
    ----------
    path : str or path
    kernel : callable, optional
        The kernel function, if the model was fitted with one.
    features : callable, optional
        The function of an `ImageClassifier`, if it was fitted with one.

    Raises
    ------
    ValueError
        If the file is cut short, altered, from a newer release, or no model at all.
    """
    name, functions = os.fspath(path), {"kernel": kernel, "features": features}
    with open(path, "rb") as file:
        if file.read(len(container.MAGIC)) != container.MAGIC:
            _refuse_unused(name, functions, set())
            return _foreign(name)
        try:
            node, arrays, format_version = container.read(file)
            decoder = ModelDecoder(arrays, functions, format_version)
            model = decoder.decode(node)
            if not (has_kind(model) and is_fitted(model)):
                raise ValueError("it holds no fitted model")
        except Refusal as error:
            raise ValueError(f"{name} cannot be opened: {error}.") from None
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # ZIP, JSON, NumPy and SciPy each have their own ways to fail on wrong bytes.
            cause = error if type(error) is ValueError else f"it is cut short or altered ({error})"
            raise ValueError(f"{name} is damaged: {cause}. Use another copy, or save the model again.") from error
    _refuse_unused(name, functions, decoder.used)
    return model


def _refuse_unused(name: str, functions: dict[str, Any], used: set[str]) -> None:
    for parameter, function in functions.items():
        if function is not None and parameter not in used:
            raise ValueError(f"The model in {name} has no callable {parameter}. Leave out {parameter}=.")


def _foreign(name: str) -> Any:
    from margrave.io.libsvm.header import library_of
    from margrave.io.libsvm.importing import estimator_of
    from margrave.io.libsvm.linear_estimators import linear_estimator_of
    from margrave.io.libsvm.linear_models import read_linear_model
    from margrave.io.libsvm.models import read_model

    if (library := library_of(name)) is None:
        raise ValueError(
            f"{name} is not a Margrave model. Pass a file that margrave.save, margrave fit, LIBSVM or LIBLINEAR wrote."
        )
    return estimator_of(read_model(name)) if library == "LIBSVM" else linear_estimator_of(read_linear_model(name))
