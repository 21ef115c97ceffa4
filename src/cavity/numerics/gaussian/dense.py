"""Dense algebra inside kernels, on row-major matrices that are slices of flat arrays.

Routines come from SciPy's BLAS and LAPACK. They are linked by name rather than by address, because a kernel that
holds an address cannot be cached.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from cavity.numerics.arrays import Floats
from cavity.numerics.elementary import log
from cavity.numerics.jit import inlined, kernel

PLAIN, TRANSPOSED = ord("N"), ord("T")
# Fortran sees our rows as columns, so its upper triangle is our lower one.
_OUR_LOWER = ord("U")
# Up to this size, calling LAPACK costs more than the arithmetic.
_SMALL = 16
SINGULAR = 1e-10
"""A pivot at or below this counts as zero. Our matrices have diagonals near 1."""


def fortran(library: str, name: str) -> Any:
    """A kernel-side caller of a routine: takes a tuple of arguments and returns the last, LAPACK's `info`."""
    symbol = f"cavity_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        pointers = []
        for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True):
            if isinstance(kind, types.Array):
                pointers.append(context.make_array(kind)(context, builder, value).data)
            else:
                # A character is read from the first byte of its integer, which is the low one.
                narrow = context.cast(builder, value, kind, types.intc) if kind != types.float64 else value
                pointers.append(cgutils.alloca_once_value(builder, narrow))
        prototype = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), pointers)
        return builder.load(pointers[-1])

    return intrinsic(lambda _, arguments: (types.intc(arguments), generate))


_dgemm = fortran("blas", "dgemm")
_dpotrf = fortran("lapack", "dpotrf")
_dpotri = fortran("lapack", "dpotri")


@inlined
def multiply(
    shape: tuple[int, int, int], sign: float, a: Floats, a_as: int, b: Floats, b_as: int, keep: float, c: Floats
) -> None:
    """c = sign a b + keep c for shape (m, k, n), where a is m x k and b is k x n once read as stated."""
    m, k, n = shape
    a_width = k if a_as == PLAIN else m
    b_width = n if b_as == PLAIN else k
    _dgemm((b_as, a_as, n, m, k, sign, b, b_width, a, a_width, keep, c, n))


@inlined
def mirror(matrix: Floats, n: int) -> None:
    """Copy the lower triangle onto the upper, in tiles that stay in cache."""
    for tile in range(0, n, 32):
        for i in range(tile + 1, n):
            for j in range(tile, min(tile + 32, i)):
                matrix[np.uint64(j * n + i)] = matrix[np.uint64(i * n + j)]


@kernel
def invert(matrix: Floats, n: int, pivots: Floats) -> float:
    """Replace a matrix, given by its lower triangle, with its whole inverse, and store its pivots.

    Returns the log determinant, or NaN if the matrix is not positive definite.
    """
    log_determinant = 0.0
    if n > _SMALL:
        if _dpotrf((_OUR_LOWER, n, matrix, n, 0)) != 0:
            return np.nan
        for k in range(n):
            pivot = pivots[k] = matrix[k * n + k] ** 2
            log_determinant += log(pivot) if pivot > SINGULAR else np.nan
        _dpotri((_OUR_LOWER, n, matrix, n, 0))
        mirror(matrix, n)
        return log_determinant

    # Gauss-Jordan elimination, whose pivots are Cholesky's squared.
    mirror(matrix, n)
    determinant = 1.0
    for k in range(n):
        pivot_row = matrix[k * n : (k + 1) * n]
        pivot = pivots[k] = pivot_row[k]
        if not pivot > SINGULAR:
            return np.nan
        determinant *= pivot
        pivot_row[k] = 1.0
        scale = 1.0 / pivot
        for j in range(n):
            pivot_row[j] *= scale
        for i in range(n):
            if i != k:
                other = matrix[i * n : (i + 1) * n]
                multiple = other[k]
                other[k] = 0.0
                for j in range(n):
                    other[j] -= multiple * pivot_row[j]
    return log(determinant)
