import re
import sys
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import margrave
from margrave import SVC, SVDD, AutoSVC, AutoSVR, LinearSVC, LinearSVR, SVMSearchCV, TextClassifier, report

random = np.random.default_rng(0)
X = random.normal(size=(300, 3))
TARGET = X[:, 0] + 0.3 * random.normal(size=len(X))
y = np.digitize(TARGET, [-0.5, 0.5])


class Page(HTMLParser):
    """A page's tags, addresses, text and titles, and the text in its pictures."""

    def __init__(self, model, X, y, folder, **options):
        super().__init__()
        self.tags, self.addresses, self.cells, self.titles = [], [], [], []
        self.findings = report(model, X, y, folder / "page.html", **options).findings
        self.source = (folder / "page.html").read_text("utf-8")
        self.feed(self.source)
        pictures = [ElementTree.fromstring(b64decode(one.partition(",")[2])) for one in self.addresses]
        self.drawn = [[node.text for node in one.iter("{http://www.w3.org/2000/svg}text")] for one in pictures]
        self.text = " ".join(self.cells)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        if data.strip():
            self.cells.append(data)
            self.titles += [data] * (self.tags[-1] == "h2")

    def after(self, cell):
        return self.cells[self.cells.index(cell) + 1]


def test_a_loaded_search_gets_every_section_and_needs_no_network(tmp_path):
    grid = {"svc__C": [0.1, 1], "svc__gamma": [0.1, 1]}
    search = SVMSearchCV(make_pipeline(StandardScaler(), SVC(probability=True)), grid, cv=2).fit(X[:200], y[:200])
    margrave.save(search, tmp_path / "model")
    page = Page(margrave.load(tmp_path / "model"), X[200:], y[200:], tmp_path)
    assert page.titles == [
        *("Findings", "Results by class", "Reliability", "Likely wrong labels", "Permutation importance", "Margin"),
        *("Search", "Certificate", "Size and latency"),
    ]
    assert all(address.startswith("data:image/svg+xml") for address in page.addresses)
    assert not re.search(r"https?:|url\(|@import", page.source)
    assert page.after("Accuracy") == f"{accuracy_score(y[200:], search.predict(X[200:])):.1%}"
    assert page.after("Saved file") == f"{(tmp_path / 'model').stat().st_size / 1000:.1f} kB"
    assert "look fresh" in page.text


def test_a_rare_class_leads_with_its_ranking_and_does_not_fill_the_list_of_wrong_labels(tmp_path):
    rows = np.random.default_rng(1).normal(size=(3000, 4))
    labels = np.where(rows[:, 0] + 2 * rows[:, 3] > 4.3, "late", "paid")
    model = LinearSVC(probability=True).fit(rows[:1500, :3], labels[:1500])
    page, late = Page(model, rows[1500:, :3], labels[1500:], tmp_path), labels[1500:] == "late"
    chances = model.predict_proba(rows[1500:, :3])[:, 0]
    at = page.cells.index("ROC AUC")
    assert at < page.cells.index("Accuracy")
    expected = [f"{roc_auc_score(late, chances):.3f}", "a constant: 0.500", "“late” found", f"0 of {late.sum()}"]
    assert page.cells[at + 1 : at + 5] == expected
    threshold, caught, alarms = page.cells[page.cells.index("Now") + 12 :][:3]
    flagged = chances >= float(threshold)
    expected = [sum(flagged & late), sum(flagged & ~late)]
    assert [int(caught.split()[0]), int(alarms)] == expected
    given = page.cells[page.cells.index("Looks like") + 3 :][:60:4]
    assert 5 <= given.count("late") <= 10
    assert "nan" not in page.cells


def test_labels_and_names_stay_text(tmp_path):
    names, labels = ["<script>alert(1)</script>", "$x_ {{7*7}} $"], np.array(["_low", "$x_$", "<b>高\0"], object)
    frame = pd.DataFrame(X[:, :2] * [1000, 1], columns=names)
    page = Page(LinearSVC(probability=True).fit(frame, labels[y]), frame, labels[y], tmp_path)
    assert "script" not in page.tags
    assert page.tags.count("b") == len(page.findings) > 0
    assert {"_low", "$x_$"} <= set(page.cells)
    assert all(name in page.text for name in names)
    confusion, boundary = page.drawn[0], page.drawn[-1]
    assert {*names, "_low", "$x_$"} <= set(boundary)
    assert {"_low", "$x_$", "<b>高 "} <= set(confusion)
    assert "that the model was trained on" in page.text


