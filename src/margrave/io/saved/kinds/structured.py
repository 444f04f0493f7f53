"""`StructuredSVM` with a built-in structure."""

from typing import Any

import numpy as np
from scipy import sparse

from margrave.estimators.structured import StructuredSVM
from margrave.io.saved.kinds.parts import read_certificate, write_certificate
from margrave.io.saved.record import Record
from margrave.io.saved.settings import is_builtin_structure
from margrave.structures import Graph, MultiLabel, Tree
from margrave.structures.columns import Columns
from margrave.structures.vocabulary import Vocabulary

CLASSES = (StructuredSVM,)


def write(model: StructuredSVM) -> dict[str, Any]:
    structure = model.structure_
    if not is_builtin_structure(structure):
        raise TypeError(f"The structure {type(structure).__name__} is code, which no model file holds. Use pickle.")
    if type(structure) is not type(model.structure):
        raise ValueError(f"The model was fitted with {structure!r}, but its structure has been changed. Fit it again.")
    known, used = vars(structure), np.flatnonzero(model.coef_)  # Each structure learns attributes of its own.
    columns: Columns = known["columns_"]
    return {
        "weights": sparse.csr_array((model.coef_[used], used, [0, len(used)]), (1, len(model.coef_))),
        "columns": columns.width,
        "vocabulary": columns.vocabulary and _write_vocabulary(columns.vocabulary),
        "classes": known.get("classes_"),
        "pairs": known.get("pairs_"),
        "edge_columns": known.get("edge_width_"),
        "certificate": write_certificate(model.certificate_),
        "iterations": model.n_iter_,
        "layout": vars(model).get("layout_"),
    }


def _write_vocabulary(vocabulary: Vocabulary) -> dict[str, Any]:
    numbers = {name: number for number, name in enumerate(dict.fromkeys(vocabulary.names))}
    name_of = np.array(list(map(numbers.get, vocabulary.names)), np.int32)
    return {"names": list(numbers), "name_of": name_of, "texts": vocabulary.texts}


def read(model: StructuredSVM, record: Record) -> None:
    record.check(is_builtin_structure(model.structure), "structure", "a built-in one")
    structure: Any = type(model.structure)()
    width = record.count("columns")
    vocabulary = _read_vocabulary(record.record("vocabulary"), width) if "vocabulary" in record else None
    structure.columns_ = Columns(width, vocabulary)
    if isinstance(structure, MultiLabel):
        structure.pairs_ = _read_pairs(record)
    elif not isinstance(structure, Tree):
        structure.classes_ = record.array("classes", None)
        record.check(len(structure.classes_) > 1, "classes", "several labels")
    if isinstance(structure, Graph):
        structure.edge_width_ = record.count("edge_columns", 1)
        structure.exact = len(structure.classes_) == 2
    model.structure_, model.coef_ = structure, record.csr("weights", 1, structure.weight_count).toarray()[0]
    model.certificate_, model.n_iter_ = read_certificate(record.record("certificate")), record.count("iterations")
    if "layout" in record:
        layout = record.record("layout")
        inputs = layout.indices("inputs", None, below=layout.count("width", 1))
        layout.check(len(inputs) and layout.count("target") < layout.count("width"), "target", "among the columns")
        layout.flag("conllu")
        model.layout_ = record.value("layout")


def _read_vocabulary(record: Record, width: int) -> Vocabulary:
    names, texts = record.texts("names"), record.value("texts", list)
    record.check(len(texts) == width and set(map(type, texts)) <= {str, type(None)}, "texts", f"{width} texts or nulls")
    name_of = record.indices("name_of", width, below=len(names))
    vocabulary = Vocabulary(list(map(names.__getitem__, name_of.tolist())), texts)
    record.check(len(vocabulary.names) == width, "texts", "free of repeats")
    return vocabulary


def _read_pairs(record: Record) -> Any:
    count = len(record.array("pairs", None, 2))
    pairs = np.ascontiguousarray(record.indices("pairs", count, 2, below=count + 1), np.intp)
    place = np.full(count + 1, count + 1)
    place[[0, *pairs[:, 1]]] = np.arange(count + 1)
    record.check(place.max() == count and (place[pairs[:, 0]] < place[pairs[:, 1]]).all(), "pairs", "a tree from 0")
    return pairs
