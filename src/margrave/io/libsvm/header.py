"""The named fields with which the model files of LIBSVM and LIBLINEAR begin."""

from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np

from margrave.arrays import Array, Vector
from margrave.io.atomic import FilePath
from margrave.io.compression import reading
from margrave.io.libsvm.lines import HIGHEST_INDEX, Lines, parse
from margrave.io.text import reading_text

_FIRST_FIELDS = {b"svm_type": "LIBSVM", b"solver_type": "LIBLINEAR"}
_PREFIXES = {"LIBSVM": "svm", "LIBLINEAR": "linear"}


def library_of(path: FilePath) -> str | None:
    """The name of the library whose models start as this file does, if either's do."""
    with reading(path) as file:
        start = file.read(64).removeprefix(BOM_UTF8).lstrip()
    return next((library for field, library in _FIRST_FIELDS.items() if start.startswith(field)), None)


class ModelFile:
    """The `known` fields up to the line `last`, each checked as it is taken, and then the lines of numbers."""

    def __init__(self, path: FilePath, library: str, known: Collection[str], last: str) -> None:
        if (found := library_of(path)) != library:
            remedy = f"Use {_PREFIXES[found]}-predict" if found else f"Pass one that {_PREFIXES[library]}-train wrote"
            raise ValueError(f"{path} is not a {library} model. {remedy}.")
        self.path, self._line, self.fields = path, 0, dict[str, list[str]]()
        with reading_text(path) as text:
            for line in text:
                self._line += 1
                name, *words = line.split() or [""]
                if name == last:
                    break
                if name and name not in known:
                    raise self.damage(f"line {self._line} has the unknown field {name[:20]!r}")
                self.fields[name] = words
            else:
                raise self.damage(f"it ends before the line {last!r}")
            self._body = text.read().encode()
        if not (self._body or line.encode()).endswith(b"\n"):
            raise self.damage("its last line has no line end, so its last number may have lost digits")

    def damage(self, cause: str) -> ValueError:
        return ValueError(f"{self.path} is cut short or damaged: {cause}. Use another copy, or train the model again.")

    def choice(self, name: str, choices: Collection[str]) -> str:
        if (word := " ".join(self.fields.get(name, ()))) not in choices:
            raise self.damage(f"{name} is {word[:20]!r}, and not one of {', '.join(choices)}")
        return word

    def numbers(self, name: str, count: int) -> Vector:
        with suppress(ValueError):
            numbers = np.array([float(word) for word in self.fields.get(name, ())])
            if len(numbers) == count and np.isfinite(numbers).all():
                return numbers
        raise self.damage(f"{name} should hold {count} finite number{'s' * (count != 1)}")

    def counts(self, name: str, count: int = 1, least: int = 0) -> Array:
        numbers = self.numbers(name, count)
        if not are_integers(numbers) or (numbers < least).any():
            raise self.damage(f"{name} should be whole, and from {least} to {HIGHEST_INDEX:,}")
        return numbers.astype(np.intp)

    def labels(self, count: int) -> Array:
        if len(np.unique(labels := self.numbers("label", count))) < count:
            raise self.damage("a label is repeated")
        return labels.astype(np.intp) if are_integers(labels) else labels

    def body(self, lead: int) -> Lines:
        """The lines after the fields. Each starts with `lead` numbers."""
        return Lines.joined(parse(BytesIO(self._body), self.path, lead=lead, line=self._line + 1), lead)


def are_integers(numbers: Array | None) -> bool:
    """Whether the libraries' own tools can read these as labels or counts, which they hold as C integers."""
    if numbers is None or numbers.dtype.kind not in "biuf":
        return numbers is None
    values = numbers.astype(np.float64)
    return bool(((values % 1 == 0) & (np.abs(values) <= HIGHEST_INDEX + 1)).all())


def header_lines(fields: Iterable[tuple[str, Any]], last: str) -> Iterator[bytes]:
    """A line for each field that holds anything: a word, a number or an array. Numbers are written exactly."""
    for name, value in fields:
        numbers = () if isinstance(value, str | None) else np.ravel(value)
        if words := [value] if isinstance(value, str) else [repr(float(one)).removesuffix(".0") for one in numbers]:
            yield f"{name} {' '.join(words)}".rstrip().encode() + b"\n"
    yield f"{last}\n".encode()
