"""The Auto models, on a table with every kind of column."""

import numpy as np
import pandas as pd

import margrave as mg
from tests.io.saved.samples import Sample, on


def orders(count, seed):
    random = np.random.RandomState(seed)
    words = np.array(["the", "parcel", "came", "late", "early", "broken", "and", "very", "well", "packed"])
    return pd.DataFrame(
        {
            "id": np.arange(count) + 1000 * seed,
            "price": np.where(random.rand(count) < 0.1, np.nan, random.lognormal(3, 1, count).round(1)),
            "town": random.choice(["Ely", "Bath", "Łódź"], count),
            "sent": (np.datetime64("2020-01-01") + random.randint(900, size=count).astype("m8[D]")).astype(str),
            "note": [" ".join(random.choice(words, 5)) for _ in range(count)],
        }
    )


TABLE, NEW = orders(24, 0), orders(4, 1)
SCORE = 2.0 * TABLE["note"].str.contains("late") + (TABLE["town"] == "Ely")
SHARED = {"kinds": {"note": "text"}, "C": 1, "cv": 2}
LEARNED = {"kernel": "exponential", "drop": ["note"], "cv": 2}

SAMPLES = {
    "auto-svc": Sample(lambda: mg.AutoSVC(gamma=0.1, **SHARED).fit(TABLE, np.where(SCORE > 1, "007", "7")), on(NEW)),
    "auto-svr": Sample(lambda: mg.AutoSVR(kernel="linear", **SHARED).fit(TABLE, SCORE), on(NEW)),
    "auto-svc-metric": Sample(lambda: mg.AutoSVC(**LEARNED, costs={True: 3}).fit(TABLE, SCORE % 2 > 0), on(NEW)),
    "auto-svr-metric": Sample(lambda: mg.AutoSVR(**LEARNED).fit(TABLE, SCORE), on(NEW)),
}
