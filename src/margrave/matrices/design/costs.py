"""The linear solvers' costs."""

# Linear solvers: passes over a design matrix.
DESIGN_DENSE_ENTRY = 0.25e-9  # One entry of a dense row, in float64.
DESIGN_SPARSE_ENTRY = 0.8e-9  # One entry of a sparse row.
DESIGN_ROW = 4e-9  # Starting a row.
DESIGN_FLOP = 0.015e-9  # One multiplication in a float64 matrix product.
DESIGN_SPARSE_PRODUCT = 0.1e-9  # Each entry of a row, for each pair of rows in a sparse kernel matrix.
DESIGN_ELEMENT = 1e-9  # One element of a NumPy operation that writes a new array.
DESIGN_TRANSPOSE = 8e-9  # Copying one entry into a transposed matrix.
DESIGN_CALL = 15e-6  # The overhead of one product in memory.
DESIGN_DEVICE_CALL = 1e-4  # The same on a device.
DESIGN_CLUSTER_CALL = 2e-2  # The same on a cluster.
# Linear solvers: the overheads of the methods.
COORDINATE_VISIT = 25e-9  # One step of coordinate descent, besides reading the row.
MULTICLASS_CALLS = 30e-6  # The Python in a Crammer-Singer Newton step, for each pair of classes or each iteration.
L1_STEP = 1e-4  # The Python in a proximal Newton step.
