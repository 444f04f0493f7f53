"""Finding and reading the table in a file."""

import csv
import warnings
from datetime import date, datetime, time
from io import StringIO
from unittest import mock

import polars as pl
import pytest
import xlsxwriter
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from margrave.io import text
from margrave.io.tables import ReadOptions, files, memory, open_data
from margrave.io.tables.delimited import Dialect
from margrave.io.tables.header import Header

SEEDED = settings(max_examples=100, deadline=None, derandomize=True, database=None)
CELLS = st.text(" \t\n\"',;|#\\a0.é", max_size=6)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "data"


def read_table(path, **options):
    with open_data(path, ReadOptions(**options)) as file:
        return file.whole()


def cells_in(path, content, **options):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with warnings.catch_warnings(action="ignore"):
        frame = read_table(path, **options)
    return [tuple(frame.columns), *frame.rows()]


@SEEDED
@given(
    st.lists(st.tuples(st.just("key"), CELLS, CELLS), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([24, 60, 1000]),
)
def test_what_csv_wrote_is_read_back_in_blocks_of_any_size(path, rows, separator, quoting, end, encoding, block):
    # With tabs or bars, such a cell can equally be two rows with a stray quote in each.
    assume(separator in ",;" or not any(separator in cell and "\n" in cell for row in rows for cell in row))
    table = [("name", "left", "right"), *rows]
    csv.writer(content := StringIO(), delimiter=separator, quoting=quoting, lineterminator=end).writerows(table)
    path.write_bytes(content.getvalue().encode(encoding))
    with open_data(path, ReadOptions(expected=("name",))) as file:
        whole = file.whole()
        with mock.patch.object(text, "BLOCK", block):
            assert file.whole().equals(whole)
    read = [tuple(whole.columns), *whole.rows()]
    assert read == [tuple(cell.strip() or None for cell in row) for row in table]


@settings(SEEDED, max_examples=400)
@given(
    st.lists(st.lists(st.sampled_from(["a", "", " ", '"', '"b"', '","', '""', '"\n"', "#"]), max_size=3), max_size=3)
)
def test_polars_takes_only_blocks_that_it_reads_as_csv_does(rows):
    dialect, block = Dialect(",", Header(["x", "y"], 0), 0), "".join(",".join(row) + "\n" for row in rows) or "\n"
    if (plain := dialect._plain(block)) is not None:
        frame, lines, _ = dialect._row_by_row(block, iter(()), 1, "", False)
        assert (plain.rows(), len(plain)) == (frame.rows(), lines)


@SEEDED
@given(st.one_of(st.binary(max_size=40), st.text('ab1,;"\n\r\0 ', max_size=40).map(str.encode)))
def test_any_bytes_give_a_table_or_a_value_error(path, content):
    try:
        names, *rows = cells_in(path, content)
    except ValueError as error:
        assert str(path) in str(error)  # noqa: PT017
    else:
        assert rows
        assert len(set(names)) == len(names)


@pytest.mark.parametrize("count", [2, 40])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("word", ["Zoë", "São Paulo", "España", "Größe", "€12", "København", "°C", "it’s", "£5", "µm"])
def test_small_files_keep_their_letters(path, word, encoding, count):
    content = "id,city,size\n" + "".join(f"{at},{'Paris' if at % 3 else word},{at * 1.37:.2f}\n" for at in range(count))
    assert cells_in(path, content.encode(encoding))[1][1] == word


def test_another_encoding_can_be_named(path, monkeypatch):
    monkeypatch.setenv("MARGRAVE_ENCODING", "cp1251")
    assert cells_in(path, "id,city\n1,Омск\n".encode("cp1251"))[1] == ("1", "Омск")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le"])
def test_the_first_accent_may_come_late(path, encoding):
    content = "name,size\n" + "plain,1\n" * 40_000 + "è,2\n"
    assert cells_in(path, content.encode(encoding))[-1][0] == "è"


def test_past_what_chardet_sees_utf_8_is_read_and_anything_else_refused(path, monkeypatch):
    monkeypatch.setattr(text, "DETECTION_BYTES", 100)
    content = "name,size\n" + "plain,1\n" * 40 + "crème,2\n"
    assert cells_in(path, content)[-1][0] == "crème"
    with pytest.raises(ValueError, match="MARGRAVE_ENCODING"):
        cells_in(path, content.encode("cp1252"))


@pytest.mark.parametrize(
    ("content", "names", "count"),
    [
        (",a\n0,x\n1,y\n", ["Unnamed: 0", "a"], 2),
        ("0,1,2\n5,3,1\n", ["0", "1", "2"], 1),
        ("town,2019,2020,2022\nEly,5,3,1\n", ["town", "2019", "2020", "2022"], 1),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["x0", "x1", "x2"], 2),
        ("a,b,,c\n1,2,3,4\n", ["a", "b", "Unnamed: 2", "c"], 1),
        ("Sizes,,Prices,\nw,h,low,high\n1,2,3,4\n", ["w", "h", "low", "high"], 1),
        ("a;b\n1,5;2,5\n3,5;4,5\n", ["a", "b"], 2),
        ('note\n"one, two"\n""\n\nthree; four\n', ["note"], 4),
        ("sales\n1\n\n2\n\n\n", ["sales"], 3),
        ("sales\n1\n1,5\n2,25\n", ["sales"], 3),
        ("0,1\n0,1\n1,1\n", ["0", "1"], 2),
        (",0,1\n0,0,1\n,0,1\n", ["Unnamed: 0", "0", "1"], 2),
        ("a,b,c,d,e,f,g,h,i\na,b,c,d,e,f,g,h,5\n", list("abcdefghi"), 1),
        ('\ufeff"a","b"\n1,2\n\ufeff"a","b"\n3,4\n', ["a", "b"], 2),
        ("1.0,2.0,3.0\n4.0,1.0,2.0\n", ["x0", "x1", "x2"], 2),
        ('size,part\n5" pipe,a\n6" pipe,b\n', ["size", "part"], 2),
    ],
)
def test_the_header_and_the_rows_are_found(path, content, names, count):
    header, *rows = cells_in(path, content)
    assert (list(header), len(rows)) == (names, count)


