"""The default features of tokens and arcs, and the scores of taggers and parsers."""

import pytest

from margrave.structures import arc_features, attachment_score, chunk_f1, token_features


def test_token_features_are_named_for_what_they_hold():
    first, middle, last = token_features(["The", "X-15s", "flew"], ["DT", "NN", "VB"])
    assert first.keys() == last.keys()
    assert {
        "shape": "A-0a",
        "suffix2": "5s",
        "word[-1:0]": "the x-15s",
        "tag1[-1:1]": "DT NN VB",
    }.items() <= middle.items()
    assert (first["tag1[-2:0]"], last["word[2]"], last["word[0] tag1[-1]"]) == ("<s> <s> DT", "</s>", "flew NN")
    assert token_features([]) == []


def test_arcs_share_the_features_of_what_they_share():
    rows = arc_features(["a", "dog", "a", "cat"], ["DET", "NOUN", "DET", "NOUN"])

    def arc(word, head):
        return set(rows[[5 * (word - 1) + head]].indices)

    assert not arc(2, 2)
    assert len(arc(1, 2) & arc(3, 4)) > len(arc(1, 2) & arc(1, 4)) / 2 > 0
    assert not arc(1, 2) & arc(3, 2)  # The other direction.
    assert len(arc(1, 4)) == len(arc(1, 2)) + 2  # Two kinds of tag between.


@pytest.mark.parametrize("features", [token_features, arc_features])
def test_features_take_one_sentence_with_a_tag_for_each_word(features):
    with pytest.raises(TypeError, match="one sentence at a time"):
        features([["a"]], [["b"]])
    with pytest.raises(ValueError, match="2 words and 1 tags"):
        features(["a", "b"], ["c"])


def test_an_overlong_sentence_is_refused():
    with pytest.raises(ValueError, match="limit is 500"):
        arc_features(["a"] * 501, ["b"] * 501)


@pytest.mark.parametrize(
    ("truth", "predicted", "expected"),
    [
        ("B-A I-A O", "I-A I-A O", 1),  # I opens a chunk too.
        ("B-A I-A B-A", "B-A I-A I-A", 0),
        ("B-A I-B I-B", "B-A B-B I-B", 1),
        ("B-A O B-A", "B-A O O", 2 / 3),
        ("S-A B-A E-A I-A", "B-A B-A I-A B-A", 1),
        ("B I O B", "B I B B", 0.8),
        ("O O", "B-A O", 0),
    ],
)
def test_chunks_count_whole(truth, predicted, expected):
    assert chunk_f1([truth.split()], [predicted.split()]) == pytest.approx(expected)


def test_scores_keep_sentences_apart_and_check_their_input():
    assert chunk_f1([["B-A"], ["I-A"]], [["B-A"], ["O"]]) == pytest.approx(2 / 3)
    assert attachment_score([[0], [2, 0, 2]], [[0], [0, 1, 2]]) == 0.5
    with pytest.raises(ValueError, match="'NOUN' marks no chunk"):
        chunk_f1([["NOUN"]], [["O"]])
    with pytest.raises(ValueError, match="Example 0"):
        attachment_score([[0, 1]], [[0]])
