"""Text with a token on each line and an empty line between sentences: CoNLL columns, and CoNLL-U."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

from margrave.io.atomic import FilePath
from margrave.io.text import lines_of

Cells = tuple[str, ...]

_CELL = re.compile(r"[^ \t]+")
_METADATA = re.compile(r"# *\w[\w. -]*[=:]\s")
# The lines of CoNLL-U that are no words: tokens of several words, and empty nodes.
_NO_WORD = re.compile(r"\d+[-.]\d+")


class Sentence(NamedTuple):
    """The ten columns of CoNLL-U, each with an item for each word. A head counts from 1; the root's is 0."""

    id: list[int]
    form: list[str]
    lemma: list[str]
    upos: list[str]
    xpos: list[str]
    feats: list[str]
    head: list[int | None]
    deprel: list[str]
    deps: list[str]
    misc: list[str]


@dataclass(frozen=True)
class Document:
    """A file's lines, the cells of those that are tokens, and which lines each sentence's tokens are."""

    name: str
    lines: list[str]
    cells: list[Cells]
    sentences: list[list[int]]
    # The number of cells that most lines have.
    width: int

    @property
    def is_conllu(self) -> bool:
        return self.width == len(Sentence._fields) and self.cells[self.sentences[0][0]][0].startswith(("1", "0."))

    def columns(self) -> list[tuple[list[str], ...]]:
        return [tuple(map(list, zip(*map(self.cells.__getitem__, own), strict=True))) for own in self.sentences]

    def words_only(self) -> "Document":
        """CoNLL-U, with its words' numbers checked."""
        if not self.is_conllu:
            raise ValueError(
                f"{self.name} is not CoNLL-U, whose lines have 10 columns with tabs between them and start with the "
                f"word's number. Line {self.sentences[0][0] + 1} has {self.width}."
            )
        sentences = [[at for at in own if not _NO_WORD.fullmatch(self.cells[at][0])] for own in self.sentences]
        for own in sentences:
            for number, at in enumerate(own, 1):
                given, head = self.cells[at][0], self.cells[at][6]
                if given != str(number):
                    self._refuse(at, f"is word {number}, but has the number {given!r}. Is a line missing or extra?")
                if head != "_" and not (head.isdecimal() and int(head) <= len(own)):
                    self._refuse(at, f"has the head {head!r}. It must be _, or from 0 to the sentence's {len(own)}.")
        return replace(self, sentences=list(filter(None, sentences)))

    def _refuse(self, at: int, fault: str) -> None:
        raise ValueError(f"Line {at + 1} of {self.name} {fault}")


def read_conll(path: FilePath) -> list[tuple[list[str], ...]]:
    """Read a file of columns, such as those of CoNLL-2000 and CoNLL-2003. Each sentence is a tuple of its columns.

    Spaces or tabs separate the columns. Comments before a sentence and `-DOCSTART-` lines are left out. The file may be
    compressed with gzip, bzip2 or xz.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("tiny.txt").write_text("Prices NNS B-NP\\nrose VBD B-VP\\n\\nYes UH B-INTJ\\n")
    >>> words, tags, chunks = read_conll("tiny.txt")[0]
    >>> words, chunks
    (['Prices', 'rose'], ['B-NP', 'B-VP'])
    """
    return read_document(path, str(path)).columns()


def read_conllu(path: FilePath) -> list[Sentence]:
    """Read CoNLL-U, which may be compressed. Each sentence has the columns `form`, `upos`, `head` and so on, as lists.

    Comments, empty nodes and the lines for tokens of several words are left out. A head of `_` is None.
    """
    return sentences_of(read_document(path, str(path)).words_only())


def sentences_of(document: Document) -> list[Sentence]:
    sentences: list[Any] = list(map(list, document.columns()))
    for own in sentences:
        own[0], own[6] = list(map(int, own[0])), [None if head == "_" else int(head) for head in own[6]]
    return list(map(Sentence._make, sentences))


def read_document(path: FilePath, name: str) -> Document:
    """Any run of spaces and tabs separates cells; or, if that leaves the lines uneven, only tabs do."""
    lines = lines_of(path)
    document = _grouped(name, lines, list(map(tuple, map(_CELL.findall, lines))))
    if (at := _uneven(document)) is not None and "\t" in lines[document.sentences[0][0]].strip():
        document = _grouped(name, lines, list(map(_between_tabs, lines)))
        at = _uneven(document)
    if at is not None:
        raise ValueError(
            f"Line {at + 1} of {name} has {len(document.cells[at])} columns, and most have {document.width}: "
            f"{lines[at][:60]!r}. Give each token a line with every column, and put an empty line between sentences."
        )
    return document


def _grouped(name: str, lines: list[str], cells: list[Cells]) -> Document:
    """A token may be "#", so a comment is told by its place, and by its form or its number of cells."""
    widths = Counter(len(own) for own in cells if own and own[0][0] != "#")
    width, sentences = max(widths, key=widths.__getitem__, default=0), []
    for filled, run in groupby(range(len(lines)), lambda at: bool(cells[at]) and cells[at][0] != "-DOCSTART-"):
        own, first = list(run) if filled else [], 0
        for at in own:
            token = len(cells[at]) == width and width != len(Sentence._fields) and not _METADATA.match(lines[at])
            if token or not cells[at][0].startswith("#"):
                break
            first += 1
        if own[first:]:
            sentences.append(own[first:])
    if not sentences:
        raise ValueError(f"{name} has no tokens. Give each a line, and put an empty line between sentences.")
    return Document(name, lines, cells, sentences, width)


def _between_tabs(line: str) -> Cells:
    return tuple(cell.strip(" ") for cell in line.strip(" \t").split("\t")) if line.strip() else ()


def _uneven(document: Document) -> int | None:
    """The first token whose number of cells is not the usual one."""
    width = document.width
    return next((at for own in document.sentences for at in own if len(document.cells[at]) != width), None)
