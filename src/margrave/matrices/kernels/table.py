"""The built-in kernels, a row each. Code elsewhere asks a row for a property, and never tests a kernel's name."""

from dataclasses import dataclass

from margrave.compiled.kernel.terms import AbsoluteDifference, ChiSquared, Pairing, Product, SquaredDifference
from margrave.matrices.kernels import links
from margrave.matrices.kernels.links import Link


@dataclass(frozen=True)
class KernelType:
    """K(x, z) = link(Σ pairing(xᵢ, zᵢ)). The link holds the arithmetic, the diagonal and the error bound."""

    pairing: type[Pairing]
    link: Link
    # Multiplying the rows by t is the same as multiplying γ by t to this power. None if the kernel has no γ.
    gamma_power: int | None = None
    # Whether the descent may work in float32.
    float32: bool = True
    # Whether the kernel is defined only on rows with no negative entry.
    non_negative: bool = False
    # Whether rows of zeros and ones are worth packing into words.
    packs_bits: bool = False
    # Whether gamma="scale" is 1 / the rows' RMS distance from their mean, and not scikit-learn's formula.
    scale_from_radius: bool = False

    @property
    def is_distance(self) -> bool:
        """Whether K = exp(−γ d(x, z)) for a distance d that does not depend on γ."""
        return self.pairing is not Product

    @property
    def translation_invariant(self) -> bool:
        return self.pairing in (SquaredDifference, AbsoluteDifference)

    @property
    def norm_power(self) -> int:
        """A row's norm is Σ |xᵢ| to this power, which is its pairing with itself or with zero."""
        return 2 if self.pairing in (Product, SquaredDifference) else 1


KERNELS = {
    "linear": KernelType(Product, links.Identity(), float32=False),
    "poly": KernelType(Product, links.Power(), gamma_power=2),
    "sigmoid": KernelType(Product, links.Tanh(), gamma_power=2),
    "cosine": KernelType(Product, links.Normalised(), float32=False),
    "tanimoto": KernelType(Product, links.Tanimoto(), packs_bits=True),
    "rbf": KernelType(SquaredDifference, links.Exponential(), gamma_power=2),
    "exponential": KernelType(SquaredDifference, links.RootExponential(), gamma_power=1, scale_from_radius=True),
    "laplacian": KernelType(AbsoluteDifference, links.Exponential(), gamma_power=1),
    "chi2": KernelType(ChiSquared, links.Exponential(), gamma_power=1, non_negative=True),
}
