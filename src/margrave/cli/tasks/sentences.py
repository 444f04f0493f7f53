"""Tagging and parsing the sentences of CoNLL files."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

import click
import numpy as np
import polars as pl

import margrave
from margrave.cli.output import Printout, destination, titled, write_table
from margrave.cli.tasks.base import Task
from margrave.cli.tasks.request import Request
from margrave.estimators.structured import StructuredSVM
from margrave.io.conll import Document, Sentence, read_document, sentences_of
from margrave.io.tables import open_data
from margrave.structures import Chain, Tree, arc_features, attachment_score, chunk_f1, token_features
from margrave.structures.builtin import matches
from margrave.structures.metrics import marks_chunks
from margrave.structures.tree import tree_fault

FORM, UPOS, HEAD, DEPREL = map(Sentence._fields.index, ("form", "upos", "head", "deprel"))
# C is chosen from COSTS on one sentence in HELD_OUT, by fits that stop at a duality gap of SEARCH_TOL percent.
COSTS = {"tag": [0.03, 0.1, 0.3], "parse": [0.01, 0.03, 0.1]}
HELD_OUT = 10
SEARCH_TOL = 20.0
# Sentences whose features are held together to predict them.
BATCH = 500
TITLES = {"chunk_f1": "Chunk F1", "accuracy": "Accuracy", "attachment_score": "Attachment"}


@dataclass(frozen=True)
class Roles:
    """The columns of the training file that a model reads, the words first, and the one that it predicts."""

    conllu: bool
    width: int
    inputs: Any
    target: int

    @property
    def parses(self) -> bool:
        return self.conllu and self.target == HEAD

    def features(self, document: Document) -> Iterator[Any]:
        if document.is_conllu != self.conllu or document.width <= max(self.inputs):
            form = "CoNLL-U" if self.conllu else f"plain columns, at least {max(self.inputs) + 1} of them"
            found = "is CoNLL-U" if document.is_conllu else f"has {document.width}"
            raise ValueError(f"The model reads {form}, as in its training file, but {document.name} {found}.")
        for sentence, lines in zip(document.columns(), document.sentences, strict=True):
            try:
                if self.parses and set(sentence[UPOS]) == {"_"}:
                    raise ValueError("It has no UPOS tags, which a parser needs. Add them with a model of --task tag.")
                yield (arc_features if self.parses else token_features)(*(sentence[at] for at in self.inputs))
            except ValueError as error:
                raise ValueError(f"At line {lines[0] + 1} of {document.name}: {error}") from None

    def answers(self, document: Document) -> list[Any]:
        if document.width <= self.target:
            raise ValueError(
                f"{document.name} has {document.width} columns, so no answers in column {self.target + 1}."
            )
        Y = [sentence[self.target] for sentence in (sentences_of(document) if self.parses else document.columns())]
        for y, lines in zip(Y, document.sentences, strict=True):
            if self.parses and (fault := "a word with no head" if None in y else tree_fault(y)):
                raise ValueError(f"The sentence at line {lines[0] + 1} of {document.name} has {fault}. Mend its heads.")
        return Y

    def scores(self, Y: Sequence[Any], predicted: Sequence[Any]) -> dict[str, float]:
        """The one that matters most comes first."""
        if self.parses:
            return {"attachment_score": attachment_score(Y, predicted)}
        labels = {*chain.from_iterable(Y), *chain.from_iterable(predicted)}
        chunked = all(map(marks_chunks, labels))
        accuracy = {"accuracy": float(matches(Y, predicted)[1].mean())}
        return {"chunk_f1": chunk_f1(Y, predicted)} | accuracy if chunked else accuracy


class Sentences(Task):
    def fit(self, request: Request) -> tuple[Any, Printout]:
        model = request.estimator(StructuredSVM, "drop", structure=Tree() if request.task == "parse" else Chain())
        document = _document(request.data, conllu=request.task == "parse")
        roles = _roles(document, request)
        Y, X = roles.answers(document), list(roles.features(document))
        chosen = Printout("", {})
        if "C" not in request.options:
            chosen = _choose_cost(model, X, Y, roles)
        model.fit(X, Y).layout_ = asdict(roles)
        return model.set_params(verbose=0), _counted(Y) + self.describe(model) + chosen

    def predict(
        self,
        model: StructuredSVM,
        data: str,
        target: str | None,
        keep: Sequence[str],
        output: str | None,
        as_json: bool,
    ) -> None:
        if keep or target:
            raise click.UsageError("A tagger or parser keeps every column. Leave out --keep and --target.")
        roles = _roles_of(model)
        document = _document(data, roles.conllu)
        predicted = _predicted(model, roles, document)
        if as_json or {".csv", ".json"} & set(Path((output or "").lower()).suffixes):
            write_table([_table(document, roles, predicted)], output, as_json)
            return
        with destination(output) as file:
            file.write("\n".join([*_filled(document, roles, predicted), ""]).encode())

    def evaluate(self, model: StructuredSVM, data: str, target: str | None) -> Printout:
        roles = _roles_of(model)
        document = _document(data, roles.conllu)
        if target is not None and not roles.parses:
            roles = replace(roles, target=_column(document, target))
        Y = roles.answers(document)
        structure = model.structure_
        if isinstance(structure, Chain) and set(chain.from_iterable(Y)).isdisjoint(structure.classes_.tolist()):
            raise ValueError(
                f"Column {roles.target + 1} of {document.name} has none of the model's labels. Name the column of "
                "true answers with --target."
            )
        scores = roles.scores(Y, _predicted(model, roles, document))
        return _counted(Y) + Printout(titled(*((TITLES[name], f"{one:.4f}") for name, one in scores.items())), scores)

    def describe(self, model: StructuredSVM) -> Printout:
        structure, roles = model.structure_, vars(model).get("layout_")
        task = "structured" if roles is None else "parse" if isinstance(structure, Tree) else "tag"
        classes, used = getattr(structure, "classes_", None), np.count_nonzero(model.coef_)
        text = titled(
            ("Task", f"{task}, by StructuredSVM({structure!r}, C={model.C:g})"),
            *([] if classes is None else [("Labels", len(classes))]),
            ("Weights", f"{used:,} that are not zero"),
            ("Solution", model.certificate_),
        )
        facts = {"model": "StructuredSVM", "task": task, "structure": type(structure).__name__, "C": model.C}
        return Printout(text, {**facts, "classes": classes, "n_weights": used, "certificate": model.certificate_})

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError("This command does not take a StructuredSVM. Use predict, evaluate or inspect.")

    read = unlabelled = _refuse


def _document(path: str, conllu: bool) -> Document:
    with open_data(path) as file:
        document = read_document(file.path, file.name)
    return document.words_only() if conllu or document.is_conllu else document


def _column(document: Document, name: str) -> int:
    if document.is_conllu and name.lower() in Sentence._fields:
        return Sentence._fields.index(name.lower())
    if not (name.isdecimal() and 1 <= int(name) <= document.width):
        named = ", or a name such as upos or xpos" * document.is_conllu
        raise ValueError(f"{document.name} has no column {name!r}. Give a number from 1 to {document.width}{named}.")
    return int(name) - 1


def _roles(document: Document, request: Request) -> Roles:
    """A tagger of plain columns reads those before its target."""
    usual = HEAD if request.task == "parse" else UPOS if document.is_conllu else document.width - 1
    target = usual if request.target is None else _column(document, request.target)
    drop = {_column(document, name) for names in request.options.get("drop", ()) for name in names.split(",")}
    if document.is_conllu and (drop or target <= FORM or (target == HEAD) != (usual == HEAD)):
        raise ValueError("In CoNLL-U, --task parse predicts heads, and --task tag a column of tags. None is dropped.")
    read = [FORM, UPOS][: 1 + (target == HEAD)] if document.is_conllu else sorted({*range(target)} - drop)
    if not read:
        raise ValueError(
            f"{document.name} has no column of words before its labels. Separate the columns by spaces or tabs."
        )
    return Roles(document.is_conllu, document.width, np.array(read), target)


def _roles_of(model: StructuredSVM) -> Roles:
    if not hasattr(model, "layout_"):
        raise ValueError(
            "This StructuredSVM was fitted in Python, on features that the command cannot make. Use Python."
        )
    return Roles(**model.layout_)


def _choose_cost(model: StructuredSVM, X: list[Any], Y: list[Any], roles: Roles) -> Printout:
    costs, held = COSTS["parse" if roles.parses else "tag"], np.arange(len(X)) % HELD_OUT == HELD_OUT - 1
    if not held.any():
        model.C = costs[-1]
        return Printout("", {})
    search = margrave.SVMSearchCV(
        StructuredSVM(model.structure, tol=max(model.tol, SEARCH_TOL)),
        {"C": costs},
        cv=[(np.flatnonzero(~held), np.flatnonzero(held))],
        scoring=lambda fitted, X, Y: next(iter(roles.scores(Y, fitted.predict(X)).values())),
        refit=False,
        error_score="raise",
        verbose=model.verbose,
    ).fit(X, Y)
    model.C, metric = search.best_params_["C"], next(iter(roles.scores(Y, Y)))
    text = f"{TITLES[metric]} {search.best_score_:.4f} on every tenth sentence, which chose C"
    return Printout(titled(("Held out", text)), {"metric": metric, "score": search.best_score_})


def _counted(Y: list[Any]) -> Printout:
    tokens = sum(map(len, Y))
    return Printout(
        titled(("Data", f"{len(Y):,} sentences, {tokens:,} tokens")), {"sentences": len(Y), "tokens": tokens}
    )


def _predicted(model: StructuredSVM, roles: Roles, document: Document) -> list[list[Any]]:
    starts = range(0, len(document.sentences), BATCH)
    parts = (replace(document, sentences=document.sentences[first : first + BATCH]) for first in starts)
    return [y.tolist() for part in parts for y in model.predict(list(roles.features(part)))]


def _filled(document: Document, roles: Roles, predicted: list[list[Any]]) -> list[str]:
    """The file's lines with the predictions: in their own column of CoNLL-U, or else in one more."""
    lines = document.lines.copy()
    for at, answer in zip(chain.from_iterable(document.sentences), chain.from_iterable(predicted), strict=True):
        if roles.conllu:
            cells = dict(enumerate(document.cells[at])) | {roles.target: str(answer)}
            relation = {DEPREL: "dep" if answer else "root", DEPREL + 1: "_"} if roles.parses else {}
            lines[at] = "\t".join((cells | relation).values())
        else:
            lines[at] = lines[at].rstrip(" \t") + ("\t" if "\t" in lines[at] else " ") + answer
    return lines


def _table(document: Document, roles: Roles, predicted: list[list[Any]]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "sentence": [number for number, own in enumerate(predicted, 1) for _ in own],
            "word": [document.cells[at][roles.inputs[0]] for at in chain.from_iterable(document.sentences)],
            "prediction": list(chain.from_iterable(predicted)),
        }
    )


task = Sentences()
