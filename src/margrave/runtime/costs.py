"""The cost model, in seconds on one core.

Methods are chosen and tasks are sized by these figures and never by the clock, so results repeat. They were measured
on AMD Zen 5, and only their ratios matter.
"""

# Memory and arithmetic

# One operation in a matrix product or a factorisation.
FLOP = 1.5e-11
# Reading one stored number.
READ = 3e-10
# Storing one number in memory that has not been touched before.
FRESH_WRITE = 1e-8
# Work below this is mostly Python, where a second thread only queues.
MOSTLY_PYTHON = 3e-4

# Kernel values

# One float32 value in the fused loop with AVX-512: its link, and each term of its sum over dense or sparse rows.
KERNEL_LINK = 1.3e-10
DENSE_TERM = 9e-12
SPARSE_TERM = 3e-11
# What an inverted index adds to a value, and each rare feature that both of its rows have.
INDEXED_ENTRY = 3e-10
INDEXED_TERM = 7e-10
# What it adds to a value to sum it across the vector lanes, or to store it across them.
SUM_ACROSS_LANES = 3e-11
STORE_ACROSS_LANES = 4e-10
# One float32 value on a GPU, and each term of its sum.
DEVICE_LINK = 5e-12
DEVICE_TERM = 5e-14
# One value from the user's own function.
CALLABLE_ENTRY = 1e-8
# A value that costs more than this is faster to read back than to compute again.
WORTH_CACHING = 1.5e-9

# The kernel solver

# The Python in one round of block descent.
BLOCK_ROUND = 6e-5
# One SMO step in float64, for each variable in its block.
SMO_STEP = 5e-10
# One active-set pivot, for each pair of a variable in the block and a free one.
ACTIVE_SET_PIVOT = 7e-11
# The Python in all the rounds that a problem takes: a fixed part, and a part for each free variable.
DESCENT_OVERHEAD = 7e-4
FREE_VARIABLE_OVERHEAD = 5e-6
# The interior-point method apart from its matrix: a fixed part, and a part for each variable.
INTERIOR_POINT_OVERHEAD = 3e-3
INTERIOR_POINT_VARIABLE = 2e-6
# Copying and multiplying by one entry of a matrix, in a step that factors it.
FACTORED_ENTRY = 3e-9


def kernel_entry(terms: float, sparse: bool, itemsize: int, register_bytes: int = 64) -> float:
    """One kernel value between rows of `terms` entries. Sparse terms wait for look-ups, at any width of register."""
    narrowness = 64 / register_bytes
    return (narrowness * KERNEL_LINK + (SPARSE_TERM if sparse else narrowness * DENSE_TERM) * terms) * itemsize / 4


def indexed_entry(frequent: float, shared: float) -> float:
    """One float32 value through an inverted index: the terms of a row's `frequent` features, and those `shared`."""
    return kernel_entry(frequent, True, 4) + INDEXED_ENTRY + INDEXED_TERM * shared


def row_layout(terms: float, sparse: bool) -> float:
    """Putting one row in a panel of the fused loop. It is the time of 25 to 150 float32 values."""
    return (150 if sparse else 25 + 65 * min(terms / 256, 1)) * kernel_entry(terms, sparse, 4)


def device_entry(terms: float, itemsize: int) -> float:
    """`kernel_entry` on a GPU."""
    return (DEVICE_LINK + DEVICE_TERM * terms) * itemsize / 4


def cholesky_step(size: int) -> float:
    """Factoring a matrix of this size, and a few solves with it."""
    return size**2 * (FACTORED_ENTRY + FLOP * size / 3)


def woodbury_step(size: int, rank: int) -> float:
    """`cholesky_step` for a diagonal matrix plus one of this rank."""
    return size * rank * (FACTORED_ENTRY + FLOP * rank)


# The linear solvers

# One entry of a dense row, in float64.
DESIGN_DENSE_ENTRY = 0.25e-9
# One entry of a sparse row.
DESIGN_SPARSE_ENTRY = 0.8e-9
# Starting a row.
DESIGN_ROW = 4e-9
# Each entry of a row, for each pair of rows in a sparse kernel matrix.
DESIGN_SPARSE_PRODUCT = 0.1e-9
# One element of a NumPy operation that writes a new array.
DESIGN_ELEMENT = 1e-9
# Copying one entry into a transposed matrix.
DESIGN_TRANSPOSE = 8e-9
# The overhead of one product in memory.
DESIGN_CALL = 15e-6
# The same on a device.
DESIGN_DEVICE_CALL = 1e-4
# The same on a cluster.
DESIGN_CLUSTER_CALL = 2e-2
# One step of coordinate descent, besides reading the row.
COORDINATE_VISIT = 25e-9
# The Python in a Crammer-Singer Newton step, for each pair of classes or each iteration.
MULTICLASS_CALLS = 30e-6
# The Python in a proximal Newton step.
L1_STEP = 1e-4

# The structured solver

# Scoring one entry of a row for one vector of labels.
DECODED_ENTRY = 2e-9
# A graph cut: the call, and each edge.
CUT_CALL = 5e-6
CUT_EDGE = 5e-8
# One call of a decoder that is written in Python. It is a guess.
PYTHON_DECODER = 1e-4
# The Python in decoding one batch.
DECODED_BATCH = 5e-5
# A sweep over the cached planes: the call, each example, each entry of a part, and each part of each plane.
BUNDLE_CALL = 2e-5
BUNDLE_EXAMPLE = 2e-7
BUNDLE_ENTRY = 3e-9
BUNDLE_PART = 1e-9
# Moving the proximal centre, for each weight.
RECENTRED_WEIGHT = 2e-9


def structured_interior_step(planes: int, weights: int) -> float:
    """One interior-point step on this number of dense planes."""
    return 2e-4 + 1e-7 * planes + 4e-9 * planes * weights + 2e-11 * (planes + weights / 3) * weights**2
