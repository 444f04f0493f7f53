import gzip
import io
import struct
from decimal import Decimal, localcontext
from math import inf, nextafter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from margrave import read_libsvm, write_libsvm
from margrave.io.libsvm import data, lines

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)
finite = st.floats(allow_nan=False, allow_infinity=False)
CLEAN = b"1 1:0.5 3:-2\n-1 2:1e3\n1.5\n"
ROWS = [[0.5, 0, -2], [0, 1000, 0], [0, 0, 0]]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def parsed(text):
    return lines.Lines.joined(lines.parse(io.BytesIO(text), "text"))


def assert_parsed_as_python_does(words):
    found = parsed("".join(f"{word} 1:{word}\n" for word in words).encode())
    expected = struct.pack(f"{len(words)}d", *map(float, words))
    assert found.values.tobytes() == found.labels.tobytes() == expected


@quick
@given(st.lists(st.from_regex(r"[+-]?([0-9]{1,25}\.?[0-9]{0,25}|\.[0-9]{1,25})([eE][+-]?[0-9]{1,2})?", fullmatch=True)))
def test_any_spelling_of_a_number_is_rounded_correctly(words):
    assert_parsed_as_python_does(words)


def test_digits_of_every_bit_length_are_read_at_every_power_of_ten():
    digits = {2**bits + step for bits in range(66) for step in (-1, 0, 1)}
    assert_parsed_as_python_does([f"{one}e{power}" for one in digits for power in range(-345, 289)])


@pytest.mark.parametrize("digits", [15, 17, 18, 19, 20, 25, 800])
def test_numbers_next_to_a_rounding_boundary_are_rounded_correctly(digits):
    bits = np.random.default_rng(digits).integers(0, 0x7FE << 52, 3000)
    with localcontext(prec=800):
        middles = [(Decimal(x) + Decimal(nextafter(x, inf))) / 2 for x in bits.view(np.float64).tolist()]
        words = [f"{middle:.{digits - 1}e}" for middle in middles]
    assert_parsed_as_python_does([*words, "9007199254740993", "0e999", "1e-999", "-0", "1e23", "9" * 19 + "e280"])


@quick
@given(
    arrays.arrays(np.float64, arrays.array_shapes(min_dims=2, max_dims=2), elements=finite | st.just(0.0)), st.data()
)
def test_what_is_written_is_read_back_exactly(tmp_path_factory, X, more):
    y = more.draw(arrays.arrays(np.float64, len(X), elements=finite))
    path = tmp_path_factory.getbasetemp() / more.draw(st.sampled_from(["rows", "rows.gz", "rows.bz2", "rows.xz"]))
    write_libsvm(path, X, y, zero_based=more.draw(st.booleans()))
    rows, labels = read_libsvm(path)
    assert (rows.toarray().tolist(), labels.tolist()) == (X.tolist(), y.tolist())


def test_numbers_are_written_exactly_and_as_briefly_as_python_does_or_else_as_printf_rounds_them():
    random = np.random.default_rng(0)
    tens = 10.0 ** np.arange(-307, 308)
    values = np.concatenate([
        random.integers(0, 0x7FF << 52, 5000).view(np.float64), random.normal(size=5000), np.arange(5000) / 128,
        -random.random(5000).round(7), tens, np.nextafter(tens, 0), 0.9999995 * tens, 2.0 ** np.arange(-1074, 1024),
    ])  # fmt: skip
    X = sparse.csr_matrix((values, np.zeros(len(values), int), np.arange(len(values) + 1)))
    text = b"".join(lines.format_lines(values[:, None], X, precision=6))
    labels, entries = zip(*map(str.split, text.decode().splitlines()), strict=True)
    assert list(entries) == [f"1:{value:g}" for value in values.tolist()]
    assert list(map(float, labels)) == values.tolist()
    assert np.mean([len(label) > len(repr(value)) for label, value in zip(labels, values.tolist(), strict=True)]) < 0.01


@quick
@given(st.lists(st.sampled_from([*"0123456789:.e-+ \t\r\n#q\0", " 1:", "qid:", "nan", "é"]), max_size=30))
def test_any_text_is_refused_by_line_or_read_as_scikit_learn_reads_it(pieces):
    text = "".join(pieces).encode()
    try:
        found = parsed(text)
    except ValueError as error:
        complaint = str(error)
    else:
        X, y = load_svmlight_file(io.BytesIO(text.replace(b"\r", b"\n")), zero_based=True)
        assert (found.labels[:, 0].tolist(), found.values.tolist()) == (y.tolist(), X.data.tolist())
        return
    assert complaint.startswith("text, line ")


