"""The workloads in Triton, compiled and never run. Names in small letters are pointers."""

# Triton gives annotations of a kernel's parameters a meaning of its own.
# mypy: disable-error-code="no-untyped-def, no-untyped-call"
# mypy: allow-untyped-decorators

import triton
import triton.language as tl


@triton.jit
def product_kernel(a, b, c, M, N, K, TURNED, BM, BN, BK):
    band = tl.program_id(0) // (8 * (N // BN))
    within = tl.program_id(0) % (8 * (N // BN))
    height = tl.minimum((M + BM - 1) // BM - 8 * band, 8)
    rows = (8 * band + within % height) * BM + tl.arange(0, BM)
    columns = within // height * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    a += tl.minimum(rows, M - 1)[:, None] * K + depth[None, :]
    b += columns[None, :] * K + depth[:, None] if TURNED else depth[:, None] * N + columns[None, :]
    sums = tl.zeros((BM, BN), tl.float32)
    for _ in range(K // BK):
        sums = tl.dot(tl.load(a), tl.load(b), sums, input_precision="ieee")
        a += BK
        b += BK if TURNED else BK * N
    tl.store(c + rows[:, None] * N + columns[None, :], sums, rows[:, None] < M)


@triton.jit
def vector_kernel(x, w, y, K, BN, BK):
    rows = tl.program_id(0) * BN + tl.arange(0, BN)
    sums = tl.zeros((BN, BK), tl.float32)
    for start in range(0, K, BK):
        depth = start + tl.arange(0, BK)[None, :]
        weights = tl.load(w + rows[:, None] * K + depth, eviction_policy="evict_first")
        sums += weights.to(tl.float32) * tl.load(x + depth).to(tl.float32)
    tl.store(y + rows, tl.sum(sums, 1))


@triton.jit
def attend(state, query, k, v, rows, first, last, L, D, BN, HIDE):
    most, totals, sums = state
    scale: tl.constexpr = 1.4426950408889634 / D**0.5
    for start in range(first, last, BN):
        keys = start + tl.arange(0, BN)
        at = keys[:, None] * D + tl.arange(0, D)[None, :]
        if HIDE == "end":
            at = tl.minimum(keys, L - 1)[:, None] * D + tl.arange(0, D)[None, :]
        scores = tl.dot(query, tl.trans(tl.load(k + at)))
        if HIDE == "future":
            scores = tl.where(keys[None, :] <= rows[:, None], scores, -float("inf"))
        if HIDE == "end":
            scores = tl.where(keys[None, :] < L, scores, -float("inf"))
        new = tl.maximum(most, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - new[:, None])
        shrink = tl.exp2(most - new)
        totals = totals * shrink + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + at), sums * shrink[:, None])
        most = new
    return most, totals, sums


@triton.jit
def attention_kernel(q, k, v, out, L, D, BM, BN, HIDE):
    head, top = tl.program_id(0) * L * D, (tl.num_programs(1) - 1 - tl.program_id(1)) * BM
    rows = top + tl.arange(0, BM)
    at = head + rows[:, None] * D + tl.arange(0, D)[None, :]
    query, k, v = tl.load(q + at, rows[:, None] < L), k + head, v + head
    zeros = tl.zeros((BM,), tl.float32)
    state = (zeros - 1e30, zeros, tl.zeros((BM, D), tl.float32))
    whole = top if HIDE == "future" else L // BN * BN
    # With the diagonal last, ptxas serializes the wgmmas.
    if HIDE == "future":
        state = attend(state, query, k, v, rows, top, top + BM, L, D, BN, HIDE)
    state = attend(state, query, k, v, rows, 0, whole, L, D, BN, "")
    if HIDE == "end":
        state = attend(state, query, k, v, rows, whole, L, L, D, BN, HIDE)
    tl.store(out + at, state[2] * (1 / state[1])[:, None], rows[:, None] < L)


@triton.jit
def decoding_kernel(q, k, v, out, logs, L, G, D, BN, SPLITS):
    """One part of the keys for the G queries that share them. A second kernel merges the parts."""
    head, part, rows = tl.program_id(0), tl.program_id(1), tl.arange(0, 16)
    at = (head * G + rows[:, None]) * D + tl.arange(0, D)[None, :]
    query, k, v = tl.load(q + at, rows[:, None] < G), k + head * L * D, v + head * L * D
    zeros = tl.zeros((16,), tl.float32)
    state = (zeros - 1e30, zeros, tl.zeros((16, D), tl.float32))
    share = (L + SPLITS * BN - 1) // (SPLITS * BN) * BN
    state = attend(state, query, k, v, rows, part * share, part * share + share, L, D, BN, "end")
    slot = part * tl.num_programs(0) * G
    tl.store(out + slot * D + at, state[2] * (1 / state[1])[:, None], rows[:, None] < G)
    tl.store(logs + slot + head * G + rows, state[0] + tl.log2(state[1]), rows < G)


@triton.jit
def convolution_kernel(x, w, bias, y, B, S, C, BM, BN, BK):
    pixels = tl.program_id(0) * BM + tl.arange(0, BM)
    columns, depth = tl.program_id(1) * BN + tl.arange(0, BN), tl.arange(0, BK)
    exists, down, across = pixels < B * S * S, pixels // S % S, pixels % S
    x += pixels[:, None] * C + depth[None, :]
    w += columns[None, :] * (9 * C) + depth[:, None]
    sums = tl.zeros((BM, BN), tl.float32)
    for step in range(9 * C // BK):
        dy, dx = step // (C // BK) // 3 - 1, step // (C // BK) % 3 - 1
        inside = exists & ((down + dy).to(tl.uint32) < S) & ((across + dx).to(tl.uint32) < S)
        patch = tl.load(x + ((dy * S + dx) * C + step % (C // BK) * BK), inside[:, None], 0.0)
        sums = tl.dot(patch, tl.load(w + step * BK), sums)
    sums += tl.load(bias + columns)[None, :]
    tl.store(y + pixels[:, None] * C + columns[None, :], sums, exists[:, None])


@triton.jit
def row_kernel(x, gain, bias, y, N, BN, KIND):
    columns = tl.program_id(1) * BN + tl.arange(0, BN) if KIND == "gelu" else tl.arange(0, BN)
    at, inside = tl.program_id(0) * N + columns, columns < N
    row = tl.load(x + at, inside, -float("inf") if KIND == "softmax" else 0.0).to(tl.float32)
    if KIND == "softmax":
        row = tl.exp(row - tl.max(row))
        row *= 1 / tl.sum(row)
    elif KIND == "gelu":
        row += tl.load(bias + columns, inside)
        row *= 0.5 + 0.5 * tl.erf(row * 0.7071067811865476)
    else:
        if KIND == "layernorm":
            row = tl.where(inside, row - tl.sum(row) / N, 0.0)
        row *= tl.rsqrt(tl.sum(row * row) / N + 1e-5) * tl.load(gain + columns, inside)
        if KIND == "layernorm":
            row += tl.load(bias + columns, inside)
    tl.store(y + at, row, inside)


@triton.jit
def transpose_kernel(x, y, M, N, BN):
    rows = (tl.program_id(0) * BN + tl.arange(0, BN))[:, None]
    columns = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    inside = (rows < M) & (columns < N)
    tl.store(y + columns * M + rows, tl.load(x + rows * N + columns, inside), inside)
