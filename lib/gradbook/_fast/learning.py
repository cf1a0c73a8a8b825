"""One step of a committee machine's learning rule, on a pack of runs. Both engines call it.

``committee.reference`` states the same rules plainly. An array of a pack has a row for each entry, and a lane
for each run.
"""

from typing import Any, NamedTuple

import numpy as np

from gradbook._fast.elementary import activation, inlined
from gradbook._fast.lanes import (
    HALF,
    LANES,
    Lanes,
    aligned_zeros,
    gather,
    if_less,
    load,
    prefetch,
    store,
    with_lanes,
)

ERF, RELU, LINEAR = range(3)
ACTIVATIONS = {"erf": ERF, "relu": RELU, "linear": LINEAR}
SHARED, PER_UNIT, HIDDEN, FIELD = range(4)
"""What a rule's rows of draws hold: a and b; M of each; or, for the last two, M of z and the output's z₀."""

WIDTHS = HALF, LANES, 2 * LANES
"""A small machine's step mostly waits for its own results, so a wider pack takes little longer."""

Arrays = tuple[np.ndarray, ...]
Offsets = tuple[int, ...]


class Options(NamedTuple):
    """What the runs of a pack have in common."""

    activation: int
    kind: int  # of draws
    shaped: bool  # the noise, by a root of its covariance
    multiplied: bool  # the step, by P
    own_products: bool  # whether to sum the rule's c cᵀ
    exact_products: bool  # and the gradient's
    v_rate: float
    sigma: float
    kept: float  # of a weight, by decay


class Packs:
    """Runs side by side, each pack of one kind. Index an array with ``at`` for a row a run."""

    def __init__(self, kinds: np.ndarray, size: int) -> None:
        groups = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
        self.members = [runs[at : at + size] for runs in groups for at in range(0, len(runs), size)]
        self.widths = [next(width for width in WIDTHS if width >= len(runs)) for runs in self.members]
        pack, lane = np.empty((2, len(kinds)), int)
        for index, runs in enumerate(self.members):
            pack[runs], lane[runs] = index, np.arange(len(runs))
        self.at = pack, ..., lane

    def place(self, runs: np.ndarray | int) -> tuple[Any, ...]:
        """``at``, for some of the runs."""
        return self.at[0][runs], ..., self.at[2][runs]

    def zeros(self, *shape: int) -> np.ndarray:
        return aligned_zeros(len(self.members), *shape, max(self.widths))

    def of(self, pack: int, *arrays: np.ndarray) -> Arrays:
        """A pack's part of each array, as a kernel takes it."""
        return tuple(
            with_lanes(array[pack].reshape(-1, array.shape[-1]), self.widths[pack]) for array in arrays
        )

    def offsets(self, pack: int, of_runs: np.ndarray) -> Offsets:
        return tuple(np.resize(of_runs[self.members[pack]], self.widths[pack]).tolist())


@inlined
def unit(field: Lanes, kind: int) -> tuple[Lanes, Lanes]:
    """g and g′."""
    if kind == ERF:
        return activation(field)
    if kind == RELU:
        return if_less(field, 0.0, 0.0, field), if_less(0.0, field, 1.0, 0.0)
    return field, if_less(field, 0.0, 1.0, 1.0)


@inlined
def read(draws: np.ndarray, offsets: Offsets, row: int, step: int) -> Lanes:
    """Each lane's draw. The processor cannot follow so many streams, so the lanes take turns to ask ahead."""
    place = row * draws.shape[2] + step
    prefetch(draws, offsets[step % len(offsets)] + place + 2 * LANES)
    return gather(draws, offsets, place)


@inlined
def _add_products(products: np.ndarray, first: int, c: np.ndarray) -> None:
    for k in range(len(c)):
        for j in range(len(c)):
            place = first + k * len(c) + j
            store(products, place, load(products, place) + load(c, k) * load(c, j))


@inlined
def _multiply(matrix: np.ndarray, c: np.ndarray, spare: np.ndarray) -> None:
    for k in range(len(c)):
        store(spare, k, load(c, k))
    for k in range(len(c)):
        entry = load(matrix, k * len(c)) * load(spare, 0)
        for j in range(1, len(c)):
            entry += load(matrix, k * len(c) + j) * load(spare, j)
        store(c, k, entry)


@inlined
def learn(
    target: Lanes,
    factor: float,
    learner: Arrays,
    draws: np.ndarray,
    rows: Offsets,
    step: int,
    options: Options,
) -> Lanes:
    """From the fields ``y``, set the coefficients ``c`` and move ``v``. Returns the step's η/N."""
    y, c, v, constants, root, P, products, hidden, slope, spare = learner
    activation, kind, shaped, multiplied, own_products, exact_products, v_rate, sigma, kept = options
    M, delta, rate = len(y), target, factor * load(constants, 0)
    for k in range(M):
        g, g_prime = unit(load(y, k), activation)
        delta -= load(v, k) * g
        store(hidden, k, g)
        store(slope, k, g_prime)

    if kind == SHARED:
        e = read(draws, rows, 0, step) * delta + read(draws, rows, 1, step)
        for k in range(M):
            store(c, k, e * (load(v, k) * load(slope, k)))
    elif kind == PER_UNIT:
        e = delta  # unused: such a rule has no second layer
        for k in range(M):
            store(
                c, k, (read(draws, rows, k, step) * delta + read(draws, rows, M + k, step)) * load(slope, k)
            )
    else:
        for k in range(M):
            store(c, k, read(draws, rows, k, step))
        if shaped:
            _multiply(root, c, spare)
        shift = z_0 = read(draws, rows, M, step) if v_rate else 0.0 * rate  # the output's, in units of σ
        for k in range(M):
            if kind == FIELD:
                moved = unit(load(y, k) + sigma * load(c, k), activation)[0]
                shift += load(v, k) * (1 / sigma) * (moved - load(hidden, k))
            else:
                shift += load(v, k) * load(c, k)
                store(c, k, load(c, k) * load(slope, k))
        gain = shift * (delta - load(constants, 1) * shift)  # −(E_ξ − E)/σ
        e = gain * z_0
        for k in range(M):
            store(c, k, gain * load(c, k))

    if own_products:
        _add_products(products, 0, c)
    if exact_products:
        for k in range(M):
            store(spare, k, delta * load(v, k) * load(slope, k))
        _add_products(products, M * M, spare)
    if multiplied:
        _multiply(P, c, spare)
    if v_rate:
        for k in range(M):
            store(v, k, kept * load(v, k) + v_rate * rate * e * load(hidden, k))
    return rate
