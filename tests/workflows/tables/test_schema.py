"""Tables as people have them give the rows that clean ones give."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.schema import Schema
from tests.table_cases import customers

CLEAN = customers()[0]


def encoded(train, test, asinh=False):
    schema = Schema.of(Table.of(train), {})
    return Encoding.learn(schema.read(Table.of(train))[0], asinh).apply(schema.read(Table.of(test))[0])


def as_text(frame, mark=".", dates="%d/%m/%Y"):
    marks = str.maketrans(",.", ".,") if mark == "," else {}
    return pd.DataFrame(
        {
            "age": [" ?" if np.isnan(age) else f" {age:.0f}" for age in frame["age"]],
            "income": [f"${income:,.1f}".translate(marks) for income in frame["income"]],
            "home town": [
                f" {town.upper()} " if at % 2 else town for at, town in enumerate(frame["home town"].fillna("NA"))
            ],
            "member": np.where(frame["member"], "Yes", "no"),
            "joined": frame["joined"].dt.strftime(dates),
        }
    )


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


FORMS = {
    "text": as_text,
    "decimal commas": lambda frame: as_text(frame, ",", "%d.%m.%Y"),
    "month names": lambda frame: as_text(frame, dates="%b %d, %Y"),
    "nullable": lambda frame: frame.convert_dtypes(),
    "categorical": lambda frame: frame.astype({"home town": "category", "income": "category"}),
    "objects": lambda frame: frame.astype(object),
    "time zone": lambda frame: frame.assign(joined=frame["joined"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "re-cased names": lambda frame: frame.rename(columns=lambda name: f" {name.upper().replace(' ', '_')}"),
    "shuffled index": lambda frame: frame.set_axis(np.arange(len(frame))[::-1]),
    "polars": lambda frame: pl.DataFrame(records(frame), infer_schema_length=None),
    "polars types": lambda frame: FORMS["polars"](frame).cast(
        {"home town": pl.Categorical, "joined": pl.Date, "age": pl.Int16}
    ),
    "lazy": lambda frame: FORMS["polars"](frame).lazy(),
    "records": records,
    "columns": lambda frame: frame.to_dict("list"),
    "array": lambda frame: frame.to_numpy(),
    "text array": lambda frame: as_text(frame).to_numpy(str),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_a_table_gives_the_clean_one_s_rows(form):
    expected = encoded(CLEAN, CLEAN)
    assert_allclose(encoded(form(CLEAN), CLEAN), expected, atol=1e-12)
    assert_allclose(encoded(CLEAN, form(CLEAN)), expected, atol=1e-12)
    for rows in slice(1), slice(3, 15):
        assert_allclose(encoded(form(CLEAN), form(CLEAN[rows])), expected[rows], atol=1e-12)


def test_the_encoding_is_scikit_learn_s():
    train, test = CLEAN[["age", "income", "home town"]], customers(seed=1)[0].replace("Paris", "Rome")
    expected = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ["age", "income"]),
        (MissingIndicator(), ["age"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["home town"]),
    ).fit(train.fillna({"home town": ""}))
    assert_allclose(encoded(train, test), expected.transform(test.fillna({"home town": ""})), atol=1e-12)


def test_text_comes_after_the_other_columns_as_it_would_alone():
    notes = pd.Series([f"call {number} was late" for number in range(len(CLEAN))], name="note")
    parts = [encoded(CLEAN, CLEAN), encoded(notes, notes).toarray()]
    assert_allclose(encoded(both := CLEAN.assign(note=notes), both).toarray(), np.hstack(parts))


def test_columns_are_matched_by_name():
    other = CLEAN[CLEAN.columns[::-1]].assign(extra="x")
    assert_array_equal(encoded(CLEAN, other), encoded(CLEAN, CLEAN))
    with pytest.raises(ValueError, match="no column 'income'"):
        encoded(CLEAN, other.drop(columns="income"))
    with pytest.raises(ValueError, match="'age' could be any of the columns 'AGE', 'Age'"):
        encoded(CLEAN, other.rename(columns={"age": "AGE"}).assign(Age=1))
    with pytest.raises(ValueError, match="X has 4 features"):
        encoded(CLEAN, CLEAN.to_numpy()[:, :4])


COUNT = np.arange(100)
SPREAD = np.random.default_rng(0).permutation(10**6)[:100]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("row", COUNT, "identifier"),
        ("n", np.random.default_rng(0).permutation(130)[:100], "identifier"),
        ("CustomerID", SPREAD, "identifier"),
        ("code", [f"{number:x}-a3-f9" for number in SPREAD], "identifier"),
        ("account", [f"{number:08d}" for number in SPREAD], "identifier"),
        ("flag", ["A", " a"] * 50, "constant"),
        ("level", [3.5] * 100, "constant"),
        ("blank", ["?", None] * 50, "empty"),
        ("paid", SPREAD, "number"),
        ("tariff", np.random.default_rng(0).integers(1000, 1300, 100), "number"),
        ("price", 100 + COUNT, "number"),
        ("rent", [*SPREAD[:60], *["on request"] * 40], "number"),
        ("bill", [f"{number / 7:.1f} mm" for number in COUNT], "number"),
        ("fare", [f"USD {number:,}" for number in SPREAD], "number"),
        ("seat", [f"{number // 4}{'ACDF'[number % 4]}" for number in COUNT // 2], "category"),
        ("term", ["36 months", "60 months"] * 50, "category"),
        ("createdAt", 1.6e9 + SPREAD, "date"),
        ("x", 1.6e12 + 1000 * COUNT, "date"),
        ("OrderDate", 44_000 + COUNT, "date"),
        ("SeasonStart", 1893 + COUNT, "number"),
        ("turnover", 1.6e9 + SPREAD, "number"),
        ("ends", [*(20210101 + COUNT[:28]), *[99991231] * 72], "date"),
        ("year", 1900 + COUNT, "number"),
        ("ticked", [1, None] * 50, "number"),
        ("weight", [*(COUNT[:98] / 7), "heavy", np.inf], "number"),
        ("doors", ["2", "3", "4", "5more"] * 25, "category"),
        ("store_id", COUNT % 7, "category"),
        ("grade", pd.Categorical(COUNT % 3), "category"),
        ("zip", ["02134", "10001"] * 50, "category"),
        ("ZipCode", [94110, 10001] * 50, "category"),
        ("Unnamed: 0", [f"Mazda RX{number}" for number in COUNT], "identifier"),
        ("rownames", [f"Mrs. A{number} Allen" for number in COUNT], "identifier"),
        ("Unnamed: 1", [f"call number {number} was late" for number in SPREAD], "text"),
        ("quote", 200_001 + COUNT % 50, "number"),
        ("month", ["May", "June"] * 50, "category"),
        ("tags", [["a"], ["a", "b"]] * 50, "category"),
        ("note", [f"call number {number} was late" for number in SPREAD], "text"),
        ("note", [f"服务很好{chr(0x4E00 + at)}" for at in COUNT], "text"),
    ],
)
def test_a_column_s_kind_is_recognised(name, values, expected):
    field = Schema.of(Table.of(pd.DataFrame({name: values, "other": COUNT % 2})), {}).fields[0]
    assert (field.reason or field.kind) == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("count", [40, 500, 5000])
def test_row_numbers_are_dropped_and_measurements_of_the_same_range_are_kept(count, seed):
    random = np.random.default_rng(seed)
    top = max(count * count // 50, count * 3 // 2)
    table = {"a": random.choice(top, count, replace=False), "b": random.normal(top, top / 7, count).astype(int)}
    assert Schema.of(Table.of(pd.DataFrame(table)), {}).dropped == {"a": "identifier"}


def test_a_table_with_nothing_to_learn_from_is_refused_with_the_reasons():
    with pytest.raises(ValueError, match=r"id \(identifier\).*one \(constant\)"):
        Schema.of(Table.of({"id": COUNT, "one": COUNT * 0}), {})


def test_heavy_tails_are_compressed_and_light_ones_left_alone():
    random = np.random.default_rng(0)
    X = np.column_stack([random.lognormal(0, 2, 2000), random.normal(size=2000), random.random(2000) < 0.01])
    plain, transformed = encoded(X, X), encoded(X, X, asinh=True)
    assert transformed[:, 0].max() < 6 < 20 < plain[:, 0].max()
    assert_array_equal(transformed[:, 0].argsort(), X[:, 0].argsort())
    assert_array_equal(transformed[:, 1:], plain[:, 1:])
    assert np.ptp(plain[:, 2]) == pytest.approx(2**0.5)


def test_a_narrow_sparse_matrix_is_the_dense_one_and_a_wide_one_stays_sparse():
    X = sparse.random_array((60, 1200), density=0.05, rng=0, format="csr") * 50
    assert_array_equal(encoded(X[:, :30], X[:, :30]), encoded(X[:, :30].toarray(), X[:, :30].toarray()))
    assert_allclose(encoded(X, X.toarray()).toarray(), X.toarray() / np.maximum(X.toarray().max(axis=0), 1))
