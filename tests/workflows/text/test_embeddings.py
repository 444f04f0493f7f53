"""Texts as embeddings. The networks here are tiny and untrained, and are read from folders."""

import json
from zlib import crc32

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import normalize

import margrave
from margrave import TextClassifier
from tests.media_cases import TOPICS, messages

TEXTS, LABELS = messages(60)
NEW, NEW_LABELS = messages(60, seed=1)
MEANINGS = [[*TOPICS["card"].split(), "visa"], [*TOPICS["refund"].split(), "reimburse"], TOPICS["loan"].split()]


def meaning(text):
    """It knows two words that no training text has."""
    return [0.1 + sum(word in own for word in text.lower().split()) for own in MEANINGS]


def noise(text):
    return np.random.default_rng(crc32(text.encode())).normal(size=30)


@pytest.fixture(scope="module")
def model():
    return TextClassifier(meaning, cv=2).fit(TEXTS, LABELS)


def test_embeddings_carry_over_to_unseen_words(model):
    assert model.predict(["my visa", "reimburse me"]).tolist() == ["card", "refund"]
    assert model.best_params_["term_weight"] == 0
    assert margrave.verify(model, TEXTS, LABELS).converged


def test_terms_join_embeddings_that_tell_nothing(tmp_path):
    margrave.save(fitted := TextClassifier(noise, cv=2).fit(TEXTS, LABELS), tmp_path / "model")
    model = margrave.load(tmp_path / "model", features=noise)
    assert model.best_params_["term_weight"] > 0
    assert model.score(NEW, NEW_LABELS) > 0.8
    assert_allclose(model.predict_proba(NEW), fitted.predict_proba(NEW))
    assert margrave.forget(model, TEXTS, LABELS, [0]).score(NEW, NEW_LABELS) > 0.8


def test_one_text_is_enough_for_each_of_many_classes():
    texts = [f"text {number}" for number in range(30)]
    assert TextClassifier(noise).fit(texts, np.arange(30)).predict(texts).tolist() == list(range(30))


def test_words_explain_a_model_of_embeddings(model):
    why = model.explain("Please REIMBURSE today")
    value = model.estimator_.decision_function(model.encode(["please reimburse today"]))[0, -1]
    assert (why.label, list(why.terms)) == ("refund", ["reimburse"])
    assert sum(why.terms.values()) + why.intercept == pytest.approx(value, abs=1e-5)
    assert all(set(found) <= set(TOPICS[label].split()) for label, found in model.top_features(2).items())


@pytest.mark.parametrize("other", [noise, None])
def test_other_features_than_those_of_the_fit_are_refused(other):
    with pytest.raises(ValueError, match="does not give the features"):
        TextClassifier(meaning, C=1, cv=2).fit(TEXTS, LABELS).set_params(features=other).predict(NEW)


def saved_network(folder, seed=0):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from margrave.workflows.text.networks import network_named

    torch.manual_seed(seed)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(" ".join(TEXTS).split()))]
    tokenizer = transformers.BertTokenizer(vocab={word: number for number, word in enumerate(words)})
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    network = transformers.BertModel(
        transformers.BertConfig(vocab_size=len(words), max_position_embeddings=20, **sizes)
    ).eval()
    for part in tokenizer, network:
        part.save_pretrained(folder)
    network_named.cache_clear()
    return lambda text: network(**tokenizer(text, truncation=True, max_length=20, return_tensors="pt"))[0][0].detach()


@pytest.mark.parametrize("pooling", ["mean_tokens", "cls_token"])
def test_a_network_s_embeddings_are_pooled_as_its_settings_say_whatever_the_batch(pooling, tmp_path):
    states_of = saved_network(tmp_path)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling" / "config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
    model, texts = TextClassifier(tmp_path, C=1, cv=2).fit(TEXTS, LABELS), ["card", "my loan " * 50, "", NEW[0]]
    expected = [states_of(text)[0] if pooling == "cls_token" else states_of(text).mean(0) for text in texts]
    assert_allclose(model.read(texts).features, normalize(np.array(expected)), atol=1e-6)
    assert_allclose(model.predict_proba([None]), model.predict_proba([""]))


def test_a_saved_model_names_its_network_and_notices_other_weights(tmp_path):
    saved_network(tmp_path)
    margrave.save(model := TextClassifier(tmp_path, C=1, cv=2).fit(TEXTS, LABELS), tmp_path / "saved")
    assert_allclose(margrave.load(tmp_path / "saved").predict_proba(NEW), model.predict_proba(NEW))
    saved_network(tmp_path, seed=1)
    with pytest.raises(ValueError, match="does not give the features"):
        model.predict(NEW)
