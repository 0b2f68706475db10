"""Stencils and dynamic programming in the style of PolyBench: slices, time loops and branches."""

import dace

STEPS, N = dace.symbol("STEPS"), dace.symbol("N")


@dace.program
def smooth_line(A: dace.float64[N], B: dace.float64[N]):
    for _ in range(STEPS):
        B[1:-1] = 0.25 * (A[:-2] + A[2:]) + 0.5 * A[1:-1]
        A[1:-1] = B[1:-1]


@dace.program
def relax_in_place(A: dace.float64[N, N]):
    for i in range(1, N - 1):
        for j in range(1, N - 1):
            A[i, j] = 0.25 * (A[i - 1, j] + A[i + 1, j] + A[i, j - 1] + A[i, j + 1])


@dace.program
def staggered_wave(height: dace.float64[N, N], flow: dace.float64[N, N]):
    step = 0
    while step < 2:
        flow[1:, :] -= 0.5 * (height[1:, :] - height[:-1, :])
        height[:-1, :] -= 0.5 * (flow[1:, :] - flow[:-1, :])
        step += 1


@dace.program
def shortest_paths(cost: dace.int32[N, N]):
    for k in range(N):
        for i in range(N):
            for j in range(N):
                if cost[i, k] + cost[k, j] < cost[i, j]:
                    cost[i, j] = cost[i, k] + cost[k, j]
