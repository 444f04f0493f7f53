"""Plots as images that a page can hold."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from threading import Lock
from typing import Any

# Text stays text, so that the browser finds a font for any script. The salt makes a picture the same on every run.
STYLE = {
    "axes.edgecolor": "#999999",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "svg.fonttype": "none",
    "svg.hashsalt": "margrave",
    "xtick.labelsize": "small",
    "ytick.labelsize": "small",
}
# Matplotlib's settings are the whole process's, so two reports at once would leave each other's style behind.
_drawing = Lock()


def svg_of(draw: Callable[[Any], Any], width: float, height: float) -> bytes:
    """What `draw(ax)` draws on a figure of this size in inches, whatever the user's Matplotlib settings are."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with _drawing, style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure, file = Figure((width, height), layout="constrained"), BytesIO()
        draw(figure.subplots())
        figure.savefig(file, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return file.getvalue()


@dataclass(frozen=True)
class Picture:
    """An SVG in base64, its description, and its size in inches. As an image, it can run no script."""

    data: str
    description: str
    width: float
    height: float

    @staticmethod
    def of(draw: Callable[[Any], Any], description: str, width: float = 5, height: float = 3.3) -> "Picture":
        return Picture(b64encode(svg_of(draw, width, height)).decode(), description, width, height)
