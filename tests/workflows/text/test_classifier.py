import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import StratifiedKFold

import margrave
from margrave import AutoSVC, LinearSVC, TextClassifier
from margrave.workflows.splits import later_splits
from margrave.workflows.text import search
from margrave.workflows.text.terms import Counts
from tests.media_cases import TOPICS, messages

TEXTS, LABELS = messages(150)
NEW, NEW_LABELS = messages(90, seed=1)


@pytest.fixture(scope="module", params=[2, 3])
def model(request):
    return TextClassifier().fit(*messages(150, request.param))


def test_it_learns_and_reports_macro_f1(model):
    assert model.score(*messages(200, len(model.classes_), seed=1)) > 0.9
    assert "macro-F1 0.9" in str(model.summary())
    assert model.estimator_.certificate_.converged


def test_misspelt_words_count_through_their_n_grams(model):
    assert model.predict(["REFUNDS??", "stolenn cards"]).tolist() == ["refund", "card"]


def test_its_probabilities_are_as_good_as_those_of_exact_folds(model):
    (texts, labels), (new, truth) = messages(150, len(model.classes_)), messages(400, len(model.classes_), seed=1)
    exact = LinearSVC(C=model.best_params_["C"], probability=True).fit(model.encode(texts), labels)
    ours, theirs = log_loss(truth, model.predict_proba(new)), log_loss(truth, exact.predict_proba(model.encode(new)))
    assert ours < theirs + 0.01


def test_its_scores_are_those_of_whole_fits_on_each_fold():
    splits, settings = list(StratifiedKFold(3).split(TEXTS, LABELS)), {"C": 0.3, "idf_power": 2}
    results, texts = TextClassifier(cv=splits, **settings).fit(TEXTS, LABELS).cv_results_, np.array(TEXTS)
    for number, (train, test) in enumerate(splits):
        fold = TextClassifier(**settings).fit(texts[train], LABELS[train])
        predicted = fold.classes_[fold.estimator_.predict(fold.encode(texts[test]))]
        expected = f1_score(LABELS[test], predicted, average="macro")
        assert results[f"split{number}_test_score"] == pytest.approx([expected], abs=0.025)


def test_changing_the_validation_texts_changes_no_model():
    def probes(texts):
        seen, splits = [], [(np.arange(90), np.arange(90, 150))]

        def scorer(svm, X, y):
            seen.extend([svm.decision_function(X[:10])] if isinstance(svm, LinearSVC) else [])
            return 0.0

        TextClassifier(cv=splits, scoring=scorer).fit(texts, LABELS)
        return np.array(seen)

    before, after = probes(TEXTS), probes(TEXTS[:100] + [f"card new words {row}" for row in range(50)])
    assert len(np.unique(before, axis=0)) == 4
    assert np.array_equal(before, after)


def test_copies_of_a_text_do_not_vouch_for_each_other():
    random = np.random.default_rng(0)
    noise = [" ".join(f"w{word}" for word in words) for words in random.integers(3000, size=(100, 20))]
    assert TextClassifier().fit(noise * 3, [0, 1] * 150).best_score_ < 0.7
    assert TextClassifier().fit(noise[:10] * 30, [0, 1] * 150).best_score_ == 1  # Here new texts are copies too.


def test_texts_are_counted_once(monkeypatch):
    calls, count = [], Counts.of
    monkeypatch.setattr(Counts, "of", lambda texts, n_jobs: calls.append(len(texts)) or count(texts))
    TextClassifier().fit(TEXTS, LABELS)
    assert calls == [150]


def test_an_auto_model_of_text_alone_is_the_same_model():
    auto, own = AutoSVC(scoring="accuracy").fit(TEXTS, LABELS), TextClassifier(scoring="accuracy").fit(TEXTS, LABELS)
    assert np.array_equal(auto.predict_proba(NEW), own.predict_proba(NEW))
    halves = [{"subject": text[:20], "body": text[20:]} for text in TEXTS + NEW]
    assert AutoSVC().fit(halves[:150], LABELS).score(halves[150:], NEW_LABELS) > 0.8


