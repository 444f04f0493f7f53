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

from margrave.arrays import row_count, take
from margrave.io.atomic import FilePath, writing
from margrave.operations import subject
from margrave.operations.exam import Exam
from margrave.operations.footprint import duration, latency, saved_bytes
from margrave.operations.given import sliceable
from margrave.operations.report import sections
from margrave.operations.report.findings import Finding, findings_of
from margrave.operations.report.sections import Section, figure, percent
from margrave.runtime.extras import needs

# A batch is timed on so many rows, or on as many as would take so many seconds one by one.
MOST_IN_A_BATCH, BATCH_SECONDS = 500, 0.5


@dataclass(frozen=True, repr=False)
class Report:
    """Where the page is, and its findings, each with a `problem` and a `remedy`."""

    path: str
    findings: list[Finding]

    def __repr__(self) -> str:
        lines = [fill(f"- {finding}", 110, subsequent_indent="  ") for finding in self.findings]
        return "\n".join([*(lines or ["Nothing looks wrong."]), f"The report is in {self.path}."])


def report(model: Any, X: Any, y: Any, path: FilePath) -> Report:
    """Write one HTML page on a fitted model, which opens with what looks wrong and needs no network.

    Needs Matplotlib and Jinja: `pip install "margrave[plot]"`.

    Parameters
    ----------
    model : fitted estimator
        One of Margrave's SVMs, alone or in a pipeline or a search; or an Auto model or another workflow.
    X, y : rows as `predict` takes them, and their labels or targets
        Best, rows that were held out of training; the page says if they were not. An outlier detector ignores `y`.
    path : str or path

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
        exam = Exam.of(model, X := sliceable(X), y, "report")
        findings = findings_of(exam)
        page = template.render(
            kind=type(exam.parts.owner).__name__,
            settings=_settings(exam),
            rows=_origin(exam),
            seen=exam.seen,
            headline=sections.headline(exam) | _support(exam.parts.svm),
            findings=findings,
            sections=_sections(model, X, y, exam),
        )
        file.write(page.encode("utf-8", "replace"))
    return Report(os.fspath(path), findings)


def _sections(model: Any, X: Any, y: Any, exam: Exam) -> list[Section]:
    return [
        *sections.certificate(exam),
        *sections.margins(exam),
        *sections.boundary(model, X, y, exam),
        *sections.classes(exam),
        *sections.reliability(exam),
        *sections.search(exam),
        *sections.violators(X, exam),
        *sections.importance(exam),
        _footprint(model, X),
    ]


def _settings(exam: Exam) -> str:
    svm = exam.parts.svm
    kernel = svm.fitted_.kernel
    values = {name: getattr(svm, name, None) for name in ("C", "nu", "alpha", "quantile")}
    values |= {"γ": getattr(svm, "gamma_", None), "ε": exam.tube.mean() if exam.scheme == "regression" else None}
    shown = [f"{name} = {figure(value)}" for name, value in values.items() if value]
    return ", ".join([f"{'callable' if callable(kernel) else kernel} kernel", *shown])


def _origin(exam: Exam) -> str:
    count = len(exam.positions)
    rows = f"{count:,} rows" if count + exam.unknown == exam.given else f"a sample of {count:,} of {exam.given:,} rows"
    if exam.seen is None:
        return f"Measured on {rows}, taken to be fresh. If the model was trained on some, the results are too kind."
    if exam.seen:
        return f"Measured on {rows} that the model was trained on, so the results are too kind. Pass held-out rows."
    return f"Measured on {rows}, which look fresh: not those that the model was trained on."


def _support(svm: Any) -> dict[str, str]:
    if (support := subject.support_and_rows(svm)) is None:
        return {}
    return {f"Support vectors: {support[0]:,} of {support[1]:,}": percent(support[0] / support[1])}


def _footprint(model: Any, X: Any) -> Section:
    facts = {} if (size := saved_bytes(model)) is None else {"Saved file": decimal(size)}
    if not isinstance(X, Mapping | str):
        one = latency(partial(model.predict, take(X, np.arange(1))))
        facts["One row"] = duration(one)
        if (count := min(MOST_IN_A_BATCH, int(BATCH_SECONDS / one), row_count(X))) > 1:
            batch = latency(partial(model.predict, take(X, np.arange(count))))
            facts[f"Each of {count} rows"] = duration(batch / count)
    text = "The time of predict, with any preprocessing, on this machine."
    return Section("Size and latency", text, facts=facts, wide=True)
