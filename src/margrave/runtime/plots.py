"""What every plot needs of Matplotlib, which is imported only when one is drawn."""

from typing import Any

from margrave.runtime.extras import needs

# The user's names and values are text, even where they hold dollar signs.
PLAIN = {"parse_math": False, "usetex": False}


def new_figure(size: tuple[float, float] | None = None, job: str = "plot()") -> Any:
    """A figure whose `size` is in inches, or one of the user's usual size."""
    with needs("plot", job):
        import matplotlib.pyplot as plt
    return plt.figure(figsize=size, layout="constrained")