def test_skipped_rows_are_reported_but_not_those_at_the_end(path):
    path.write_text("Title\na,b\n1,2\n,\n3,4\n,\n,\n")
    with pytest.warns(UserWarning, match="skipped") as caught:
        read_table(path)
    assert [str(one.message).split("skipped")[1] for one in caught] == [": 'Title'.", " (1)."]


def test_a_short_row_of_numbers_is_not_taken_for_names_in_silence(path):
    path.write_text("0,1\n1,1\n")
    with pytest.warns(UserWarning, match="taken for the columns' names"):
        read_table(path)


def test_a_first_row_of_dashes_is_not_taken_for_data_in_silence(path):
    path.write_text("name,size\n,-\nEly,1\n")
    with pytest.warns(UserWarning, match="only gaps"):
        assert len(read_table(path)) == 2


def test_a_cap_on_memory_that_polars_might_meet_is_refused(path, monkeypatch):
    monkeypatch.setattr(memory, "address_room", lambda: memory.MIN_ADDRESS_ROOM - 99_000_000)
    memory.check_room_for_polars.cache_clear()
    with pytest.raises(MemoryError, match="Raise ulimit -v by 95 MB"):
        cells_in(path, "a,b\n1,2\n")


def test_a_lone_column_keeps_its_gaps_in_blocks_of_any_size(path, monkeypatch):
    for size in range(2, 12):
        monkeypatch.setattr(text, "BLOCK", size)
        assert cells_in(path, "x\n1\n\n\n\n\n2\n\n\n\n\n")[1:] == [("1",), *[(None,)] * 4, ("2",)]


