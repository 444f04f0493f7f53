"""How closely a compressed model follows its original."""

from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Compression:
    """What `compress` did. It prints as a sentence.

    Attributes
    ----------
    n_vectors, original_vectors : int
    agreement : float
        The share of rows on which the two models predict the same. For a regressor, the R² of the new
        predictions against the old.
    rms_error, max_error : float
        The differences in the SVM's decision values, or in a regressor's predictions.
    rows : int
        How many rows these were measured on.
    measured_on : str
        "X", or "support vectors" if none was given. Those lie nearest the boundary, so they understate agreement.
    """

    n_vectors: int
    original_vectors: int
    agreement: float
    rms_error: float
    max_error: float
    rows: int
    measured_on: str

    def __repr__(self) -> str:
        rows = f"{self.rows:,} rows" if self.measured_on == "X" else "its support vectors, the hardest rows"
        return (
            f"{self.n_vectors:,} vectors in place of {self.original_vectors:,}: {self.agreement:.2%} agreement with "
            f"the original on {rows}; values differ by {self.rms_error:.2g} typically and {self.max_error:.2g} at most"
        )
