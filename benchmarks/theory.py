"""The committee machine's theory: the ODE, the critical rate and the plateau."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import brentq, fsolve

from benchmarks.measure import Row, against, cores
from gradbook import committee
from gradbook.committee.flow import Flow

_VARIANTS: dict[str, dict[str, Any]] = {
    "field-np": {"rule": "field-np"},
    "learned Σ": {"rule": committee.field_perturbation(committee.Preconditioner())},
    "both layers": {"machine": committee.Machine(v_rate=1)},
    "linear": {"machine": committee.Machine("linear")},
    "decay and a noisy teacher": {"machine": committee.Machine(decay=1e-4, target_sigma2=0.01)},
    "annealed": {"schedule": lambda t: 1 / (1 + t / 5000)},
}


def _solution(name: str, K: int, eta: float, peer: bool = False, rule: Any = "output-np", **more: Any) -> Row:
    ours = partial(committee.solve, rule, K=K, eta=eta, trials=1, **more)
    start = ours(times=[0]).isel(trial=0, t=0)
    T, R, Q = (start[name].values for name in "TRQ")
    flow = Flow(rule, T, K, 1e-5, more.get("machine", committee.Machine()))
    state, factor = flow.state(np.block([[T, R], [R.T, Q]])), more.get("schedule", lambda _: 1)
    velocity: Callable[[float, np.ndarray], np.ndarray]
    if peer:
        from committee_learning.ode.cython_erf import erf_updates

        def velocity(t: float, state: np.ndarray) -> np.ndarray:
            # Its networks average their units where ours add them, hence the factors of K.
            changes = erf_updates(*state.reshape(2, K, K), T, 1, 3 * eta * K, 1.25e-5 / K**2, 1)
            return eta * K * np.ravel(changes)

        state = np.ravel([Q, R.T])
    else:

        def velocity(t: float, state: np.ndarray) -> np.ndarray:
            return flow(state, eta * factor(t))

    times = np.linspace(0, 10_000, 501)
    # At this tolerance the baseline is the less accurate of the two.
    explicit = partial(solve_ivp, velocity, (0, 10_000), state, "DOP853", times, rtol=1e-8, atol=1e-10)
    source = "committee_learning's right-hand side" if peer else "our right-hand side"
    return against(f"solve: {name}", ours, f"{source}, DOP853 at 1e-8", explicit, repeats=5 if K < 10 else 1)


def _search_for_critical_rate(K: int) -> float:
    """Where the largest eigenvalue of the ODE's Jacobian at the perfect student crosses zero."""
    flow = Flow("output-np", np.eye(K), K, 0)
    state = flow.state(np.tile(np.eye(K), (2, 2)))
    steps = 1e-7 * np.eye(len(state))

    def growth(eta: float) -> float:
        return np.linalg.eigvals([flow(state + step, eta) / 1e-7 for step in steps]).real.max()

    return brentq(growth, 0.5 / K, 3 / K, rtol=1e-6)


def _plateau_growth(flow: Flow, K: int, guess: np.ndarray, eta: float) -> float:
    """Find where the whole ODE rests among symmetric states, and see how a small preference grows there."""

    def velocity(R: float, Q: float, C: float, preference: float = 0) -> np.ndarray:
        across = R + preference * (np.eye(K) - 1 / K)
        gram = np.block([[np.eye(K), across], [across, C + (Q - C) * np.eye(K)]])
        return flow.unpack(flow(flow.state(gram), eta))[0][K]

    rest = fsolve(lambda x: velocity(*x)[[0, K, K + 1]], guess)
    return float(np.subtract(*velocity(*rest, 1e-5)[:2]) / 1e-5)


def _plateau_rows(K: int) -> Iterator[Row]:
    """The baseline is given a start within 10% of the answer: from a rough one it fails at the larger K."""
    trap = partial(committee.trapping_rate, "hidden-np", K=K)
    eta, baseline = 0.8 * trap(), "a local root search on the whole ODE"
    ours = partial(committee.plateau, "hidden-np", K=K, eta=eta)
    theirs = partial(_plateau_growth, Flow("hidden-np", np.eye(K), K, 1e-5), K, 1.1 * np.array(ours()[1:4]))
    search = partial(brentq, theirs, eta, 1.5 * eta, rtol=1e-6)
    np.testing.assert_allclose([ours().growth, trap()], [theirs(eta), search()], rtol=0.01)
    yield against(f"plateau: K={K}", ours, baseline, partial(theirs, eta))
    yield against(f"trapping_rate: K={K}", trap, baseline, search)


def rows(peers: bool) -> Iterator[Row]:
    peer = peers and find_spec("committee_learning") is not None
    with cores(1):
        for K, eta in [(1, 0.1), (3, 0.1), (7, 0.1), (20, 0.05), (32, 0.03)]:
            yield _solution(f"K={K}", K, eta, peer and K < 20)  # at K=20 the peer takes minutes
        for name, variant in _VARIANTS.items():
            yield from (_solution(f"{name}, K={K}", K, 0.15 / K, **variant) for K in (3, 10))
        for K in (1, 3, 16):
            ours, search = partial(committee.critical_rate, "output-np", K=K), _search_for_critical_rate
            baseline = "a root search on the ODE's Jacobian spectrum"
            yield against(f"critical_rate: K={K}", ours, baseline, partial(search, K))
        for K in (7, 48):
            yield from _plateau_rows(K)
