"""Kernels whose arrays index one another and differ in length, and which say nothing of the values they can take."""

import dace
import numpy as np

ROWS, COLUMNS, ENTRIES = dace.symbol("ROWS"), dace.symbol("COLUMNS"), dace.symbol("ENTRIES")


@dace.program
def shares(bin_of: dace.int32[12], mass: dace.float64[12], share: dace.float64[12]):
    totals = np.zeros((5,), dtype=np.float64)
    for s in dace.map[0:12]:
        totals[bin_of[s]] += mass[s]
    for s in dace.map[0:12]:
        share[s] = mass[s] / totals[bin_of[s]]


@dace.program
def histogram(sample: dace.float64[12], counts: dace.int64[3]):
    for s in dace.map[0:12]:
        counts[dace.int32(sample[s] * 3)] += 1


@dace.program
def gather(table: dace.float64[9], pick: dace.int64[20], pair: dace.float64[2], out: dace.float64[20]):
    for i in dace.map[0:20]:
        out[i] = table[pick[i]] * pair[1]


@dace.program
def scatter(key: dace.int32[6], to: dace.int32[6], table: dace.float64[3], out: dace.float64[8]):
    for i in dace.map[0:6]:
        out[to[i]] = table[key[i]]


@dace.program
def counted_from_one(table: dace.int32[4], pick: dace.int32[16], out: dace.int32[16]):
    for i in dace.map[0:16]:
        out[i] = 100 // table[pick[i] - 1]


@dace.program
def sparse_product(
    starts: dace.uint32[ROWS + 1],
    column: dace.uint32[ENTRIES],
    entry: dace.float64[ENTRIES],
    x: dace.float64[COLUMNS],
    y: dace.float64[ROWS],
):
    for row in range(ROWS):
        y[row] = 0
        for k in range(starts[row], starts[row + 1]):
            y[row] += entry[k] * x[column[k]]


@dace.program
def wide_stencil(line: dace.float64[ROWS], out: dace.float64[ROWS]):
    for i in range(3, ROWS - 3):
        out[i] = line[i - 3] + line[i + 3]
