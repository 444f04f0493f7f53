"""Ways to compute a game's Shapley values. Each returns an array by row, player and output."""

from dataclasses import dataclass
from math import ceil, log

import numpy as np
from scipy import sparse
from scipy.special import comb, roots_sh_legendre

from margrave.arrays import Array, Indices, Rows, dense
from margrave.compiled.kernel.shapley import add_product_shapley, scratch_for
from margrave.compiled.support.lanes import PADDING, padded
from margrave.models.expansion import Expansion
from margrave.models.hyperplane import Hyperplane
from margrave.operations.explain.game import Game
from margrave.runtime.threads import checkpoint, run_all

# The number of cells that are held at a time.
CHUNK_CELLS = 1 << 20
# A product kernel's values are computed for this many rows at a time, which share the background's factors.
BLOCK_ROWS = 16
# One compiled call handles about this many factors, so that Ctrl-C is heard soon.
CALL_FACTORS = 1 << 26
# Up to this many columns, a product kernel always gets the quadrature that is exact.
MAX_EXACT_COLUMNS = 16
# On more, it starts from this many nodes.
FIRST_NODES = 4
# The nodes are doubled until the values miss their known sum by less than this share of their size.
TOLERANCE = 1e-6


def of_hyperplane(game: Game, hyperplane: Hyperplane) -> Array:
    """Each weight times its column's distance from the background's mean."""
    mean = np.asarray(game.pool[game.count :].mean(axis=0)).ravel()
    return (dense(game.pool[: game.count]) - mean)[:, :, None] * dense(hyperplane.weights).T


def is_product(decision: object) -> bool:
    """Whether the kernel is a product over the columns of exp(−γ |x − z|ᵖ), as the RBF and the Laplacian are."""
    return type(decision) is Expansion and (kind := decision.kernel.type).translation_invariant and kind.link.smooth


def of_product_kernel(game: Game, expansion: Expansion, threads: int) -> Array:
    """Exact values in polynomial time, which Mohammadi and others (2025) showed to be possible for such kernels.

    The integrand of `add_product_shapley` is a polynomial of degree d − 1, so d / 2 Gauss-Legendre nodes give it
    exactly. It is usually so smooth that a few suffice, and the sum of the values shows when they do.
    """
    width, background = len(game.players), game.background_rows
    base, exact = game.own_outputs(background).mean(axis=0), ceil(width / 2)

    def block(start: int) -> Array:
        rows = np.arange(start, min(start + BLOCK_ROWS, game.count))
        gains, nodes = game.own_outputs(rows) - base, exact if width <= MAX_EXACT_COLUMNS else FIRST_NODES
        while True:
            values = _integrated(expansion, dense(game.pool[rows]), dense(game.pool[background]), nodes)
            if nodes == exact:
                return values
            missed, sizes = gains - values.sum(axis=1), np.abs(values)
            if (np.abs(missed) <= TOLERANCE * sizes.sum(axis=1) + 1e-12).all():
                return values + sizes * (missed / np.maximum(sizes.sum(axis=1), 1e-100))[:, None]
            nodes = min(2 * nodes, exact)

    return np.concatenate(run_all(block, range(0, game.count, BLOCK_ROWS), threads))


def _integrated(expansion: Expansion, rows: Array, background: Array, nodes: int) -> Array:
    kernel, rule = expansion.kernel, np.array(roots_sh_legendre(nodes))
    values = np.zeros((*rows.shape, len(expansion.intercepts)))
    step = padded(CALL_FACTORS // (rows.size * len(background) * nodes) + 1)
    for first in range(0, expansion.vectors.shape[0], step):
        checkpoint()
        parts = (dense(one[first : first + step]).T for one in (expansion.vectors, expansion.coefficients))
        vectors, coefficients = (
            np.ascontiguousarray(np.pad(one, ((0, 0), (0, -one.shape[1] % PADDING))), float) for one in parts
        )
        slope, power = -kernel.gamma / log(2), kernel.type.norm_power
        add_product_shapley(
            rows, background, vectors, coefficients, slope, power, rule, scratch_for(*rows.shape), values
        )
    return values / len(background)


@dataclass(frozen=True)
class Coalitions:
    """The coalitions at which to evaluate the model, and the linear map from their outputs to Shapley values.

    Coalition c holds the players whose entry in `ranks[orders[c]]` is below `sizes[c]`. The others' cells come from
    the pool's row `partners[c]`.
    """

    ranks: Indices
    orders: Indices
    sizes: Indices
    partners: Indices
    # A row for each player, and a column for each coalition.
    weights: Rows

    @staticmethod
    def every(players: int, background: Indices) -> "Coalitions":
        """All the coalitions with each background row, weighted as in Shapley's formula."""
        members = (np.arange(2**players)[:, None] >> np.arange(players)) & 1
        others = members.sum(axis=1, keepdims=True) - members
        weights = (2 * members - 1) / (players * comb(players - 1, others) * len(background))
        orders = np.tile(np.arange(len(members)), len(background))
        return Coalitions(1 - members, orders, np.ones_like(orders), background.repeat(len(members)), weights[orders].T)

    @staticmethod
    def sampled(players: int, background: Indices, permutations: int) -> "Coalitions":
        """Players join in random orders, and each is credited with the change that it makes.

        Each order is also run backwards, which makes interactions between two players exact. Every background row has
        equally many orders of its own, so the values add up exactly, and their errors average out.
        """
        partners = background.repeat(ceil(permutations / (2 * len(background))))
        ranks = np.random.default_rng(0).permuted(np.tile(np.arange(players), (len(partners), 1)), axis=1)
        ranks, partners = np.vstack([ranks, players - 1 - ranks]), np.tile(partners, 2)
        orders, sizes = np.divmod(np.arange(len(ranks) * (players + 1)), players + 1)
        without = (ranks + (players + 1) * np.arange(len(ranks))[:, None]).ravel()
        places = np.tile(np.arange(players), 2 * len(ranks)), np.r_[without + 1, without]
        signs = np.repeat([1.0, -1.0], len(without)) / len(ranks)
        return Coalitions(ranks, orders, sizes, partners[orders], sparse.csr_array((signs, places)))

    def values(self, game: Game) -> Array:
        size, step = len(self.orders), max(CHUNK_CELLS // len(game.players), 1)

        def outputs(pairs: Indices) -> Array:
            rows, at = np.divmod(pairs, size)
            return game.outputs(rows, self.partners[at], self.ranks[self.orders[at]] < self.sizes[at, None])

        found = []
        for rows in np.array_split(np.arange(game.count), min(ceil(game.count * size / step), game.count)):
            pairs = np.arange(rows[0] * size, (rows[-1] + 1) * size)
            worths = np.concatenate([outputs(part) for part in np.array_split(pairs, ceil(len(pairs) / step))])
            found += [self.weights @ own for own in np.split(worths, len(rows))]
        return np.array(found)
