"""Small structured problems, and the built-in structures stated again by brute force."""

from itertools import pairwise, product

import numpy as np
from scipy.ndimage import gaussian_filter

from margrave.structures import Chain, Graph, Grid, MultiLabel, Structure, Tree


class Enumerated(Structure):
    """Decodes by trying every output."""

    def loss(self, truth, y):
        return np.sum(np.asarray(truth) != np.asarray(y))

    def value(self, x, y, weights, truth=None):
        return weights @ self.joint_feature(x, y) + (0 if truth is None else self.loss(truth, y))

    def decode(self, x, weights, truth=None):
        return max(self.outputs(x), key=lambda y: self.value(x, y, weights, truth))

    def objective(self, X, Y, weights, C):
        hinges = [
            self.value(x, self.decode(x, weights, y), weights, y) - self.value(x, y, weights)
            for x, y in zip(X, Y, strict=True)
        ]
        return weights @ weights / 2 + C * sum(hinges)


class PlainChain(Enumerated):
    def __init__(self, classes):
        self.classes = classes

    def outputs(self, x):
        return product(range(self.classes), repeat=len(x))

    def joint_feature(self, x, y):
        follows = np.zeros((self.classes + 2, self.classes))
        for pair in [*pairwise(y), (-2, y[0]), (-1, y[-1])] * (len(y) > 1):
            follows[pair] += 3
        return np.append(x.T @ np.eye(self.classes)[list(y)], follows)


class PlainTree(Enumerated):
    def outputs(self, x):
        return filter(is_tree, product(range(len(x) + 1), repeat=len(x)))

    def joint_feature(self, x, y):
        return x[np.arange(len(x)), list(y)].sum(axis=0)


class PlainGraph(PlainChain):
    def outputs(self, x):
        return super().outputs(x[0])

    def joint_feature(self, x, y):
        (nodes, edges, features), y = x, np.array(y)
        rows = np.c_[nodes, np.ones(len(y))]
        return np.append(rows.T @ np.eye(self.classes)[y], -features[y[edges[:, 0]] != y[edges[:, 1]]].sum(axis=0))


class PlainLabels(Enumerated):
    def __init__(self, pairs):
        self.pairs = pairs

    def outputs(self, x):
        return product((0, 1), repeat=len(self.pairs) + 1)

    def joint_feature(self, x, y):
        states = [np.eye(4)[2 * y[one] + y[other]] for one, other in self.pairs]
        return np.concatenate([np.outer([*x, 1], y).ravel(), *states, [not any(y)]])


def is_tree(heads):
    above = np.array([0, *heads])
    for _ in heads:
        above = above[above]
    return list(heads).count(0) == 1 and not above.any()


def chains(seed, count=12, classes=3, longest=4):
    random = np.random.default_rng(seed)
    Y = [random.integers(classes, size=random.integers(1, longest + 1)) for _ in range(count)]
    Y = [np.array([k]) for k in range(classes)] + Y
    return [random.normal(size=(len(y), 3)) + y[:, None] for y in Y], Y


def trees(seed, count=12, longest=4):
    random, X, Y = np.random.default_rng(seed), [], []
    for n in random.integers(1, longest + 1, count):
        heads, order = np.zeros(n, int), random.permutation(n)
        for at in range(1, n):
            heads[order[at]] = order[random.integers(at)] + 1
        x = random.normal(size=(n, n + 1, 3))
        x[np.arange(n), heads, 0] += 1
        X.append(x)
        Y.append(heads)
    return X, Y


def graphs(seed, count=12, classes=2, longest=6):
    (nodes, Y), random = chains(seed, count, classes, longest), np.random.default_rng(seed)
    edges = [random.integers(len(y), size=(2 * len(y), 2)) for y in Y]
    return [(x, ends, random.random((len(ends), 2))) for x, ends in zip(nodes, edges, strict=True)], Y


def label_sets(seed, count=15, labels=4):
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 3))
    return X, (X @ random.normal(size=(3, labels)) + random.normal(size=(count, labels)) > 0).astype(int)


def images(seed, count=4, size=12, classes=2, noise=1.0):
    random = np.random.default_rng(seed)
    fields = [gaussian_filter(random.normal(size=(size, size + 1, classes)), (4, 4, 0)) for _ in range(count)]
    Y = [field.argmax(axis=2) for field in fields]
    return [np.eye(classes)[y] + noise * random.normal(size=(*y.shape, classes)) for y in Y], Y


# Each exact structure, its problems, and its brute-force twin given the fitted structure.
EXACT = {
    "chain": (Chain, chains, lambda fitted: PlainChain(len(fitted.classes_))),
    "tree": (Tree, trees, lambda fitted: PlainTree()),
    "graph": (Graph, graphs, lambda fitted: PlainGraph(2)),
    "labels": (MultiLabel, label_sets, lambda fitted: PlainLabels(fitted.pairs_)),
}
EVERY = {name: case[:2] for name, case in EXACT.items()} | {"grid": (Grid, images)}
