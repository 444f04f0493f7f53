"""A table's columns as `drift` follows them, and what each of its encoded features stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.models.drift_reference import Columns, Sample, rows_for
from margrave.workflows.tables.cycles import DATE_FEATURES, DATE_WIDTH
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.schema import Readings, Schema
from margrave.workflows.text.terms import Vocabulary, unknown_words


def followed_numbers(schema: Schema, readings: Readings, vocabularies: Sequence[Vocabulary] | None = None) -> Rows:
    """A column for each number, date and text, and then another for each text.

    Dates always move on, so only their gaps count. A text gives its length, and the fraction of its words that its
    vocabulary lacks. With no `vocabularies`, these are the training texts, and each is compared with all the others.
    """
    count = len(schema.used["number"])
    if count == readings.numbers.shape[1] and not readings.texts:
        return readings.numbers
    lengths = [np.log(np.where(own.lengths > 0, own.lengths, np.nan)) for own in readings.texts]
    unknown = [unknown_words(own, vocabularies[at] if vocabularies else None) for at, own in enumerate(readings.texts)]
    numbers = readings.numbers
    return np.column_stack([numbers[:, :count], 0 * numbers[:, count::DATE_WIDTH], *lengths, *unknown])


def columns_of(
    schema: Schema, readings: Readings, weights: Vector | None = None, vocabularies: Sequence[Vocabulary] | None = None
) -> Columns:
    """Categories are counted on all the rows, so that a rare one is not taken for new."""
    weights = np.ones(len(readings)) if weights is None else weights
    numbers = followed_numbers(schema, readings, vocabularies)
    levels, counts = [], []
    for factor in readings.categories:
        names, codes = np.unique(np.array(factor.values, object), return_inverse=True)
        totals = np.bincount(codes[factor.codes], weights * (weights.sum() / (weights @ weights)), len(names))
        levels.append(tuple(names[totals > 0]))
        counts.append(np.asarray(totals[totals > 0], np.float64))
    columns = Columns.of(numbers, Sample.of(weights, rows_for(numbers.shape[1])))
    return replace(columns, levels=tuple(levels), counts=tuple(counts))


@dataclass(frozen=True)
class Features:
    """What each column of an encoded table stands for."""

    # The position in the training table, and so in `Schema.fields`, of the column from which it comes.
    sources: Indices
    # "number"; "indicator", for a category, a gap or a number with two values; "time"; "cycle"; or "term", for text.
    roles: Array


def encoded_features(schema: Schema, encoding: Encoding) -> Features:
    scaling, numbers, dates = encoding.scaling, len(schema.used["number"]), len(schema.used["date"])
    sources = np.r_[np.arange(numbers), numbers + np.arange(dates).repeat(DATE_WIDTH)]
    roles = np.array(["number"] * numbers + ["time", *["cycle"] * (DATE_WIDTH - 1)] * dates, object)
    roles[scaling.binary[scaling.binary < numbers]], roles[list(schema.years)] = "indicator", "time"
    levels = [len(levels) for levels in encoding.levels]
    terms = [max(len(vocabulary.terms), 1) for vocabulary in encoding.vocabularies]
    if encoding.embedding_width:
        terms = [terms[0] * bool(encoding.term_weight) + encoding.embedding_width]
    others = numbers + dates + np.repeat(np.arange(len(levels + terms)), np.array(levels + terms, np.intp))
    other_roles = np.array(["indicator", "term"], object).repeat([len(scaling.flagged) + sum(levels), sum(terms)])
    sources = np.r_[np.delete(sources, scaling.omitted), sources[scaling.flagged], others]
    return Features(schema.kept[sources], np.r_[np.delete(roles, scaling.omitted), other_roles])


def encoded_names(schema: Schema, encoding: Encoding) -> list[tuple[str, str]]:
    """For each encoded column: its name, and the name of the table's column. A part of a word is in "…"."""
    used = {kind: [field.name for field in fields] for kind, fields in schema.used.items()}
    names = [(name, name) for name in used["number"]]
    names += [(f"{name}: {feature}", name) for name in used["date"] for feature in DATE_FEATURES]
    flags = [(f"{names[at][1]} is a gap", names[at][1]) for at in encoding.scaling.flagged.tolist()]
    omitted = set(encoding.scaling.omitted.tolist())
    names = [pair for at, pair in enumerate(names) if at not in omitted] + flags
    for name, levels in zip(used["category"], encoding.levels, strict=True):
        names += [(f"{name} = {level}" if level else f"{name} is a gap", name) for level in levels]
    for name, vocabulary in zip(used["text"], encoding.vocabularies, strict=True):
        lead = f"{name}: " * (len(schema.fields) > 1)
        terms = (f"…{term[1:]}…" if term.startswith(" ") else term for term in vocabulary.terms or ("no words",))
        if encoding.term_weight or not encoding.embedding_width:
            names += [(lead + term, name) for term in terms]
        names += [(f"embedding {at}", name) for at in range(encoding.embedding_width)]
    return names
