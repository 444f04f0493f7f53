"""The built-in structures against brute force."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from margrave.structures import Chain, Graph, Grid, MultiLabel, Tree
from tests.structured_cases import (
    EXACT,
    PlainChain,
    PlainGraph,
    PlainLabels,
    chains,
    graphs,
    images,
    is_tree,
    label_sets,
    trees,
)


def random_weights(examples, seed, rounded=False):
    weights = np.random.default_rng(seed).normal(size=examples.size)
    tail = slice(examples.size - examples.nonnegative, None)
    weights[tail] = abs(weights[tail])
    return weights.round() if rounded else weights


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("seed", range(4))
def test_decoding_equals_brute_force_with_and_without_the_loss(name, seed):
    kind, problem, twin = EXACT[name]
    X, Y = problem(seed)
    structure, examples = kind().training_examples(X, Y)
    plain, weights = twin(structure), random_weights(examples, seed, rounded=seed == 0)
    for x, y in zip(X, Y, strict=True):
        np.testing.assert_allclose(structure.joint_feature(x, y), plain.joint_feature(x, y), atol=1e-12)
        for truth in (None, y):
            found, best = structure.decode(x, weights, truth), plain.decode(x, weights, truth)
            assert tuple(found) in set(plain.outputs(x))
            assert plain.value(x, found, weights, truth) == pytest.approx(plain.value(x, best, weights, truth))
            assert structure.loss(y, found) == plain.loss(y, found)


@pytest.mark.parametrize("empty", [-20, -2, 2])
@pytest.mark.parametrize("labels", [1, 5])
def test_the_empty_set_competes_with_the_best_of_the_others(empty, labels):
    X, Y = label_sets(0, 25, labels)
    structure, examples = MultiLabel().training_examples(X, Y)
    for seed, x in enumerate(X):
        weights = random_weights(examples, seed)
        weights[3 * labels : 4 * labels], weights[-1] = -3, empty
        assert tuple(structure.decode(x, weights)) == PlainLabels(structure.pairs_).decode(x, weights)


@pytest.mark.parametrize("classes", [2, 8, 9, 17, 26])
def test_viterbi_with_labels_that_fill_vectors_unevenly(classes):
    X, Y = chains(classes, 3, classes, longest=2)
    (structure, examples), plain = Chain().training_examples(X, Y), PlainChain(classes)
    weights = random_weights(examples, 0)
    for x, y in zip(X[-3:], Y[-3:], strict=True):
        assert tuple(structure.decode(x, weights, y)) == plain.decode(x, weights, y)


def test_a_tree_has_one_root_however_well_the_root_s_arcs_score():
    structure, _ = Tree().training_examples(*trees(0))
    for seed in range(20):
        x = np.random.default_rng(seed).integers(3, size=(30, 31, 3)).astype(float)
        x[:, 0] += 100
        assert is_tree(structure.decode(x, np.ones(3)))


@pytest.mark.parametrize("seed", range(10))
def test_a_large_cut_equals_scipy_s_maximum_flow(seed):
    random, n = np.random.default_rng(seed), 300
    gains, edges = random.integers(-9, 10, (n, 1)), random.integers(n, size=(2 * n, 2))
    edge_costs = random.integers(5, size=len(edges))
    structure, _ = Graph().training_examples([(gains, edges, edge_costs)], [np.arange(n) % 2])
    labels = structure.decode((gains, edges, edge_costs), np.array([0, 1, 0, 0, 1]))
    capacities = np.zeros((n + 2, n + 2), np.int32)
    np.add.at(capacities, tuple(np.r_[edges, edges[:, ::-1]].T), np.tile(edge_costs, 2))
    capacities[n, :n], capacities[:n, n + 1] = np.maximum(gains[:, 0], 0), np.maximum(-gains[:, 0], 0)
    value = gains[:, 0] @ labels - edge_costs[labels[edges[:, 0]] != labels[edges[:, 1]]].sum()
    assert value == capacities[n].sum() - maximum_flow(sparse.csr_array(capacities), n, n + 1).flow_value


def test_expansion_moves_mostly_find_the_best_of_three_labels():
    X, Y = graphs(0, 30, classes=3, longest=4)
    (structure, examples), plain = Graph().training_examples(X, Y), PlainGraph(3)
    weights = random_weights(examples, 1)
    hits = [tuple(structure.decode(x, weights, y)) == plain.decode(x, weights, y) for x, y in zip(X, Y, strict=True)]
    assert not structure.exact
    assert np.mean(hits) > 0.9


def test_a_grid_is_the_graph_of_its_neighbours():
    (x,), _ = images(0, count=1, size=2)
    y = np.array([[0, 1, 1], [0, 0, 1]])
    edges, pixels = np.array([(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)]), x.reshape(6, 2)
    squares = np.square(pixels[edges[:, 0]] - pixels[edges[:, 1]]).sum(axis=1)
    graph = pixels, edges, np.c_[np.ones(7), np.exp(-squares / (2 * squares.mean()))]
    (structure, examples), plain = Grid().training_examples([x], [y]), PlainGraph(2)
    weights = random_weights(examples, 0)
    np.testing.assert_allclose(structure.joint_feature(x, y), plain.joint_feature(graph, y.ravel()))
    assert structure.decode(x, weights).tolist() == np.reshape(plain.decode(graph, weights), (2, 3)).tolist()