def test_a_parquet_file_comes_in_order_in_small_chunks(path, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_CELLS", 6)
    (frame := pl.DataFrame({"a": range(100), "b": range(100, 200)})).write_parquet(path, row_group_size=17)
    with open_data(path) as file:
        assert max(map(len, file.chunks())) == 3
        assert file.whole().equals(frame)
    frame.clear().write_parquet(path)
    with pytest.raises(ValueError, match="no rows"):
        read_table(path)


def test_a_workbook_keeps_every_digit_and_its_text(tmp_path):
    numbers = [1e-12, 0.1234567890123, 123456789012345.0, -7.0]
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Read me").write("A1", "See the next sheet")
        sheet = book.add_worksheet("Data")
        sheet.write_column("A1", ["value", *numbers])
        sheet.write_column("B1", ["code", "007", "1.50", 7, "x"])
        sheet.write_column("C1", ["day", date(2021, 9, 19)], book.add_format({"num_format": "dd/mm/yyyy"}))
    with pytest.warns(UserWarning, match="only 'Data' is read"):
        frame = read_table(tmp_path / "book.xlsx")
    assert frame["value"].cast(pl.Float64).to_list() == numbers
    assert frame["code"].to_list() == ["007", "1.50", "7", "x"]
    assert frame["day"][0] == "2021-09-19"


def test_a_sheet_with_a_far_stray_cell_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "name")
        sheet.write("XFD1048576", "stray")
    with pytest.raises(ValueError, match="reaches XFD1048576"):
        read_table(tmp_path / "book.xlsx")


def test_a_formatted_blank_far_away_is_no_cell(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["size", 1, 2])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert read_table(tmp_path / "book.xlsx").rows() == [("1",), ("2",)]


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_workbook_s_times_and_durations_are_no_dates(tmp_path, date_1904):
    columns = {
        "hh:mm": ([time(0, 0), time(13, 5, 7)], ["00:00:00", "13:05:07"]),
        "[h]:mm": ([1.5, 70.25], ["36:00:00", "1686:00:00"]),
        "mm:ss.0": ([0.5 / 86_400, 61 / 86_400], ["00:00:00.500", "00:01:01"]),
        "yyyy-mm-dd": ([date(1905, 1, 1), date(1905, 3, 1)], ["1905-01-01", "1905-03-01"]),
        "yyyy-mm-dd hh:mm": ([datetime(2020, 1, 2), datetime(2020, 1, 2, 3)], ["2020-01-02", "2020-01-02 03:00:00"]),
    }
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        for at, (shape, (cells, _)) in enumerate(columns.items()):
            sheet.write_column(0, at, [shape, *cells], book.add_format({"num_format": shape}))
    read = read_table(tmp_path / "book.xlsx").to_dict(as_series=False)
    assert read == {shape: texts for shape, (_, texts) in columns.items()}


