"""No code for a gap, far-off value or later time can outweigh a table's other columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from margrave.io.saved.kinds.tables import read_encoding, read_schema, write_encoding, write_schema
from margrave.io.saved.record import Record
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.notes import fitting_notes
from margrave.workflows.tables.profile import encoded_features, encoded_names
from margrave.workflows.tables.schema import Schema

RANDOM = np.random.default_rng(0)
NORMAL, DAYS = RANDOM.normal(20, 3, 400), pd.Series(pd.date_range("2020-01-01", periods=400, freq="2D"))


class Fitted:
    def __init__(self, kinds=None, **columns):
        table = Table.of(pd.DataFrame(columns))
        self.schema = Schema.of(table, kinds or {})
        self.readings, trouble = self.schema.read(table)
        self.notes, self.encoding = fitting_notes(self.schema, table, trouble), Encoding.learn(self.readings)
        self.rows = self.encoding.apply(self.readings)
        self.names = [name for name, _ in encoded_names(self.schema, self.encoding)]

    def encode(self, **columns):
        return self.encoding.apply(self.schema.read(Table.of(pd.DataFrame(columns)))[0])


def every_tenth(values, code):
    return pd.Series(values).astype(object).mask(np.arange(len(values)) % 10 == 0, code)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (NORMAL, -200), (NORMAL, -9999), (NORMAL, 999.9), (np.arange(400) % 5 + 1, 99), (NORMAL.round(), -1),
        (RANDOM.uniform(2, 1500, 400), -200), (DAYS.astype(str), "9999-12-31"), (DAYS.astype(str), "1900-01-01"),
        (DAYS.astype(str), "1970-01-01"), (np.arange(400) % 90 + 1920, 0), (-np.arange(400) * 30, 365243),
        (np.linspace(-4000, 14_000, 400), -9999),
    ],
)  # fmt: skip
def test_a_code_for_a_gap_is_named_and_read_as_a_gap(values, code):
    coded, blank = Fitted(a=every_tenth(values, code)), Fitted(a=every_tenth(values, None))
    assert_array_equal(coded.rows, blank.rows)
    assert coded.names.count("a is a gap") == 1
    assert f"In 'a', {code} " in coded.notes[0]


@pytest.mark.parametrize(
    "values",
    [
        np.arange(18, 100), np.arange(-1, 40), [-1, 0.5, 1], [49, 99, 149, 199, 249, 999], np.arange(-200, 500, 50),
        [f"{year}-01-01" for year in (1900, 2000, 2001, 2002)],
    ],
)  # fmt: skip
def test_a_real_value_that_looks_like_a_code_stays(values):
    assert not Fitted(a=np.tile(values, 3)).schema.fields[0].gap_codes


def test_naming_a_column_s_kind_keeps_its_codes_and_the_user_s_array_is_not_changed():
    X = every_tenth(NORMAL, -200).to_numpy(float)[:, None].copy()
    assert not Fitted({"a": "number"}, a=X[:, 0]).notes
    assert np.isnan(Schema.of(Table.of(X), {}).read(Table.of(X))[0].numbers[0, 0])
    assert X[0, 0] == -200


def test_a_number_extrapolates_a_little_and_a_time_not_at_all():
    fitted = Fitted(a=np.linspace(0, 10, 400), year=DAYS.dt.year, when=DAYS)
    rows = fitted.encode(a=[12, 12.5, 1e12], year=[2023, 2030, 9999], when=["2023-01-01", "2030-01-01", "9999-12-31"])
    assert_allclose(rows[:, 0], (np.array([12, 12.5, 12.5]) - 5) / np.linspace(0, 10, 400).std())
    assert_allclose(rows[:, 1:3], np.tile(fitted.rows[-1, 1:3], (3, 1)))


@pytest.mark.parametrize(("values", "outlier"), [(NORMAL, 1.234e9), (DAYS.astype(str), "0202-05-06")])
def test_an_outlier_in_training_leaves_its_column_s_scale_alone(values, outlier):
    clean, spoiled = Fitted(a=values), Fitted(a=[outlier, *values[1:]])
    assert_allclose(spoiled.rows[1:, 0], clean.rows[1:, 0], atol=0.1)
    assert np.abs(spoiled.rows).max() < 5


@pytest.mark.parametrize(
    ("step", "count", "cycles"),
    [("10min", 200, ""), ("10min", 1000, "day"), ("h", 400, "week day"), ("D", 500, "week"), ("D", 700, "year week")],
)
def test_only_cycles_that_training_goes_round_twice_are_encoded(step, count, cycles):
    fitted = Fitted(when=pd.date_range("2021-02-03", periods=count, freq=step))
    waves = [f"when: {wave} of the {cycle}" for wave in ("sine", "cosine") for cycle in cycles.split()]
    assert fitted.names == ["when: time", *waves]
    assert fitted.rows.shape[1] == len(fitted.names)


def test_every_way_of_writing_a_time_gives_the_rows_times():
    seconds = DAYS.to_numpy().astype("M8[s]").astype(np.int64)
    forms = {"text": DAYS.dt.strftime("%d %b %y"), "typed": DAYS, "packed": DAYS.dt.strftime("%Y%m%d").astype(int)}
    fitted = Fitted(a=NORMAL, YrSold=DAYS.dt.year, ts=seconds, stamp=1000 * seconds, **forms)
    times = fitted.schema.times(fitted.readings)
    assert_allclose(times.pop("YrSold"), DAYS.to_numpy().astype("M8[Y]").astype("M8[s]").astype(float), atol=2 * 86400)
    assert_array_equal(list(times.values()), np.tile(seconds, (5, 1)))
    assert_array_equal(Fitted(ts=seconds).encode(ts=DAYS), Fitted(ts=DAYS).rows)


def test_a_later_row_s_two_digit_year_is_in_the_training_rows_century():
    born = pd.Series(pd.date_range("1925-01-20", periods=70, freq="12MS")).dt.strftime("%d.%m.%Y")
    assert_array_equal(Fitted(born=born).encode(born=["01.02.30"]), Fitted(born=born).encode(born=["01.02.1930"]))


def test_a_unit_that_training_lacked_is_named_and_its_numbers_are_read():
    fitted = Fitted(a=NORMAL)
    readings, trouble = fitted.schema.read(Table.of({"a": ["21.5 kg", "19 KG"]}))
    assert readings.numbers.tolist() == [[21.5], [19]]
    assert "has the unit 'kg'" in trouble.ambiguities[0]
    assert fitted.schema.read(Table.of({"a": ["21.5 kg", "19 g"]}))[1].unreadable


def mixed():
    notes = [f"call {number} was late" for number in range(400)]
    size = every_tenth([f"{value:.1f} mm" for value in NORMAL], "-999 mm")
    return Fitted(
        note=notes, town=["a", "b"] * 200, when=DAYS[:100].tolist() * 4, size=size, year=DAYS.dt.year, ok=NORMAL > 20
    )


def test_each_encoded_feature_has_its_source_and_role():
    fitted = mixed()
    features = encoded_features(fitted.schema, fitted.encoding)
    sources = [fitted.schema.fields[at].name for at in features.sources]
    assert sources == [source for _, source in encoded_names(fitted.schema, fitted.encoding)]
    assert len(sources) == fitted.rows.shape[1]
    assert list(zip(sources, features.roles, strict=True))[:10] == [
        ("size", "number"), ("year", "time"), ("ok", "indicator"), ("when", "time"), ("when", "cycle"),
        ("when", "cycle"), ("size", "indicator"), ("town", "indicator"), ("town", "indicator"), ("note", "term"),
    ]  # fmt: skip


def test_what_was_learned_of_the_columns_is_saved():
    fitted = mixed()
    schema = read_schema(Record(write_schema(fitted.schema), "schema"))
    encoding = read_encoding(Record(write_encoding(fitted.encoding), "encoding"), schema)
    assert schema == fitted.schema
    assert_array_equal(encoding.apply(fitted.readings).toarray(), fitted.rows.toarray())
