"""A table gives the same model and the same predictions however it was saved."""

import bz2
import csv
import gzip
import lzma
from datetime import date
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pytest

import margrave
from margrave.io import text
from tests.cli.customers import NAMES, QUICK, as_text, records, spelled
from tests.cli.running import attempt, facts, failure, rows, run

CLEAN = as_text()
FRAME = pl.DataFrame(list(records()), NAMES, orient="row")
GERMAN = spelled(float, lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,")))


def written(write):
    write(file := BytesIO())
    return file.getvalue()


def zipped(file):
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        archive.writestr("export/customers.csv", CLEAN)


SAVED = {
    "tabs": as_text(delimiter="\t"),
    "spaces": as_text(delimiter=" ", quoting=csv.QUOTE_ALL),
    "R's row names": "".join(f'"{at}",' * bool(at) + line for at, line in enumerate(CLEAN.splitlines(True))),
    "ARFF": "@relation r\n"
    + "".join(f"@attribute {name} string\n" for name in NAMES)
    + "@data\n"
    + as_text(quoting=csv.QUOTE_ALL).partition("\n")[2],
    "Markdown": "".join(f"|{line}|\n" for line in as_text(delimiter="|").splitlines()).replace(
        "\n", "\n|" + "---|" * 6 + "\n", 1
    ),
    "bars": as_text(delimiter="|"),
    "semicolons and decimal commas": as_text(delimiter=";", spell=GERMAN),
    "a declared separator": "sep=;\n" + as_text(delimiter=";"),
    "thousands": as_text(spell=spelled(float, "${:,.2f}".format)),
    "all quoted, with CRLF": as_text(quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "old Mac line ends": as_text(lineterminator="\r"),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": as_text(delimiter="\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "a title": "Customers, by plan\nExported:,2024\n\n" + CLEAN,
    "a padded title": "Customers,,,,,\n,,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n0003", "\n\n,,,,,\n  \n0003") + ",,,,,\n\n",
    "two files joined": CLEAN.replace("\n0030", "\n" + ",".join(NAMES) + "\n0030"),
    "two files joined, marks and all": CLEAN.replace("\n0030", "\n\ufeff" + ",".join(NAMES).upper() + "\n0030"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces after separators": CLEAN.replace(",", ", ").replace(",  FR", ", FR"),
    "re-cased names and categories": as_text(names=[f" {name.upper()} " for name in NAMES]).replace("Nice", " NICE"),
    "NA": as_text(spell=spelled(type(None), lambda _: "NA")),
    "question marks": as_text(spell=spelled(type(None), lambda _: "?")),
    "day first": as_text(spell=spelled(date, "{:%d/%m/%Y}".format)),
    "month first": as_text(spell=spelled(date, "{:%m/%d/%Y}".format)),
    "dates as digits": as_text(spell=spelled(date, "{:%Y%m%d}".format)),
    "months by name": as_text(spell=spelled(date, "{:%d %b %Y}".format)),
    "an extra column with line breaks": as_text([[*row, 'a\n"b"'] for row in records()], [*NAMES, "note"]),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": written(zipped),
    "Parquet": written(FRAME.write_parquet),
    "Parquet with pandas' index": written(FRAME.to_pandas().set_axis(np.arange(60) ** 2).to_parquet),
    "compressed Parquet": gzip.compress(written(FRAME.write_parquet)),
    "xlsx": written(lambda file: FRAME.write_excel(file, position="B3")),
}


def chances(table):
    return [float(row["probability_007"]) for row in table]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    data, model = folder / "clean.csv", folder / "model"
    data.write_text(CLEAN, "utf-8")
    run("fit", data, "--target", "plan", "-o", model, *QUICK)
    return data, model, rows("predict", model, data, "--keep", "id")


def test_the_command_fits_what_python_does(clean):
    frame = pd.DataFrame(records(), columns=NAMES)
    model = margrave.AutoSVC(C=3, gamma=0.1).fit(frame.drop(columns="plan"), frame["plan"])
    assert chances(clean[2]) == pytest.approx(model.predict_proba(frame)[:, 0], abs=1e-9)
    assert model.target_name_ == margrave.load(clean[1]).target_name_ == "plan"


@pytest.mark.parametrize("way", SAVED)
def test_any_way_of_saving_gives_the_same_model_and_predictions(way, clean, tmp_path):
    data, model, expected = clean
    content = SAVED[way] if isinstance(SAVED[way], bytes) else SAVED[way].encode()
    (tmp_path / "data").write_bytes(content)
    run("fit", tmp_path / "data", "--target", "plan", "-o", tmp_path / "model", *QUICK)
    assert chances(rows("predict", tmp_path / "model", data)) == pytest.approx(chances(expected), abs=1e-9)
    piped = rows("predict", model, "-", "--keep", "id", input=content)
    assert [next(iter(row.values())) for row in piped] == [row["id"] for row in expected]
    assert chances(piped) == pytest.approx(chances(expected), abs=1e-9)


def test_labels_and_identifiers_come_back_as_written_but_not_as_formulas(clean):
    assert {row["prediction"] for row in clean[2]} == {"007", "'=base"}
    assert [row["id"] for row in clean[2]] == FRAME["id"].to_list()


@pytest.mark.parametrize("labels", [("1.125", "2.250"), ("+1", "-1"), ("1", "10"), ("1.0", "2.0"), ("NA", "EU")])
def test_labels_that_look_like_numbers_or_gaps_come_back_as_written(labels, tmp_path):
    content = CLEAN.replace(",007\n", f",{labels[0]}\n").replace("=base", labels[1])
    run("fit", "-", "--target", "plan", "-o", tmp_path / "model", *QUICK, input=content)
    assert {row["prediction"] for row in rows("predict", tmp_path / "model", "-", input=content)} == set(labels)


def test_a_spreadsheet_s_day_numbers_are_dates_where_dates_are_expected(clean, tmp_path):
    content = as_text(spell=spelled(date, lambda day: (day - date(1899, 12, 30)).days))
    assert rows("predict", clean[1], "-", "--keep", "id", input=content) == clean[2]
    run("fit", "-", "--target", "plan", "--kind", "joined=date", "-o", tmp_path / "m", *QUICK, input=content)
    assert chances(rows("predict", tmp_path / "m", clean[0])) == pytest.approx(chances(clean[2]), abs=1e-9)


def test_columns_are_matched_by_name(clean):
    shuffled = FRAME.select(*reversed(NAMES[:-1]), extra=1).write_csv()
    assert rows("predict", clean[1], "-", "--keep", "id", input=shuffled) == clean[2]
    assert "standard input has no column 'age'" in failure(
        "predict", clean[1], "-", input=FRAME.drop("age").write_csv()
    )


def test_new_categories_are_counted_once_over_all_chunks(clean, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 400)
    result = run("predict", clean[1], "-", input=CLEAN.replace("Genève", "Bern").replace("Nice", " nice"))
    (warning,) = result.stderr.splitlines()
    assert warning.startswith("Warning: ")
    assert f"'city' has {CLEAN.count('Genève')} ('bern')" in warning


@pytest.mark.parametrize(
    "spell",
    [spelled(date, "{:%d/%m/%Y}".format), spelled(float, "{:,.0f}".format), spelled(float, lambda x: GERMAN(x)[:-3])],
)
def test_a_chunk_is_read_as_the_whole_file_says(spell, clean, monkeypatch):
    """Only the last row shows which part of a date is the day, and which mark is decimal."""
    table = [[str(at), "Genève", 40, 1200.0 + at, date(2021, 1 + at % 12, 3), "007"] for at in range(40)]
    table.append(["last", "Genève", 40, 1234567.0, date(2021, 1, 25), "007"])
    expected = chances(rows("predict", clean[1], "-", input=as_text(table)))
    monkeypatch.setattr(text, "BLOCK", 200)
    result = run("predict", clean[1], "-", input=as_text(table, spell=spell, delimiter=";"))
    assert chances(csv.DictReader(result.stdout.splitlines())) == pytest.approx(expected, abs=1e-12)
    assert not result.stderr


def test_a_numeric_target_takes_its_decimal_mark_from_the_other_columns(tmp_path):
    lines = "".join(f"{at},5;{at + 1}.{at:03}\n" for at in range(30))
    run("fit", "-", "--target", "price", "-o", tmp_path / "m", "--kernel", "linear", input="size;price\n" + lines)
    np.testing.assert_allclose(margrave.load(tmp_path / "m").predict({"size": 9.5}), 10_009, rtol=0.02)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("0003,", "0003,1,"), "line 5: the row has 7 cells, but the header has 6"),
        (CLEAN.rpartition(",")[0], "line 61: the row has 5 cells"),
        (CLEAN + '"0060,Bern\n0061,Bern\n', "line 62: a quote"),
        (CLEAN.replace("age", "city"), "more than one column called 'city'"),
        (CLEAN.replace("=base\n", "\n", 1), "The target 'plan' has a gap in 1 of its 60 rows"),
        (CLEAN.replace("=base\n", "NA\n", 1).replace("=base", "8"), "has a gap in 1 of its 60 rows"),
        (CLEAN + "Total,,2700,120000,,\n", "holds totals"),
        (CLEAN.replace("plan\n", "plan\n,,years,$,,\n"), "holds units"),
        (CLEAN.replace("plan\n", "tier\n"), "has no column 'plan'"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("", "is empty"),
        (FRAME.write_ndjson(), "is JSON"),
        ("1 1:2\n".encode("utf-16"), "is LIBSVM text in UTF-16"),
        (SAVED["gzip"][:-30], "cut short"),
        (SAVED["Parquet"][:-30], "cut short"),
        (SAVED["xlsx"][:-30], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 70 else "",
)
def test_a_faulty_file_is_refused_with_its_cause(content, cause, tmp_path):
    assert cause in failure("fit", "-", "--target", "plan", "-o", tmp_path / "model", input=content)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_excel])