def test_a_sheet_of_notes_on_the_columns_is_passed_over(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        pl.DataFrame({"column": ["size", "kind"], "meaning": ["in mm", "of fruit"]}).write_excel(book, "Notes")
        pl.DataFrame({"size": [3], "kind": ["fig"]}).write_excel(book, "Data")
    with pytest.warns(UserWarning, match="only 'Data' is read"):
        assert read_table(path, expected=("kind",)).rows() == [("3", "fig")]


def test_a_sheet_can_be_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        for value, name in enumerate(["Train", "Test"], 5):
            book.add_worksheet(name).write_column("A1", ["size", value])
    assert read_table(path, sheet="test").rows() == [("6",)]
    with pytest.raises(ValueError, match="Its sheets are 'Train', 'Test'"):
        read_table(path, sheet="Data")


@SEEDED
@given(
    st.lists(st.tuples(*[st.sampled_from(["a", '"b', 'c"', '"', '"d" e', 'f "g', '5""'])] * 2), min_size=1, max_size=6),
    st.sampled_from("\t|"),
    st.sampled_from([20, 1000]),
)
def test_quotes_in_a_file_with_no_quoting_never_merge_rows(path, pairs, separator, block):
    rows = [(str(at), left, "x", right) for at, (left, right) in enumerate(pairs)]
    content = "".join(separator.join(row) + "\n" for row in [("id", "left", "y", "right"), *rows])
    with mock.patch.object(text, "BLOCK", block):
        assert cells_in(path, content)[1:] == rows


@pytest.mark.parametrize(
    "content",
    [
        'id,note,y\n1,",a\n2,",b\n',
        'note,y\n"so good,a\n' + "fine,a\n" * 4 + 'the end",b\n',
        'note,y\n"open,a\nfine,b\n',
    ],
)
def test_a_stray_quote_among_commas_is_refused(path, content):
    with pytest.raises(ValueError, match="line 2: a quote"):
        cells_in(path, content)


@pytest.mark.parametrize("separator", ",\t|")
@pytest.mark.parametrize("other", ['say "hi"', "two\nlines"])
def test_lines_like_rows_stay_one_cell_if_the_file_shows_that_it_is_quoted(path, separator, other):
    table = [("id", "text"), ("1", "list:" + f"\n7{separator}item" * 6), ("2", other)]
    csv.writer(content := StringIO(), delimiter=separator).writerows(table)
    assert cells_in(path, content.getvalue()) == table


CARS = [("mpg", "gears", "name"), ("18.5", "4", "Fiat 128"), ("-2e3", "5", "Volvo")]
NAMED_ROWS = [("Unnamed: 0", *CARS[0]), ("1", *CARS[1]), ("2", *CARS[2])]
UNNAMED = [("x0", "x1", "x2"), *CARS[1:]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('  mpg gears name\n 18.5     4 "Fiat 128" \n -2e3     5 Volvo\n', CARS),
        ('# Cars, as measured in May\n# mpg gears name\n18.5 4 "Fiat 128"\n-2e3 5 Volvo\n', CARS),
        ('18.5   4\t"Fiat 128"\n-2e3   5\t"Volvo"\n', UNNAMED),
        ('18.5\t4\t"Fiat 128"\n-2e3\t\t5\tVolvo\n', UNNAMED),
        ('"mpg" "gears" "name"\n"1" 18.5 4 "Fiat 128"\n"2" -2e3 5 "Volvo"\n', NAMED_ROWS),
        ("mpg\tgears\tname\n1\t18.5\t4\tFiat 128\n2\t-2e3\t5\tVolvo\n", NAMED_ROWS),
        ('"x"\n"1" 2.5\n"2" 3.5\n"3" 1\n', [("Unnamed: 0", "x"), ("1", "2.5"), ("2", "3.5"), ("3", "1")]),
        ('"a","b"\n"Ely","x","y"\n"Rye","x","z"\n', [("Unnamed: 0", "a", "b"), ("Ely", "x", "y"), ("Rye", "x", "z")]),
        ('n,say\n1,"a \\"b\\", c"\n', [("n", "say"), ("1", 'a "b", c')]),
        ('"group" "outcome"\n"no drug" "well"\n', [("group", "outcome"), ("no drug", "well")]),
        ("a,b\na,b\na,b\n", [("x0", "x1"), *[("a", "b")] * 3]),
        ("a,b\n1,2,\n3,4,\n", [("a", "b"), ("1", "2"), ("3", "4")]),
        ("full name\nAnn Lee\nBo Ray\n", [("full name",), ("Ann Lee",), ("Bo Ray",)]),
        ("full name,age\nAnn Lee,3\nBo Ray,4\n", [("full name", "age"), ("Ann Lee", "3"), ("Bo Ray", "4")]),
        ("BMI,ID3\n1.5,2\n", [("BMI", "ID3"), ("1.5", "2")]),
        ("a,,,d\np,q,r,s\np,q,t,s\n", [("a", "Unnamed: 1", "Unnamed: 2", "d"), (*"pqrs",), (*"pqts",)]),
        (",,b\n1.5,3,b\n2.5,7,c\n", [("x0", "x1", "x2"), (None, None, "b"), ("1.5", "3", "b"), ("2.5", "7", "c")]),
        ("7,a,b,c\n9,d,e,f\n", [("x0", "x1", "x2", "x3"), (*"7abc",), (*"9def",)]),
        ("e,x\ne,x\np,x\ne,b\n", [("x0", "x1"), ("e", "x"), ("e", "x"), ("p", "x"), ("e", "b")]),
        ("2020-01-01,a\n2020-01-02,b\n", [("x0", "x1"), ("2020-01-01", "a"), ("2020-01-02", "b")]),
    ],
)
def test_tables_as_other_programs_write_them(path, content, expected):
    assert cells_in(path, content) == expected


