"""Puts the page together, and writes it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from textwrap import fill
from typing import Any

import numpy as np
from rich.filesize import decimal
from sklearn.base import BaseEstimator

from margrave.arrays import row_count, take
from margrave.io.atomic import FilePath, writing
from margrave.operations.evaluation import Evaluation
from margrave.operations.footprint import duration, latency, saved_bytes
from margrave.operations.given import sliceable
from margrave.operations.report import sections
from margrave.operations.report.findings import Finding, checked, findings_of
from margrave.operations.report.sections import Section, figure
from margrave.runtime.extras import needs

# A batch is timed on `MAX_BATCH_ROWS` rows, or on as many as would take `BATCH_SECONDS` one by one.
MAX_BATCH_ROWS = 500
BATCH_SECONDS = 0.5


@dataclass(frozen=True, repr=False)
class Report:
    """Where the page is, its leading score, and its findings, each with a `problem` and a `remedy`."""

    path: str
    findings: list[Finding]
    headline: str
    # What to say if there are no findings, which names the checks.
    checked: str

    def __repr__(self) -> str:
        lines = [fill(f"- {finding}", 110, subsequent_indent="  ") for finding in self.findings]
        return "\n".join([self.headline, *(lines or [fill(self.checked, 110)]), f"The report is in {self.path}."])


def report(model: BaseEstimator, X: Any, y: Any, path: FilePath, *, include_texts: bool = False) -> Report:
    """Write one HTML page on a fitted model, which opens with its scores and what looks wrong.

    Needs Matplotlib and Jinja: `pip install "margrave[plot]"`.

    Parameters
    ----------
    model : fitted estimator
        One of Margrave's SVMs, alone or in a pipeline or a search; or an Auto model or another workflow.
    X, y : rows as `predict` takes them, and their labels or targets
        Best, rows that were held out of training; the page says if they were not. An outlier detector ignores `y`.
    path : str or path
    include_texts : bool, default False
        Whether to show the strongest words, and for likely wrong labels, how each text begins or each image's path.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from margrave import SVC, report
    >>> X, y = load_wine(return_X_y=True)
    >>> report(SVC(gamma=1e-4).fit(X[::2], y[::2]), X[1::2], y[1::2], "wine.html").findings[0].problem
    "The columns are unscaled: the spread of 'x12', 'x4' is up to ... times that of others, which then count..."
    """
    with needs("plot", "report"):
        import jinja2
        import matplotlib  # noqa: F401
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    with writing(path) as file:  # A path that cannot be written is refused before the work.
        evaluation = Evaluation.of(model, X := sliceable(X), y, "report")
        findings, headline = findings_of(evaluation), sections.headline(evaluation)
        page = template.render(
            kind=type(evaluation.parts.owner).__name__,
            settings=_settings(evaluation),
            rows=_origin(evaluation),
            seen=evaluation.seen,
            headline=headline,
            checked=checked(evaluation),
            findings=findings,
            sections=_sections(model, X, y, evaluation, include_texts),
        )
        file.write(page.encode("utf-8", "replace"))
    name, value, constant = headline[0]
    return Report(os.fspath(path), findings, f"{name} {value}" + f" ({constant})" * bool(constant), checked(evaluation))


def _sections(model: BaseEstimator, X: Any, y: Any, evaluation: Evaluation, include_texts: bool) -> list[Section]:
    return [
        *sections.classes(evaluation),
        *sections.thresholds(evaluation),
        *sections.reliability(evaluation),
        *sections.violators(X, evaluation, include_texts),
        *sections.importance(evaluation, include_texts),
        *sections.margins(evaluation),
        *sections.boundary(model, X, y, evaluation),
        *sections.search(evaluation),
        *sections.certificate(evaluation),
        _footprint(model, X),
    ]


def _settings(evaluation: Evaluation) -> str:
    svm = evaluation.parts.svm
    kernel = svm.fitted_.kernel
    values = {name: getattr(svm, name, None) for name in ("C", "nu", "alpha", "quantile")}
    values |= {
        "γ": getattr(svm, "gamma_", None),
        "ε": evaluation.tube.mean() if evaluation.scheme == "regression" else None,
    }
    shown = [f"{name} = {figure(value)}" for name, value in values.items() if value]
    return ", ".join([f"{'callable' if callable(kernel) else kernel} kernel", *shown])


def _origin(evaluation: Evaluation) -> str:
    count = len(evaluation.positions)
    rows = (
        f"{count:,} rows"
        if count + evaluation.unknown == evaluation.given
        else f"a sample of {count:,} of {evaluation.given:,} rows"
    )
    if evaluation.seen is None:
        return f"Measured on {rows}, taken to be fresh. If the model was trained on some, the results are optimistic."
    if evaluation.seen:
        return f"Measured on {rows} that the model was trained on, so the results are optimistic. Pass held-out rows."
    return f"Measured on {rows}, which look fresh: not those that the model was trained on."


def _footprint(model: BaseEstimator, X: Any) -> Section:
    facts = {} if (size := saved_bytes(model)) is None else {"Saved file": decimal(size)}
    if not isinstance(X, Mapping | str):
        one = latency(partial(model.predict, take(X, np.arange(1))))
        facts["One row"] = duration(one)
        if (count := min(MAX_BATCH_ROWS, int(BATCH_SECONDS / one), row_count(X))) > 1:
            batch = latency(partial(model.predict, take(X, np.arange(count))))
            facts[f"Each of {count} rows"] = duration(batch / count)
    text = "The time of predict, with any preprocessing, on this machine."
    return Section("Size and latency", text, facts=facts, wide=True)
