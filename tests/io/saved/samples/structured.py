import numpy as np

from margrave import StructuredSVM
from margrave.structures import Chain, Graph, Grid, MultiLabel, Tree
from tests.io.saved.samples import Sample

ROWS = np.sin(np.arange(72.0) ** 2).reshape(24, 3)
LABELS = (ROWS[:, 0] > 0).astype(int) + (ROWS[:, 1] > 0.5)
DICTS = [{"band": str(round(2 * a)), "b": b, "c": c > 0} for a, b, c in ROWS.tolist()]


def sample(structure, X, Y):
    return Sample(
        lambda: StructuredSVM(structure).fit(X, Y),
        lambda model: {
            "predict": np.array(model.predict(X)),
            "score": model.coef_ @ model.structure_.joint_feature(X[0], Y[0])[:, None],
        },
    )


SAMPLES = {
    "structured-chain": sample(Chain(), [DICTS[:12], DICTS[12:]], np.array(list("abc"))[LABELS].reshape(2, 12)),
    "structured-tree": sample(Tree(), ROWS.reshape(2, 3, 4, 3), [[2, 0, 2], [0, 1, 2]]),
    "structured-graph": sample(Graph(), [(ROWS, [(i, i // 2) for i in range(1, 24)])], [LABELS]),
    "structured-grid": sample(Grid(), ROWS.reshape(2, 3, 4, 3), LABELS.reshape(2, 3, 4) > 0),
    "structured-labels": sample(MultiLabel(), ROWS, ROWS > 0.2),
}
