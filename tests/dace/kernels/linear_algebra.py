"""Dense linear algebra in the style of PolyBench: library nodes, views, reductions and both kinds of loop."""

import dace
import numpy as np

M, N, K = (dace.symbol(name) for name in "MNK")


@dace.program
def scaled_product(alpha: dace.float64, A: dace.float64[M, K], B: dace.float64[K, N], C: dace.float64[M, N]):
    C[:] = alpha * (A @ B) + C


@dace.program
def normal_equations(A: dace.float64[M, N], x: dace.float64[N]):
    return (A @ x) @ A


@dace.program
def rank_one_update(A: dace.float64[N, N], u: dace.float64[N], v: dace.float64[N], w: dace.float64[N]):
    for i, j in dace.map[0:N, 0:N]:
        A[i, j] = A[i, j] + u[i] * v[j]
    for i, j in dace.map[0:N, 0:N]:
        w[i] += A[j, i] * u[j]


@dace.program
def forward_substitution(L: dace.float64[N, N], b: dace.float64[N], x: dace.float64[N]):
    for i in range(N):
        rest = b[i]
        for j in range(i):
            rest = rest - L[i, j] * x[j]
        x[i] = rest / L[i, i]


@dace.program
def centred_columns(data: dace.float64[M, N], spread: dace.float64[N]):
    mean = np.sum(data, axis=0) / M
    data[:] = data - mean
    spread[:] = np.sqrt(np.sum(data * data, axis=0) / M)


@dace.program
def folded_rows(cube: dace.float64[4, 3, 2], weights: dace.float64[6], out: dace.float64[4]):
    rows = np.reshape(cube, (4, 6))
    for r in range(4):
        out[r] = np.sum(rows[r] * weights)
