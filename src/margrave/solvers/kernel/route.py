"""The methods of which a solve is made. `plan.py` chooses among them, and a `Solution` lists those that it used."""

from enum import StrEnum


class Route(StrEnum):
    # Methods that change the problem, or take many problems together.
    BATCH = "small problems in one batch"
    STORED = "stored kernel matrix"
    SCREENING = "safe screening"
    PROXIMAL = "proximal rounds on huge columns"
    SAMPLE = "the optimum of a sample, within max_iter"

    # Where the descent starts.
    COLD_START = "cold start"
    COARSE_START = "start from a sample"
    WARM_START = "warm start"
    LINEAR_START = "linear solver"
    LANDMARK_START = "Newton's method on landmarks"
    CONJUGATE_GRADIENTS = "conjugate gradients"
    INTERIOR_POINT = "interior point"

    # The engines of descent: rounds in one compiled call, or blocks chosen in Python over any `Gram`.
    TABLE_ROUNDS = "compiled rounds on a distance table"
    FLOAT32_ROUNDS = "compiled rounds in float32"
    FLOAT64_ROUNDS = "compiled rounds in float64"
    FLOAT32_BLOCKS = "block descent in float32"
    FLOAT64_BLOCKS = "block descent in float64"