@SEEDED
@given(st.lists(st.tuples(*[st.sampled_from(["e", "p", "0", "1", "2.5"])] * 3), min_size=2, max_size=8))
def test_no_row_is_lost_for_looking_like_the_first(path, rows):
    content = "".join(",".join(row) + "\n" for row in rows)
    assert cells_in(path, content, header=False)[1:] == rows


@pytest.mark.parametrize("header", [None, True])
def test_a_copy_of_a_doubtful_header_is_kept(path, header):
    assert cells_in(path, "a,b\nc,d\na,b\n", header=header) == [("a", "b"), ("c", "d"), ("a", "b")]


@pytest.mark.parametrize("content", ["a,b\nc,d\n", "5.1,a\n4.9,b\n", "0,1\n1,1\n"])
def test_a_doubtful_first_row_is_reported_with_both_options(path, content):
    path.write_text(content)
    with pytest.warns(UserWarning, match="--header.*--no-header|--no-header.*--header"):
        read_table(path)
    assert (len(read_table(path, header=True)), len(read_table(path, header=False))) == (1, 2)


def test_expected_names_settle_the_header(path):
    path.write_text("a,b\nc,d\n")
    assert len(read_table(path, expected=("B",))) == 1
    assert cells_in(path, "a,b\nc,d\n", expected=("x1",))[0] == ("x0", "x1")
    notes = "Exported by,Ann\nRegion,North\n\nday,units\n2020-01-01,4\n"
    assert cells_in(path, notes, expected=("units",)) == [("day", "units"), ("2020-01-01", "4")]
    assert cells_in(path, "group  outcome\ndrug  well\n", expected=("outcome",))[1] == ("drug", "well")
    assert len(cells_in(path, "a,,c,d\n1,,2,3\n4,5,6,about 7\n8,9,1,2\n", expected=("d",))) == 4
    texts = ["message", "well, so, it broke", "no card, sorry", "thanks"]
    assert cells_in(path, "\n".join(texts), expected=("message",)) == [(one,) for one in texts]


ARFF = """% Weather
@RELATION 'the weather'
@attribute 'wind speed' REAL
@attribute zone{3, 7}
@Attribute note string
@data
1.5, 7, 'it\\'s, "wet"' % a comment
?,3,dry

{2 'calm'}
{0 2, 1 7, 2 ?}
"""


def test_arff_has_quotes_gaps_comments_and_sparse_rows(path):
    rows = [("1.5", "7", 'it\'s, "wet"'), (None, "3", "dry"), ("0", "3", "calm"), ("2", "7", None)]
    assert cells_in(path, ARFF) == [("wind speed", "zone", "note"), *rows]
    assert read_table(path)["zone"].dtype == pl.Categorical


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("?,3,dry", "3,dry", "line 8: the row has 2 values"),
        ("dry", "dry,{2}", "line 8: the row has a weight"),
        ("{2 ", "{3 ", "line 10: a sparse row"),
        ("string", "relational", "is relational"),
        ("@data", "", "lacks"),
    ],
)
def test_faulty_arff_is_refused_with_its_cause(path, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        cells_in(path, ARFF.replace(old, new))


def test_a_parquet_folder_has_its_partitions_in_order_and_no_leftovers(tmp_path):
    names = ["city=New%20York/part.2", "city=New%20York/part.10", "city=__HIVE_DEFAULT_PARTITION__/part.0"]
    for size, name in enumerate([*names, "_temporary/0/part.0", ".trash/part.0", "city=Ely/.part.1"]):
        (file := tmp_path / f"{name}.parquet").parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"size": [size or 0.5]}).write_parquet(file)
    assert read_table(tmp_path).rows() == [(0.5, "New York"), (1, "New York"), (2, None)]


def test_a_table_too_large_for_memory_is_refused_but_streams(path, monkeypatch):
    monkeypatch.setattr(memory, "WORTH_ASKING", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: 10_000)
    with pytest.raises(MemoryError, match="too large for the memory"):
        cells_in(path, "a,b\n" + "1,2\n" * 1000)
    with open_data(path) as file:
        assert sum(map(len, file.chunks())) == 1000