@pytest.mark.parametrize("best", [0.1, 1.0, 10.0, 100.0])
def test_the_search_moves_to_the_best_cost(best, monkeypatch):
    def path(X, codes, classes, weights, costs, held_out, *gap):
        return (np.full((1, held_out.shape[0]), cost) for cost in costs)

    monkeypatch.setattr(search, "float32_path", path)

    def scorer(svm, X, y):
        return -abs(np.log(X[0, 0] / best)) if isinstance(svm, LinearSVC) else -9.0

    model = TextClassifier(scoring=scorer).fit(TEXTS, LABELS == "loan")
    assert model.best_params_["C"] == best
    assert ("at the edge" in str(model.summary())) == (best == 100)


def test_threads_do_not_change_the_model():
    one, two = (TextClassifier(n_jobs=jobs).fit(TEXTS, LABELS).predict_proba(NEW) for jobs in (1, 2))
    assert np.array_equal(one, two)


@pytest.mark.parametrize(
    "kinds", [("服务很好", "东西太差"), ("อร่อยมาก", "แย่จริง"), ("काम", "कीमा"), ("😀", "😡"), ("хорошо", "плохо")]
)
def test_any_script(kinds):
    model = TextClassifier().fit([f"{kinds[at % 2]} {at}" for at in range(20)], [0, 1] * 10)
    assert model.predict(list(kinds)).tolist() == [0, 1]


@pytest.mark.parametrize(
    "form",
    [tuple, iter, np.array, pd.Series, pl.Series, lambda X: pd.DataFrame({"body": X}), lambda X: map(str.encode, X)],
)
def test_texts_come_in_any_container(model, form):
    assert np.array_equal(model.predict_proba(form(NEW)), model.predict_proba(NEW))


def test_a_named_column_is_found_among_others():
    model = TextClassifier(C=1).fit(pd.Series(TEXTS, name="body"), LABELS)
    assert model.predict(pd.DataFrame({"id": [1], "Body": ["a loan"]})) == model.predict("a loan") == ["loan"]


def test_missing_texts_are_empty():
    model = TextClassifier(C=1).fit([None, "", np.nan, *TEXTS[3:]], LABELS)
    chances = [model.predict_proba([text]) for text in (None, np.nan, "", "...", "zzzz")]
    assert np.ptp(chances, axis=0).max() == 0


@pytest.mark.parametrize("settings", [{"scoring": "neg_log_loss"}, {"class_weight": {"loan": 3}}, {"time_limit": 60}])
def test_other_settings_learn_too(settings):
    model = TextClassifier(**settings).fit(TEXTS, LABELS, sample_weight=np.arange(150) % 4)
    assert model.score(NEW, NEW_LABELS) > 0.85
    assert model.best_score_ > model.summary().baseline


def test_tiny_sets_and_classes_of_one_text():
    assert TextClassifier().fit(["good", "bad"], [1, 0]).predict_proba(["good"]).shape == (1, 2)
    assert TextClassifier().fit([*TEXTS, "zebra"], [*LABELS, "zoo"]).score(NEW, NEW_LABELS) > 0.85


