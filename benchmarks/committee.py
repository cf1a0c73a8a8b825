"""The committee machine: both engines."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.commands import cost
from benchmarks.measure import Row, best_times, cores, peak_bytes
from gradbook import committee

FIG_3_RATES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
_MACHINES = {
    "both layers": ("--both", committee.Machine(v_rate=1)),
    "ReLU": ("--g1 2 --g2 2", committee.Machine("relu")),
    "linear": ("--g1 0 --g2 0", committee.Machine("linear")),
    "decay": ("--wd 0.001", committee.Machine(decay=1e-3)),
    "noisy teacher": ("--sigma 0.1", committee.Machine(target_sigma2=0.01)),
}


def numpy_loop(K: int, M: int, N: int, steps: int) -> None:
    rng = np.random.default_rng(0)
    teacher, w = rng.standard_normal((K, N)) / np.sqrt(N), rng.standard_normal((M, N)) / np.sqrt(N)
    committee.reference.learn(teacher, w, steps, 0.1, 1e-5, rng)


def _simulation(steps: float, rule: Any = "output-np", **arguments: Any) -> Callable[[], object]:
    """A call that takes this many steps in all."""
    arguments = {"K": 3, "N": 1000, "trials": 10, "eta": 0.1} | arguments
    t_max = steps / arguments["N"] / arguments["trials"] / np.size(arguments["eta"]) / np.size(rule)
    times = np.linspace(0, t_max, 1 + max(1, min(500, int(t_max / 20))))
    call = partial(committee.simulate, rule, times=times, **arguments)
    call(times=[1 / arguments["N"]])  # compiles
    return call


def _against_loop(name: str, steps: float, **arguments: Any) -> Row:
    K, N = arguments.get("K", 3), arguments.get("N", 1000)
    ours, loops = _simulation(steps, **arguments), max(20, 2_000_000 // max(N, 1000))
    seconds, baseline = best_times(ours, partial(numpy_loop, K, arguments.get("M", K), N, loops))
    return Row(f"simulate: {name}", seconds / steps, "NumPy loop", baseline / loops, "step", peak_bytes(ours))


def _simulations() -> Iterator[Row]:
    for rule in ("sgd", "output-np", "hidden-np", "field-np"):
        yield _against_loop(rule, 1e7, rule=rule)
    yield _against_loop("Fig. 3's six rates", 3e7, eta=FIG_3_RATES)
    yield _against_loop("Fig. 4's two rules", 2e7, rule=["output-np", "noisy"])
    yield _against_loop("preconditioned", 5e6, preconditioner=committee.Preconditioner())
    yield _against_loop("learned Σ", 5e6, rule=committee.field_perturbation(committee.Preconditioner()))
    for size, steps in [({"K": 1}, 1e7), ({"K": 7}, 3e6), ({"K": 32}, 2e5), ({"K": 2, "M": 9}, 3e6)]:
        yield _against_loop(", ".join(f"{name}={value}" for name, value in size.items()), steps, **size)
    for N in (20, 100_000):
        yield _against_loop(f"N={N}", 1e6 if N < 100 else 1e7, N=N)
    for trials, steps in [(1, 2e6), (100, 1e7), (1000, 2e7)]:
        yield _against_loop(f"trials={trials}", steps, trials=trials)
    yield _against_loop("literal", 5e4, engine="weights")
    yield _against_loop("literal, ±1 inputs", 5e4, inputs="binary")
    for size, steps in [({"K": 32}, 2e4), ({"N": 20}, 5e5), ({"N": 100_000}, 1e3)]:
        yield _against_loop("literal, {}={}".format(*size, *size.values()), steps, engine="weights", **size)


def _hara_figures() -> Row:
    """Figs. 2, 3 and 4 at full scale, from an empty cache, in a process of their own."""
    script = (
        "from gradbook.experiments.hara import *; p = Hara(); over_units(p); over_rates(p); against_noisy(p)"
    )
    with tempfile.TemporaryDirectory() as folder:
        spent = cost(Path(folder), "python", "-c", script)
    return Row(
        "Hara et al.'s three figures",
        spent.seconds,
        "its CPU time",
        spent.cpu_seconds,
        "set",
        spent.peak_bytes,
    )


def _on_two_cores(name: str, steps: float, **arguments: Any) -> Row:
    call = _simulation(steps, **arguments)
    two, one = best_times(cores(2)(call), cores(1)(call))
    return Row(f"simulate on two cores: {name}", two / steps, "one core", one / steps, "step")


def _against_nn2pp(binary: Path, name: str, flags: str = "", K: int = 3, **arguments: Any) -> Row:
    """It has gradient descent alone, so that is the baseline of every rule on the same machine."""

    def run(t_max: int) -> None:
        options = f"-N 1000 -M {K} -K {K} --lr 0.02 --sigma 0.00316 --init 2 --steps {t_max} --quiet {flags}"
        with tempfile.TemporaryDirectory() as folder:  # it writes a log beside itself
            command, one_core = [binary.resolve(), *options.split()], os.environ | {"OMP_NUM_THREADS": "1"}
            subprocess.run(command, cwd=folder, env=one_core, check=True, capture_output=True)

    steps = 1e7 if K < 10 else 2e6
    ours = _simulation(steps, K=K, **{"eta": 0.02} | arguments)
    # The difference leaves out its fixed cost. With ReLU that is tens of seconds, and needs a longer run.
    span = 1000 if flags == _MACHINES["ReLU"][0] else 100
    seconds, long, short = best_times(ours, partial(run, 5 + span), partial(run, 5), repeats=2)
    theirs = (long - short) / span / 1000
    return Row(f"simulate: {name}", seconds / steps, f"nn2pp {flags}".strip(), theirs, "step")


def _against_peer(binary: Path) -> Iterator[Row]:
    for rule in ("output-np", "hidden-np", "field-np"):
        yield _against_nn2pp(binary, rule, rule=rule)
    shaped = committee.field_perturbation(np.linalg.inv(np.ones((3, 3)) + np.eye(3)))
    yield _against_nn2pp(binary, "field-np, fixed Σ", rule=shaped)
    yield _against_nn2pp(binary, "Fig. 3's six rates", eta=FIG_3_RATES)
    yield _against_nn2pp(binary, "annealed", schedule=lambda t: 1 / (1 + t / 500))
    for name, (flags, machine) in _MACHINES.items():
        for rule in ("output-np", "field-np"):
            yield _against_nn2pp(binary, f"{name}, {rule}", flags, rule=rule, machine=machine)
    yield from (_against_nn2pp(binary, f"K={K}", K=K) for K in (7, 16))


def rows(nn2pp: Path | None = None) -> Iterator[Row]:
    yield _on_two_cores("one setting", 2e7)
    yield _on_two_cores("Fig. 3's six rates", 6e7, eta=FIG_3_RATES)
    yield _hara_figures()
    with cores(1):
        yield from _simulations()
        if nn2pp:
            yield from _against_peer(nn2pp)
