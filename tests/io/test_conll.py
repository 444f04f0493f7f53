"""CoNLL columns and CoNLL-U, as they are really saved."""

import gzip

import pytest

from margrave import read_conll, read_conllu

COLUMNS = "# # B-NP\n5\xa0000 CD I-NP\n\nCafé NN B-NP\n"
CONLLU = (
    "# sent_id = 1\n# text = a b c d e f g\n1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\tADP\t_\t_\t3\tcase\t_\t_\n"
    "2\t#\tle\tDET\t_\t_\t3\tdet\t_\t_\n2.1\tx\t_\t_\t_\t_\t_\t_\t_\t_\n3\t5 000\t_\tNUM\t_\t_\t0\troot\t_\t_\n\n"
    "1\tOui\t_\t_\t_\t_\t_\t_\t_\t_\n"
)
SAVINGS = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "no last line end": lambda text: text[:-1].encode(),
    "stray blanks": lambda text: ("\n" + text.replace("\n\n", "\n\t\t\n\n").replace("\n", " \n")).encode(),
}


def written(tmp_path, content):
    (path := tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("saved", SAVINGS.values(), ids=SAVINGS)
@pytest.mark.parametrize("start", ["", "-DOCSTART- -X- O\n\n", "# id = 1\n# Source: somewhere\n# A long title here\n"])
@pytest.mark.parametrize("separator", [" ", "\t", " \t "])
def test_columns_read_alike_however_they_are_saved(tmp_path, saved, start, separator):
    sentences = read_conll(written(tmp_path, saved(start + COLUMNS.replace(" ", separator))))
    assert sentences == [(["#", "5\xa0000"], ["#", "CD"], ["B-NP", "I-NP"]), (["Café"], ["NN"], ["B-NP"])]


@pytest.mark.parametrize("saved", SAVINGS.values(), ids=SAVINGS)
def test_conllu_gives_its_words_alone(tmp_path, saved):
    first, second = read_conllu(written(tmp_path, saved(CONLLU)))
    assert (first.form, first.upos, first.head) == (["de", "#", "5 000"], ["ADP", "DET", "NUM"], [3, 3, 0])
    assert (second.id, second.head, second.misc) == ([1], [None], ["_"])


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_conll, "\n\n", "has no tokens"),
        (read_conll, "a b c\nd e f\ng h\n", "Line 3 of .* has 2 columns, and most have 3"),
        (read_conllu, COLUMNS, "not CoNLL-U"),
        (read_conllu, CONLLU.replace("\n\n", "\n"), "Line 8 of .* is word 4, but has the number '1'"),
        (read_conllu, CONLLU.replace("\t3\tdet", "\t4\tdet"), "Line 5 of .* has the head '4'"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line(tmp_path, read, content, message):
    with pytest.raises(ValueError, match=message):
        read(written(tmp_path, content))


def test_conllu_may_start_with_an_empty_node(tmp_path):
    content = "0.1\tis\t_\t_\t_\t_\t_\t_\t_\t_\n1\tGood\t_\tADJ\t_\t_\t0\troot\t_\t_\n"
    assert [sentence.form for sentence in read_conllu(written(tmp_path, content.encode()))] == [["Good"]]
