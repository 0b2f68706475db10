"""Kernels that index one array with another."""

import dace
import numpy as np

N, GROUPS = dace.symbol("N"), dace.symbol("GROUPS")


@dace.program
def subtract_group_total(bin_of: dace.int32[N], amount: dace.float64[N], rest: dace.float64[N]):
    total = np.zeros((GROUPS,), dtype=np.float64)
    for i in dace.map[0:N]:
        total[bin_of[i]] += amount[i]
    for i in dace.map[0:N]:
        rest[i] = total[bin_of[i]] - amount[i]


@dace.program
def gather_and_clip(source: dace.float64[N], pick: dace.int32[N], most: dace.float64, out: dace.float64[N]):
    for i in dace.map[0:N]:
        out[i] = min(source[pick[i]], most)
