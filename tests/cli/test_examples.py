"""Every `margrave` command in the README and the docs, on made-up files of the names that they use."""

import re
import shlex
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, make_blobs

from margrave.cli import main
from tests.cli.running import run
from tests.cli.sentences import COLUMNS, conllu
from tests.media_cases import folder_of, messages
from tests.processes import PAGES

# These need a cluster or a download, and `compile` takes a minute, so only their arguments are checked.
ELSEWHERE = {"--scheduler", "--features"}


def commands_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return re.findall(r"^(?:\.venv/bin/)?(margrave .*)", "".join(blocks), re.MULTILINE)


def write_customers():
    random, count = np.random.default_rng(0), 130
    table = pd.DataFrame({"id": [f"C{row:03}" for row in range(count)], "customer_id": range(count)})
    table["age"], table["spent"] = random.normal(size=(2, count))
    table["churned"] = np.where(table["age"] * table["spent"] > 0, "yes", "no")
    for name in "customers", "today", "new", "last_month":
        table[:120].to_csv(f"{name}.csv", index=False)
    table.drop([41, 77]).to_csv("customers-and-new.csv", index=False)  # Less those that the example forgets.
    Path("sales").mkdir()
    table.to_excel("new.xlsx", index=False)
    run("fit", "customers.csv", "--target", "churned", "-C", 10, "--gamma", 0.5, "-o", "churn.model")


def write_readings():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 2)), columns=["heat", "flow"])
    table["time"] = pd.date_range("2024-01-01", periods=len(table), freq="min")
    table.to_csv("healthy.csv", index=False)
    table[-50:].to_csv("today.csv", index=False)
    table[-50:].assign(fault=np.arange(50) > 40).to_csv("labelled.csv", index=False)


def write_sales():
    units = 100 + 20 * np.sin(np.arange(120) * np.pi / 6) + np.random.default_rng(0).normal(size=120)
    months = pd.date_range("2015-01-01", periods=120, freq="MS")
    pd.DataFrame({"month": months, "units": units}).to_csv("sales.csv", index=False)
    pd.DataFrame({"store": np.arange(120) // 60, "month": months, "units": units}).to_csv("stores.csv", index=False)


def write_tickets():
    texts, teams = messages(90)
    for name in "tickets", "new", "last_month":
        pd.DataFrame({"id": range(90), "message": texts, "team": teams}).to_csv(f"{name}.csv", index=False)


def write_photos():
    for name in "unsorted", "more-photos":
        folder_of(Path(name), 6, start=18)
    folder_of(Path("photos"), 18)


def write_sparse_text():
    for name in "train", "test":
        dump_svmlight_file(*make_blobs(60, random_state=0), name, zero_based=False)


def write_sentences():
    texts = {"train.txt": COLUMNS, "test.txt": COLUMNS, "train.conllu": conllu(), "new.conllu": conllu(False, False)}
    for name, text in texts.items():
        Path(name).write_text(text)


WRITERS = {
    "anomalies.md": write_readings,
    "forecasts.md": write_sales,
    "images.md": write_photos,
    "libsvm.md": write_sparse_text,
    "structured.md": write_sentences,
    "text.md": write_tickets,
}


def carry_out(line):
    """Run a line, with its pipes and any `>`. Returns the files that it should have written."""
    piped, written = None, []
    for part in line.split(" | "):
        command, _, redirected = part.partition(" > ")
        _, *arguments = shlex.split(command, comments=True)
        if ELSEWHERE.intersection(arguments) or arguments[0] == "compile":
            main.get_command(None, arguments[0]).make_context(arguments[0], arguments[1:])
            continue
        piped = run(*arguments, input=piped).stdout
        if redirected:
            Path(redirected).write_text(piped)
        written += [name for flag, name in pairwise(arguments) if flag in ("-o", "--plot", "--save")]
    return written


@pytest.mark.parametrize("page", list(filter(commands_of, PAGES)), ids=lambda page: page.name)
def test_a_page_s_commands_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WRITERS.get(page.name, write_customers)()
    for line in commands_of(page):
        for name in carry_out(line):
            assert Path(name).stat().st_size