def test_a_table_may_be_wide(write, tmp_path):
    X = np.random.default_rng(0).normal(size=(4, 1100)).round(4)
    margrave.save(model := margrave.LinearSVR().fit(X, X[:, -1]), tmp_path / "model")
    output = rows("predict", tmp_path / "model", "-", input=written(lambda file: write(pl.DataFrame(X), file)))
    assert [float(row["prediction"]) for row in output] == pytest.approx(model.predict(X))


def test_numbers_among_as_many_other_cells_are_not_retyped_in_silence(tmp_path):
    content = as_text(spell=spelled(float, lambda value: value if value < 2000 else f"~{value}"))
    result = run("fit", "-", "--target", "plan", "-o", tmp_path / "model", *QUICK, input=content)
    assert "Column 'spent' has many numbers" in result.stderr


def test_an_error_in_piped_data_does_not_name_its_temporary_copy(tmp_path):
    assert "Error: standard input, line 2" in failure("fit", "-", "-o", tmp_path / "model", input="1 1:1\n2 1:\n")


def test_a_label_with_a_stray_full_stop_is_pointed_out(tmp_path):
    result = run(
        "fit", "-", "--target", "plan", "-o", tmp_path / "m", *QUICK, input=CLEAN.replace("=base", "=base.", 1)
    )
    assert "'=base.' a class apart" in result.stderr


