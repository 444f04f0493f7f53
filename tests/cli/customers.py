"""A small table of mixed columns, and the ways in which people save one."""

import csv
import random
from datetime import date, timedelta
from io import StringIO

NAMES = ["id", "city", "age", "spent", "joined", "plan"]
# With these, a fit has nothing to search.
QUICK = ("-C", 3, "--gamma", 0.1)


def records(count=60, seed=0):
    pick = random.Random(seed)
    for row in range(count):
        age, spent = pick.randint(20, 70), round(pick.uniform(50, 4000), 2)
        plan = "007" if age + spent / 100 + pick.gauss(0, 5) > 65 else "=base"
        joined = date(2021, 1, 1) + timedelta(pick.randint(0, 700))
        city = pick.choice(["Genève", "São Paulo", "Nice, FR"])
        yield [f"{row:04}", city, None if row % 17 == 5 else age, spent, joined, plan]


def as_text(rows=None, names=NAMES, spell=lambda cell: cell, **dialect):
    text = StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    writer.writerows([names, *(map(spell, row) for row in rows or records())])
    return text.getvalue()


def spelled(kind, form):
    return lambda cell: form(cell) if isinstance(cell, kind) else cell