def test_an_auto_regressor_is_shown_in_the_targets_units(tmp_path):
    table = pl.DataFrame({"size": X[:, 0], "$x_$": np.where(X[:, 1] > 0, "a", "b")})
    prices = 1e5 + 1e4 * (TARGET + (X[:, 1] > 0))
    model = AutoSVR(C=1, gamma=0.3, cv=2).fit(table[:200], prices[:200])
    prices[230] += 9e4
    page = Page(model, table[200:], prices[200:], tmp_path)
    assert float(page.after("R²")) == pytest.approx(r2_score(prices[200:], model.predict(table[200:])), abs=1e-3)
    assert page.cells[page.cells.index("Error") + 1 :][:2] == ["30", f"{prices[230]:,.0f}"]
    assert {"size", "$x_$", "Fall in R²"} <= set(page.drawn[0])


def test_a_text_model_shows_its_words_and_the_texts_that_it_doubts_only_when_asked(tmp_path):
    topics = {"card": "my card is lost", "refund": "refund my money", "<i>": "close the account"}
    texts, labels = [f"{text} {n}" for n in range(12) for text in topics.values()], [*topics] * 12
    model = TextClassifier(C=1, cv=2).fit(texts, labels)
    rows = ["a lost card <img src=x>", *texts[1:9]], ["Refund ", *labels[1:9]]
    assert "a lost card <img src=x>" in (page := Page(model, *rows, tmp_path, include_texts=True)).cells
    assert "account" in page.cells[len(page.cells) - page.cells[::-1].index("<i>")]
    assert "src=x" not in Page(model, *rows, tmp_path).source


@pytest.mark.parametrize("kind", ["text", "table", "pipeline"])
def test_a_page_holds_no_word_of_the_user_s_texts(kind, tmp_path):
    texts = [f"{text} {n}" for n in range(20) for text in ("zorblat lost a card", "quuxly wants money")]
    model, rows = {
        "text": (TextClassifier(C=1, cv=2), texts),
        "table": (AutoSVC(kernel="linear", C=1, cv=2), pl.DataFrame({"note": texts, "size": X[:40, 0]})),
        "pipeline": (make_pipeline(TfidfVectorizer(), LinearSVC()), texts),
    }[kind]
    page = Page(model.fit(rows, [0, 1] * 20), rows, [0, 1] * 20, tmp_path)
    assert not {"zorblat", "quuxly", "money"} & set(re.findall("[a-z]+", f"{page.source} {page.drawn}"))


@pytest.mark.parametrize(
    ("model", "X", "y", "title"),
    [
        (LinearSVC(probability=True), sparse.coo_array(X), X > 0.2, "Results by label"),
        (LinearSVR(), X.tolist(), X[:, :2], "Weights"),
        (SVDD(nu=0.1), X, None, "Permutation importance"),
        (margrave.NoveltyDetector(), X[:, :2], None, "Boundary"),
        (margrave.ImageClassifier(C=1, gamma=1, cv=2), random.random((40, 16, 16)), y[:40], "Reliability"),
        (SVC(kernel="precomputed"), X @ X.T, y, "Margin"),
        (margrave.StreamingSVC(random_state=0), X, y > 0, "Weights"),
    ],
)
def test_other_kinds_of_model_have_a_page(model, X, y, title, tmp_path):
    assert title in Page(model.fit(X, y), X, y, tmp_path).titles


def test_a_compressed_model_claims_nothing_about_its_training(tmp_path):
    page = Page(margrave.compress(SVC().fit(X, y > 0), 5, X), X, y > 0, tmp_path)
    assert ("keeps none" in page.text, "taken to be fresh" in page.text, page.findings) == (True, True, [])


def test_one_row_is_enough(tmp_path):
    model = AutoSVC(kernel="linear", C=1, cv=2).fit([{"a": a, "b": b} for a, b in X[:, :2]], y)
    assert Page(model, {"a": 3.0, "b": None}, [2], tmp_path).after("Accuracy") == "100.0%"


def test_bad_input_leaves_the_old_page(tmp_path, monkeypatch):
    (path := tmp_path / "page.html").write_text("old")
    model = SVC().fit(X, y)
    for arguments, error, words in [
        ((DecisionTreeClassifier().fit(X, y), X, y), TypeError, "report does not take a DecisionTreeClassifier"),
        ((model, X, y[1:]), ValueError, "inconsistent numbers"),
        ((model, X[:, :2], y), ValueError, "2 features"),
        ((model, X, y + 10), ValueError, "the model's classes are 0, 1, 2"),
        ((model, X, None), ValueError, "requires y"),
    ]:
        with pytest.raises(error, match=words):
            report(*arguments, path)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ImportError, match=r"margrave\[plot\]"):
        report(model, X, y, path)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]


def test_long_names_leave_room_for_a_small_confusion_matrix(tmp_path):
    labels = np.where(TARGET > 0, "card_payment_wrong_exchange_rate", "extra_charge_on_statement")
    page = Page(SVC().fit(X, labels), X, labels, tmp_path)
    drawn = ElementTree.fromstring(b64decode(page.addresses[0].partition(",")[2]))
    matrix = next(drawn.iter("{http://www.w3.org/2000/svg}image"))
    points = float(matrix.get("width")) * float(re.findall(r"[\d.]+", matrix.get("transform"))[0])
    assert points > 100
