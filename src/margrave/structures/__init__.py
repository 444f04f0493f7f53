"""The kinds of output that `StructuredSVM` predicts, with default features and scores for text."""

from margrave.structures.arcs import arc_features
from margrave.structures.base import Structure
from margrave.structures.chain import Chain
from margrave.structures.graph import Graph, Grid
from margrave.structures.metrics import attachment_score, chunk_f1
from margrave.structures.multilabel import MultiLabel
from margrave.structures.tokens import token_features
from margrave.structures.tree import Tree

__all__ = [
    "Chain",
    "Graph",
    "Grid",
    "MultiLabel",
    "Structure",
    "Tree",
    "arc_features",
    "attachment_score",
    "chunk_f1",
    "token_features",
]
