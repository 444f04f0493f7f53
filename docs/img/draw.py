"""Draws the pictures of the README and the docs. Run it again when the kernel figures in ../benchmarks.md change."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

from margrave import SVC, BoundaryDisplay
from margrave.operations.displays.base import BLUE, GREY
from margrave.operations.report.pictures import STYLE

HERE = Path(__file__).parent


def boundary(ax: Any) -> None:
    X, y = make_moons(160, noise=0.2, random_state=4)
    labels = np.array(["one class", "the other"])[y]
    BoundaryDisplay.from_estimator(SVC(C=10).fit(X, labels), X, labels, ax=ax)
    ax.set(xlabel="", ylabel="", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)


def speed(ax: Any) -> None:
    page = (HERE.parent / "benchmarks.md").read_text("utf-8")
    table = page.partition("## Kernel models\n\n")[2].partition("\n\n")[0]
    header, _, *rows, mean = ([cell.strip(" *") for cell in line.split("|")[1:]] for line in table.splitlines())
    at = header.index("Speed-up")
    factors, names = zip(*sorted((float(row[at].rstrip("x")), row[0]) for row in rows), strict=True)
    bars = ax.barh(names, np.subtract(factors, 1), left=1, color=BLUE, height=0.7)
    ax.bar_label(bars, [f"{factor:.{int(factor < 10)}f}x" for factor in factors], padding=3, fontsize="small")
    ax.set(xscale="log", xlim=(1, 1.6 * factors[-1]), ylim=(-0.6, len(names) - 0.4))
    ax.set_xticks([1, 3, 10, 30, 100], ["1x", "3x", "10x", "30x", "100x"])
    ax.tick_params(which="both", length=0)
    ax.set_xlabel(f"Kernel fits against the fastest peer: {mean[at]} in geometric mean", color=GREY)


def sweep(parameter: str, values: list[float], kernel: str) -> None:
    """The same rows at each value of a parameter."""
    X, y = make_moons(80, noise=0.2, random_state=4)
    figure = Figure((9, 2.8), layout="constrained")
    for ax, value in zip(figure.subplots(1, len(values)), values, strict=True):
        BoundaryDisplay.from_estimator(SVC(kernel=kernel, **{"C": 10, parameter: value}).fit(X, y), X, y, ax=ax)
        ax.set(xlabel="", ylabel="", xticks=[], yticks=[], title=f"{parameter} = {value}")
        ax.legend([]).remove()
    figure.savefig(HERE / f"{parameter.lower()}.png", dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    for draw in boundary, speed:
        with style.context(STYLE):
            figure = Figure((5.2, 4), layout="constrained")
            draw(figure.subplots())
            figure.savefig(HERE / f"{draw.__name__}.svg", metadata={"Date": None, "Creator": None})
    with style.context(STYLE):
        sweep("C", [0.03, 0.3, 30], "linear")
        sweep("gamma", [0.1, 2, 50], "rbf")