def test_dates_show_that_the_words_keep_changing():
    days = np.random.default_rng(0).permutation(150)
    texts = [chr(0x4E00 + 3 * (day // 15) + row % 3) for row, day in enumerate(days.tolist())]
    written = (np.datetime64("2021-01-01") + days.astype("m8[D]")).astype(str)
    assert TextClassifier().fit(texts, LABELS).best_score_ > 0.9
    assert TextClassifier().fit(texts, LABELS, dates=written).best_score_ < 0.5


def test_a_class_that_comes_late_is_still_predicted_well():
    order = np.argsort(LABELS == "loan", kind="stable")
    model = TextClassifier().fit(np.array(TEXTS)[order], LABELS[order], dates=np.arange(150))
    assert model.score(NEW, NEW_LABELS) > 0.85


@pytest.mark.parametrize("times", [np.arange(40.0), np.arange(40) // 7, np.arange(40) // 38, np.arange(40) > 3])
def test_splits_by_time_score_only_later_rows(times):
    splits = later_splits(times.astype(float), np.arange(40) % 2, 5)
    assert all(times[train].max() < times[test].min() for train, test in splits)
    assert 39 in splits[-1][1]


@pytest.mark.parametrize("held_out", [False, True], ids=["own reference", "given reference"])
def test_drift_notices_a_batch_that_is_partly_off_topic(held_out):
    random, (batch, _) = np.random.default_rng(0), messages(200, 2, seed=2)
    model = TextClassifier(C=1).fit(*messages(300, 2))
    reference = messages(300, 2, seed=3)[0] if held_out else None
    other = [" ".join([*random.choice(["sun", "rain", "goal", "match", "bake"], 5), "card"]) for _ in range(60)]
    assert not margrave.drift(model, batch, reference=reference)
    assert "unfamiliar words" in str(margrave.drift(model, batch[:140] + other, reference=reference))


def test_top_features_are_the_topics_words(model):
    for label, found in model.top_features(3).items():
        assert len(found) == 3
        assert set(" ".join(found).split()) <= set(TOPICS[label].split())
        assert list(found.values()) == sorted(found.values(), reverse=True)


@pytest.mark.parametrize("text", ["please refunds, my refunds my card", "", "zzz"])
def test_an_explanation_sums_to_the_decision_value(model, text):
    values = model.estimator_.decision_function(model.encode([text]))[0]
    for label, value in zip(model.classes_, values if values.ndim else [-values, values], strict=True):
        why = model.explain(text, label)
        assert sum(why.terms.values()) + why.intercept == pytest.approx(value, abs=1e-6)


def test_terms_of_a_script_with_no_spaces_are_shown_with_none():
    model = TextClassifier(C=1).fit(["上海", "海上"] * 5, ["city", "sea"] * 5)
    assert list(model.top_features(1)["city"]) == ["上海"]
    assert next(iter(model.explain("海上").terms)) == "海上"


def test_an_explanation_names_and_draws_the_deciding_word(model):
    why = model.explain("Why not REFUNDED today?")
    assert (why.label, next(iter(why.terms))) == ("refund", "refunded")
    assert "refunded" in str(why)
    assert why.plot(Figure().add_subplot()).get_yticklabels()[0].get_text() == "refunded"


def test_forgetting_gives_the_fresh_fit_and_drops_the_words(tmp_path):
    texts = ["secret card", *TEXTS[1:]]
    margrave.save(old := TextClassifier(idf_power=2).fit(texts, LABELS), tmp_path / "model")
    new = margrave.forget(margrave.load(tmp_path / "model"), texts, LABELS, [0])
    fresh = clone(old).set_params(C=old.best_params_["C"]).fit(texts[1:], LABELS[1:])
    assert_allclose(new.predict_proba(NEW), fresh.predict_proba(NEW), atol=0.002)
    assert "secret" in set(old.encoding_.vocabularies[0].terms) - set(new.encoding_.vocabularies[0].terms)


@pytest.mark.parametrize(
    ("X", "named", "message"),
    [
        (pd.DataFrame({"a": TEXTS, "b": TEXTS}), {}, "use AutoSVC"),
        ([None] * 150, {}, "No text has a word"),
        ([], {}, "no texts"),
        (TEXTS, {"dates": [1, 2]}, "one date a text"),
        (TEXTS, {"dates": ["soon"] + ["2020-01-01"] * 149}, "'soon' at position 0"),
        (TEXTS, {"dates": ["03/04/2020", "04/03/2020"] * 75}, "two ways"),
        (TEXTS, {"dates": ["2020-01-01"] * 150}, "Leave out the dates"),
        (TEXTS, {"dates": range(150), "groups": LABELS}, "Pass one of them"),
    ],
)
def test_bad_input_is_named(X, named, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier().fit(X, LABELS, **named)
