"""A table with every kind of column, and a score that depends on them."""

import numpy as np
import pandas as pd


def customers(count=200, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": np.where(random.random(count) < 0.1, np.nan, random.integers(18, 80, count)),
            "income": (random.lognormal(10, 0.4, count)).round(1),
            "home town": random.choice(np.array(["New York", "Paris", "Oslo", None]), count),
            "member": random.random(count) < 0.5,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=count), "D"),
        }
    )
    days = (frame["joined"] - pd.Timestamp("2020-01-01")).dt.days
    score = frame["age"].fillna(50) / 15 + 2 * (frame["home town"] == "Oslo") - frame["member"] + days / 300
    return frame, (score - 5 + random.normal(size=count) / 4).to_numpy()
