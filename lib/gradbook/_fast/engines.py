"""The two loops around a committee machine's step: on the overlaps, and on the N-dimensional weights."""

import numpy as np

from gradbook._fast.elementary import inlined
from gradbook._fast.jit import compiled
from gradbook._fast.lanes import LANES, absolute, borrowed, fill, fill_half, if_less, load, sqrt, store
from gradbook._fast.learning import Arrays, Offsets, Options, learn, read, unit

PADDING = 3 * LANES
"""Added to each row of draws, to keep the rows out of each other's cache sets."""

# A pivot this small beside its diagonal entry is rounding: that remainder lies in the span of the others.
_DEPENDENT = 1e-14


@compiled()
def respond(
    teacher: np.ndarray, v: np.ndarray, activation: int, M: int, steps: int, draws: np.ndarray
) -> None:
    """What all runs of a trial share, eight steps at a time: |z′|² + χ² in row K + M, then the target."""
    K, stride = len(teacher), draws.shape[1] // LANES
    for i in range(steps // LANES):
        target, length = fill(0.0), load(draws, (K + M) * stride + i)
        for n in range(K):
            field = fill(0.0)
            for j in range(n + 1):  # the teacher is triangular in its own basis
                field += teacher[n, j] * load(draws, j * stride + i)
            target += v[n] * unit(field, activation)[0]
        for j in range(K, K + M):
            length += load(draws, j * stride + i) * load(draws, j * stride + i)
        store(draws, (K + M) * stride + i, length)
        store(draws, (K + M + 1) * stride + i, target)


@inlined
def _scale(array: np.ndarray, factor: float) -> None:
    for i in range(len(array)):
        store(array, i, factor * load(array, i))


@inlined
def _remainders_share(C: np.ndarray, L: np.ndarray, z: np.ndarray, u: np.ndarray) -> None:
    """u = L z′, for C's Cholesky factor L. It goes by columns, whose entries need not wait for each other."""
    M, K = len(u), len(z) - len(u)
    for j in range(M):
        pivot = load(C, j * M + j)
        floor, outside = absolute(_DEPENDENT * pivot), if_less(pivot, 0.0, 0.0, 0.0)
        for i in range(j):
            pivot -= load(L, j * M + i) * load(L, j * M + i)
            outside += load(L, j * M + i) * load(z, K + i)
        inverse = if_less(floor, pivot, 1.0 / sqrt(pivot), 0.0)
        store(u, j, outside + pivot * inverse * load(z, K + j))
        for k in range(j + 1, M, 2):  # two rows share each load of row j
            m = min(k + 1, M - 1)
            upper, lower = load(C, k * M + j), load(C, m * M + j)
            for i in range(j):
                upper -= load(L, k * M + i) * load(L, j * M + i)
                lower -= load(L, m * M + i) * load(L, j * M + i)
            store(L, k * M + j, upper * inverse)
            store(L, m * M + j, lower * inverse)


@compiled()
def advance_overlaps(
    chain: Arrays,
    inputs: Offsets,
    learner: Arrays,
    rows: Offsets,
    options: Options,
    draws: np.ndarray,
    factors: np.ndarray,
    first: int,
    last: int,
) -> None:
    """``reference.chain_fields`` and ``chain_step``, on the lower triangle of C."""
    (W, C, z, u, L), learner, (draws,) = borrowed(chain), borrowed(learner), borrowed((draws,))
    (y, c), kept = learner[:2], options.kept
    M, K = len(y), len(z) - len(y)
    for step in range(first, last):
        for j in range(K + M):
            store(z, j, read(draws, inputs, j, step))

        _remainders_share(C, L, z, u)
        for k in range(M):
            field = load(W, k * K) * load(z, 0)
            for j in range(1, K):
                field += load(W, k * K + j) * load(z, j)
            store(y, k, field + load(u, k))

        rate = learn(read(draws, inputs, K + M + 1, step), factors[step], learner, draws, rows, step, options)

        if kept != 1:
            _scale(W, kept)
            _scale(u, kept)
            _scale(C, kept * kept)
        half_length = 0.5 * read(draws, inputs, K + M, step)
        for k in range(M):
            own = rate * load(c, k)
            # With u shifted by half the last term of the update, C gains just c uᵀ + u cᵀ.
            shifted = load(u, k) + half_length * own
            store(c, k, own)
            store(u, k, shifted)
            for j in range(K):
                store(W, k * K + j, load(W, k * K + j) + own * load(z, j))
            for j in range(k + 1):
                store(C, k * M + j, load(C, k * M + j) + (own * load(u, j) + shifted * load(c, j)))


@compiled(fastmath={"contract", "reassoc"})
def advance_weights(
    w: np.ndarray,
    runs: np.ndarray,
    x: np.ndarray,
    learner: Arrays,
    rows: Offsets,
    options: Options,
    draws: np.ndarray,
    factors: np.ndarray,
    first: int,
    last: int,
) -> None:
    """``reference.first_layer_step``, for these ``runs`` of one trial. Row 0 of the draws is the target."""
    learner, (draws,) = borrowed(learner), borrowed((draws,))
    (y, c), kept = learner[:2], options.kept
    _, M, N = w.shape
    for step in range(first, last):
        for lane, run in enumerate(runs):
            for k in range(M):
                field = 0.0
                for j in range(N):
                    field += w[run, k, j] * x[step, j]
                y[k, 0].lanes[lane] = field
        rate = learn(fill_half(draws[0, 0, step]), factors[step], learner, draws, rows, step, options)
        for k in range(M):
            store(c, k, rate * load(c, k))
            for lane, run in enumerate(runs):
                own = c[k, 0].lanes[lane]
                for j in range(N):
                    w[run, k, j] = kept * w[run, k, j] + own * x[step, j]
