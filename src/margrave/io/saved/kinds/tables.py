"""What the table workflows learn about columns: the schema and the encoding."""

from datetime import date
from typing import Any

import numpy as np

from margrave.io.saved.migration import Fields
from margrave.io.saved.record import Record, fields_of
from margrave.workflows.tables import periods
from margrave.workflows.tables.columns import UNIX_UNITS
from margrave.workflows.tables.cycles import DATE_WIDTH
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.kinds import KINDS, Field
from margrave.workflows.tables.scaling import MAX_STANDARDISED, Scaling
from margrave.workflows.tables.schema import Schema, SparseSchema
from margrave.workflows.text.terms import Vocabulary


def write_schema(schema: Schema) -> dict[str, Any]:
    """Column by column, which keeps the manifest small for a wide matrix."""
    if isinstance(schema, SparseSchema):
        reasons = schema.fields.reasons
        dropped = {"dropped": np.array(list(reasons), np.int64), "reasons": list(reasons.values())}
        return {"kept": schema.kept, **dropped, "named": False, "sparse": True}
    fields = schema.fields
    return {
        "names": [one.name for one in fields],
        "kinds": [one.kind for one in fields],
        "spellings": [one.spelling for one in fields],
        "reasons": [one.reason for one in fields],
        "percent": [one.name for one in fields if one.percent],
        "years": [one.name for one in fields if one.year],
        "units": {one.name: one.unit for one in fields if one.unit},
        "gap_codes": {one.name: np.array(one.gap_codes) for one in fields if one.gap_codes},
        "real_codes": {one.name: np.array(one.real_codes) for one in fields if one.real_codes} or None,
        "first_years": {one.name: one.first_year for one in fields if one.first_year},
        "named": schema.named,
        "sparse": False,
    }


def read_schema(record: Record, width: int | None = None) -> Schema:
    if "kept" in record:
        kept, dropped = (record.indices(name, None, below=width or 0).astype(np.intp) for name in ("kept", "dropped"))
        record.check((np.diff(kept) > 0).all(), "kept", "in rising order")
        why = dict(zip(dropped.tolist(), record.texts("reasons", len(dropped)), strict=True))
        return SparseSchema.keeping(kept, width or 0, why)
    names = record.texts("names", width)
    kinds, spellings, reasons = (record.texts(name, len(names)) for name in ("kinds", "spellings", "reasons"))
    record.check(set(kinds) <= {*KINDS, "dropped", "image"}, "kinds", f"among {KINDS}")
    percent, years = (set(record.texts(name)) for name in ("percent", "years"))
    units, codes, first_years = map(record.record, ("units", "gap_codes", "first_years"))
    kept_codes = record.record("real_codes") if "real_codes" in record else None

    def field(name: str, kind: str, spelling: str, reason: str) -> Field:
        unit = units.text(name, *([*UNIX_UNITS, *periods.UNITS] if kind == "date" else ())) if name in units else ""
        gaps = tuple(codes.floats(name, None).tolist()) if name in codes else ()
        first_year = first_years.count(name) if name in first_years else None
        real = tuple(kept_codes.floats(name, None).tolist()) if kept_codes is not None and name in kept_codes else ()
        return Field(name, kind, spelling, reason, name in percent, unit, gaps, name in years, first_year, real)

    schema = Schema(tuple(map(field, names, kinds, spellings, reasons)), record.flag("named"))
    if record.flag("sparse"):
        return SparseSchema.keeping(schema.kept, len(names), {at: why for at, why in enumerate(reasons) if why})
    return schema


def write_encoding(encoding: Encoding) -> dict[str, Any]:
    return {
        **fields_of(encoding.scaling, "fills flagged asinh_columns knees centres factors lows highs binary omitted"),
        "categories": [{"levels": list(levels)} for levels in encoding.levels],
        "texts": [{"terms": list(one.terms), "rarity": one.rarity} for one in encoding.vocabularies],
        "embeddings": fields_of(encoding, "embedding_width term_weight") if encoding.embedding_width else None,
    }


def read_encoding(record: Record, schema: Schema) -> Encoding:
    used = schema.used
    width = len(used["number"]) + DATE_WIDTH * len(used["date"])
    positions: dict[str, Any] = {
        name: record.indices(name, None, below=width).astype(np.intp)
        for name in ("flagged", "asinh_columns", "binary", "omitted")
    }
    bounds = 0 if isinstance(schema, SparseSchema) else width
    lengths = dict.fromkeys(("fills", "centres", "factors"), width)
    lengths |= {"lows": bounds, "highs": bounds, "knees": len(positions["asinh_columns"])}
    record.check((np.diff(positions["omitted"]) > 0).all(), "omitted", "in rising order")
    scaling = Scaling(**positions, **{name: record.floats(name, size, finite=False) for name, size in lengths.items()})
    levels = tuple(tuple(one.texts("levels")) for one in record.records("categories"))
    vocabularies = tuple(map(_read_vocabulary, record.records("texts")))
    record.check(len(levels) == len(used["category"]), "categories", "one for each column of categories")
    record.check(len(vocabularies) == len(used["text"]), "texts", "one for each column of text")
    if "embeddings" not in record:
        return Encoding(scaling, levels, vocabularies)
    own = record.record("embeddings")
    return Encoding(scaling, levels, vocabularies, own.count("embedding_width", 1), own.number("term_weight"))


def migrate_table_from_1(fields: Fields) -> None:
    """Version 1 clipped nothing, kept every cycle, and took a two-digit year to be within fifty years of today."""
    if not (fitted := fields["fitted"]) or not (schema := fitted.get("schema")):
        return
    pairs = zip(schema.get("names", ()), schema.get("kinds", ()), strict=False)
    first_years = {name: date.today().year - 50 for name, kind in pairs if kind == "date"}
    schema |= {"years": [], "units": {}, "gap_codes": {}, "first_years": first_years}
    encoding, none = fitted["encoding"], np.empty(0, np.int64)
    highs = np.full(0 if schema["sparse"] else len(encoding["fills"]), MAX_STANDARDISED)
    encoding |= {
        "asinh_columns": encoding.pop("tamed"),
        "lows": -highs,
        "highs": highs,
        "binary": none,
        "omitted": none,
    }


def _read_vocabulary(record: Record) -> Vocabulary:
    terms = record.texts("terms")
    record.check(all(terms), "terms", "free of empty texts")
    return Vocabulary.of(tuple(terms), record.floats("rarity", len(terms)))
