"""LAPACK calls that compiled code can make and cache, and a few loops beside them.

Matrices are C-ordered. A symmetric or triangular one is held in its upper triangle, which LAPACK
sees as the lower one: row j of `factor` is column j of L, where K = L Lᵀ.
"""

from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address
from scipy.linalg.blas import dtrsm

from catsearch.gp.jit import compiled, compiled_sums


def _routine(library: str, name: str, arguments: str) -> Any:
    """SciPy's routine under a symbol name: unlike an address, that stays valid in cached code."""
    symbol = f"catsearch_{name}"
    llvmlite.binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    pointee = {"c": types.uint8, "i": types.int32, "d": types.float64}
    return types.ExternalFunction(symbol, types.void(*(types.CPointer(pointee[kind]) for kind in arguments)))


_potrf = _routine("lapack", "dpotrf", "cidii")
_trtri = _routine("lapack", "dtrtri", "ccidii")
_lauum = _routine("lapack", "dlauum", "cidii")
_trmm = _routine("blas", "dtrmm", "cccciiddidi")
_trsm = _routine("blas", "dtrsm", "cccciiddidi")
_trsv = _routine("blas", "dtrsv", "cccididi")
_syrk = _routine("blas", "dsyrk", "cciiddiddi")
_L, _N, _R, _T = (np.frombuffer(letter, np.uint8).copy() for letter in (b"L", b"N", b"R", b"T"))
_ONE, _ZERO, _MINUS_ONE = np.ones(1), np.zeros(1), -np.ones(1)
_STEP = np.ones(1, np.int32)


@compiled
def _int(value: int) -> np.ndarray:
    boxed = np.empty(1, np.int32)
    boxed[0] = value
    return boxed


@compiled
def cholesky(matrix: np.ndarray) -> bool:
    """Factorise in place, and say whether the matrix was positive definite."""
    n, status = _int(len(matrix)), _int(0)
    _potrf(_L.ctypes, n.ctypes, matrix.ctypes, n.ctypes, status.ctypes)
    return status[0] == 0


@compiled
def invert(factor: np.ndarray) -> None:
    """Turn the factor of K into K⁻¹, in place.

    This is potri, but for L⁻¹ being built from ever larger diagonal blocks, which is twice as quick as
    OpenBLAS's trtri on a few hundred rows.
    """
    size, cells, block = len(factor), factor.reshape(-1), len(factor)
    n, rows, columns, status = _int(size), _int(0), _int(0), _int(0)
    while block > 16:
        block = (block + 7) // 8 * 4
    for start in range(0, size, block):
        rows[0] = min(block, size - start)
        _trtri(_L.ctypes, _N.ctypes, rows.ctypes, cells[start * (size + 1) :].ctypes, n.ctypes, status.ctypes)
    while block < size:
        for start in range(0, size - block, 2 * block):
            rows[0], columns[0] = min(block, size - start - block), block
            corner = start * (size + 1)
            for side, sign, triangle in ((_R, _ONE, corner), (_L, _MINUS_ONE, corner + block * (size + 1))):
                _trmm(
                    side.ctypes, _L.ctypes, _N.ctypes, _N.ctypes, rows.ctypes, columns.ctypes, sign.ctypes,
                    cells[triangle:].ctypes, n.ctypes, cells[corner + block :].ctypes, n.ctypes,
                )  # fmt: skip
        block *= 2
    _lauum(_L.ctypes, n.ctypes, factor.ctypes, n.ctypes, status.ctypes)


@compiled
def solve(factor: np.ndarray, rows: np.ndarray, transposed: bool) -> None:
    """Replace each row r by L⁻¹ r, or by L⁻ᵀ r."""
    n, form = _int(len(factor)), _T if transposed else _N
    if len(rows) > 3:
        count = _int(len(rows))
        _trsm(
            _L.ctypes, _L.ctypes, form.ctypes, _N.ctypes, n.ctypes, count.ctypes,
            _ONE.ctypes, factor.ctypes, n.ctypes, rows.ctypes, n.ctypes,
        )  # fmt: skip
    else:  # trsm first repacks the whole factor
        for k in range(len(rows)):
            _trsv(
                _L.ctypes,
                form.ctypes,
                _N.ctypes,
                n.ctypes,
                factor.ctypes,
                n.ctypes,
                rows[k].ctypes,
                _STEP.ctypes,
            )


def solved_columns(factor: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """L⁻¹ times the columns, which may be overwritten. For many, this way round is twice as quick."""
    if columns.shape[1] <= 3:
        solve(factor, rows := columns.T.copy(), False)
        return rows.T
    return dtrsm(1.0, factor.T, columns.T, side=1, lower=1, trans_a=1, overwrite_b=1).T


@compiled
def gram(rows: np.ndarray) -> np.ndarray:
    """rows rowsᵀ."""
    product = np.empty((len(rows), len(rows)))
    count, length = _int(len(rows)), _int(rows.shape[1])
    _syrk(
        _L.ctypes, _T.ctypes, count.ctypes, length.ctypes, _ONE.ctypes,
        rows.ctypes, length.ctypes, _ZERO.ctypes, product.ctypes, count.ctypes,
    )  # fmt: skip
    mirror(product)
    return product


@compiled
def mirror(matrix: np.ndarray) -> None:
    """Copy the upper triangle to the lower, in tiles that stay in the cache."""
    n = len(matrix)
    for top in range(0, n, 32):
        for left in range(0, top + 1, 32):
            for i in range(np.uint64(top), np.uint64(min(top + 32, n))):
                for j in range(np.uint64(left), np.uint64(min(left + 32, int(i)))):
                    matrix[i, j] = matrix[j, i]


@compiled_sums
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@compiled
def add_multiple(target: np.ndarray, weight: float, source: np.ndarray) -> None:
    for j in range(len(target)):
        target[j] += weight * source[j]