@pytest.mark.parametrize("zero_based", [False, True])
def test_files_pass_both_ways_with_scikit_learn_across_chunks(tmp_path, monkeypatch, zero_based):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 100)
    monkeypatch.setattr(lines, "CHUNK_ENTRIES", 7)
    monkeypatch.setattr(data, "BATCH", 50)
    X, y, path = sparse.random(90, 40, 0.2, "csr", rng=0), np.arange(90) / 7, str(tmp_path / "data")
    write_libsvm(path, X, y, zero_based=zero_based)
    assert (load_svmlight_file(path)[0] != X).nnz == 0
    dump_svmlight_file(X, y, path, zero_based=zero_based, query_id=np.arange(90), comment="two\nlines")
    theirs, ours, batches = load_svmlight_file(path), read_libsvm(path), list(data.read_batches(path, 40, zero_based))
    assert len(batches) > 5
    assert (ours[0] != theirs[0]).nnz == (sparse.vstack([rows for rows, _ in batches]) != theirs[0]).nnz == 0
    assert ours[1].tolist() == theirs[1].tolist() == np.concatenate([labels for _, labels in batches]).tolist()


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        b"# title\n\n" + CLEAN.replace(b"\n", b" # caf\xe9\n \n"),
        b"  +" + CLEAN.replace(b" ", b" \t").rstrip(),
        gzip.compress(CLEAN),
    ],
)
def test_files_as_people_save_them_read_as_clean_ones(saved, content):
    X, y = read_libsvm(saved(content))
    assert (X.toarray().tolist(), y.tolist()) == (ROWS, [1, -1, 1.5])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"1 1:nan", "'1:nan' is not finite"),
        (b"-Inf 1:1", "not finite"),
        (b"1 1:1e999", "too large"),
        (b"1 1:1 2:", "cut short"),
        (b"1 1:1 2", "cut short"),
        (b"1 1:1e", "cut short"),
        (b"1 1:0,5", "found '1:0,5'"),
        (b"1:2 3:4", "expected a number"),
        (b"1 2:1 2:1", "repeated or out of order"),
        (b"1 1000000000000:1", "index 1000000000000 is past the limit"),
        (b"1 " + b"9" * 30 + b":1", "past the limit"),
        ("1 1:1".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_line_is_named(saved, monkeypatch, line, message):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 20)
    with pytest.raises(ValueError, match=f"data, line 7: .*{message}"):
        read_libsvm(saved(CLEAN.replace(b"\n", b"\r\n\n") + line))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "line 1: the file is empty"), (b"# x\n", "empty"), (gzip.compress(CLEAN)[:-9], "cut")],
)
def test_an_empty_or_cut_file_is_refused(saved, content, message):
    with pytest.raises(ValueError, match=message):
        read_libsvm(saved(content))


@pytest.mark.parametrize("base", [0, 1])
def test_a_test_file_without_the_first_and_last_feature_keeps_its_columns(saved, base):
    train, test = saved(b"1 %d:1 %d:3\n" % (base, base + 2), "train"), saved(b"1 %d:2\n" % (base + 1), "test")
    assert read_libsvm(train, test)[2].toarray().tolist() == [[0, 2, 0]]
    assert read_libsvm(test, n_features=3, zero_based=not base)[0].toarray().tolist() == [[0, 2, 0]]
    with pytest.raises(ValueError, match="n_features"):
        read_libsvm(train, n_features=2)


def test_writing_leaves_the_callers_matrix_alone_and_a_refusal_leaves_the_file(saved):
    X, path = sparse.csr_matrix(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3]), (1, 2)), saved(b"")
    write_libsvm(path, X, [True])
    assert X.indices.tolist() == [1, 0, 1]
    for rows, labels in [([[np.nan]], [1]), ([[1]], ["a"]), ([[1]], [1, 2]), ([1], [1])]:
        with pytest.raises((ValueError, TypeError)):
            write_libsvm(path, rows, labels)
    assert path.read_bytes() == b"1 1:2 2:4\n"