def test_a_file_with_no_header_loses_no_row_in_any_command(tmp_path):
    data, model = tmp_path / "mushrooms", tmp_path / "model"
    data.write_text("".join(f"{kind},{kind},{'nw'[at % 3 % 2]}\n" for at, kind in enumerate("ep" * 15)))
    assert "seems to have no header" in attempt("fit", data, "--target", "class", "-o", model).stderr
    assert "header" not in run("fit", data, "--no-header", "--target", "x0", "-o", model, *QUICK).stderr
    assert facts("evaluate", model, data)["rows"] == len(rows("predict", model, data)) == 30
    assert len(rows("predict", model, "-", "--no-header", "--separator", ":", input="e:p:n\n")) == 1


def test_a_folder_of_parquet_files_is_a_table(clean, tmp_path):
    FRAME[:30].write_parquet(tmp_path / "part-0.parquet")
    FRAME[30:].write_parquet(tmp_path / "part-1.parquet")
    run("fit", tmp_path, "--target", "plan", "-o", tmp_path / "model", *QUICK)
    assert chances(rows("predict", tmp_path / "model", tmp_path)) == pytest.approx(chances(clean[2]), abs=1e-9)


def test_a_nominal_attribute_of_numbers_is_a_class(tmp_path):
    levels = ",".join(map(str, range(30)))
    content = f"@relation r\n@attribute a real\n@attribute y {{{levels}}}\n@data\n"
    content += "".join(f"{at / 7},{at // 3}\n" for at in range(90))
    run("fit", "-", "--target", "y", "-o", tmp_path / "model", *QUICK, input=content)
    assert margrave.load(tmp_path / "model").classes_.tolist() == list(range(30))


def test_a_workbook_s_percentages_are_those_that_a_csv_file_trained_on(tmp_path):
    content = "share,price\n" + "".join(f"{at}%,{at * 1.5}\n" for at in range(0, 120, 3))
    run("fit", "-", "--target", "price", "-o", tmp_path / "m", "--kernel", "linear", input=content)
    expected = rows("predict", tmp_path / "m", "-", input="share\n25%\n50%\n112.5%\n")
    for shares, shape in ([0.25, 0.5, 1.125], "0%"), ([0.25, 0.5, 1.125], "0.0%"), ([25, 50, 112.5], "0.0"):
        pl.DataFrame({"share": shares}, strict=False).write_excel(
            tmp_path / "new.xlsx", column_formats={"share": shape}
        )
        assert rows("predict", tmp_path / "m", tmp_path / "new.xlsx") == expected


def test_a_file_with_no_header_has_the_model_s_columns_in_order(clean, tmp_path):
    unnamed = FRAME.drop("plan").write_csv(include_header=False)
    assert rows("predict", clean[1], "-", "--keep", "id", input=unnamed) == clean[2]
    content = "".join(f"{at % 7}.5,{at % 5},{at % 2}\n" for at in range(30))
    run("fit", "-", "--target", "x3", "-o", tmp_path / "m", *QUICK, input="x1,x2,x3\n" + content)
    assert "no header and 3 columns, but the model has 2" in failure("predict", tmp_path / "m", "-", input=content)
