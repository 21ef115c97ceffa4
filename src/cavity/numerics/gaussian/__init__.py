"""The one sparse Gaussian: order, factor, selected inverse."""

from cavity.numerics.gaussian.blocks import BlockPattern
from cavity.numerics.gaussian.sparse import Factor, NotPositiveDefinite, SparseGaussian

__all__ = ["BlockPattern", "Factor", "NotPositiveDefinite", "SparseGaussian"]
