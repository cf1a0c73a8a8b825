"""An epoch of each of the perceptron's optimizers, on one core, beside the NumPy of ``mlp.reference``."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.measure import Row, against, cores, peak_bytes
from gradbook import ldpc, mlp
from gradbook.mlp import reference

WIDTHS, WIDE = (10, 10, 10, 10, 5), (10, 256, 256, 5)
ALPHA = BETA = 0.01
Baseline = Callable[[list[np.ndarray], np.ndarray, np.ndarray, int], list[Any]]
"""The weights after so many epochs on these examples."""


def numpy_sngl(weights: list[np.ndarray], X: np.ndarray, Y: np.ndarray, epochs: int) -> list[np.ndarray]:
    for _ in range(epochs):
        weights = reference.sngl_step(weights, X, Y, 1.0, ALPHA, BETA)
    return weights


def _name(what: str, widths: tuple[int, ...], count: int) -> str:
    shape = "-".join(map(str, widths)) if len(widths) < 7 else f"{len(widths) - 1} layers of {widths[1]}"
    return f"{what}, {shape}, {count:,} examples"


def epoch_row(
    method: str, widths: tuple[int, ...], count: int, epochs: int, name: str, baseline: Baseline, same: str
) -> Row:
    """The least processor time in five turns. The baseline is first checked against our method ``same``."""
    task = mlp.initial_weights(widths), *ldpc.examples(count)
    for A, B in zip(baseline(*task, 2), mlp.train(same, *task, epochs=2).weights, strict=True):
        np.testing.assert_allclose(A, B, atol=1e-7)
    train, ours, theirs = partial(mlp.train, method, *task, epochs=epochs), [], []
    for _ in range(5):
        history = train().history
        ours.append(float(history["seconds"][-1] / history["epoch"][-1]))
        began = time.process_time()
        baseline(*task, epochs)
        theirs.append((time.process_time() - began) / epochs)
    peak = peak_bytes(partial(train, epochs=2))
    return Row(_name(method, widths, count), min(ours), name, min(theirs), "epoch", peak)


def _perturbation_rows(widths: tuple[int, ...], count: int, epochs: int) -> Iterator[Row]:
    """The two ways to learn without backpropagation, each beside its own step from ``mlp.reference``."""
    weights, (X, Y), rng = mlp.initial_weights(widths), ldpc.examples(count), np.random.default_rng(0)

    def plain() -> None:
        for _ in range(epochs):
            xi = [rng.choice([-1e-3, 1e-3], (count, len(A))) for A in weights]
            for layer in zip(weights, *reference.perturbed_signals(weights, X, Y, xi, 1e-6), strict=True):
                reference.gradient(*layer, ALPHA, BETA)

    def shaped() -> None:
        roots = [np.eye(len(A)) for A in weights]
        for _ in range(epochs):
            probes = rng.integers(sum(widths[1:]), size=count)
            reference.shaped_step(weights, roots, X, Y, probes, 1e-3, ALPHA, BETA, 1e-3, 0.25)

    for kind, theirs in [(mlp.NodePerturbation, plain), (mlp.ShapedPerturbation, shaped)]:
        ours = partial(mlp.train, kind(mlp.OGL()), weights, X, Y, eta=1e-4, epochs=epochs)
        yield against(_name(kind.__name__, widths, count), ours, "NumPy", theirs).each("epoch", epochs)


def _classifier_rows(widths: tuple[int, ...], count: int, epochs: int) -> Iterator[Row]:
    """ReLU units and a softmax on random classes: training with a validation set, and ``predict``."""
    rng, h = np.random.default_rng(0), {"activation": "relu", "output": "softmax"}
    X, Y = rng.standard_normal((count, widths[0])), np.eye(widths[-1])[rng.integers(widths[-1], size=count)]
    weights = mlp.initial_weights(widths)

    def plain() -> list[np.ndarray]:
        layers = weights
        for _ in range(epochs):
            layers = reference.sngl_step(layers, X, Y, 0.1, ALPHA, BETA, **h)
            reference.loss(reference.propagate(layers, X, **h)[1], Y, "softmax")
        return layers

    ours = partial(mlp.train, "sngl", weights, X, Y, eta=0.1, epochs=epochs, validation=(X, Y), **h)
    fit = ours()
    np.testing.assert_allclose(fit.predict(X), reference.propagate(plain(), X, **h)[1], atol=1e-7)
    name = _name("sngl, ReLU and softmax, validated", widths, count)
    yield against(name, ours, "NumPy", plain).each("epoch", epochs)
    forward = partial(reference.propagate, fit.weights, X, **h)
    yield against(_name("predict", widths, count), partial(fit.predict, X), "NumPy", forward, repeats=9)


def rows(peers: bool) -> Iterator[Row]:
    numpy = "NumPy SNGL", numpy_sngl, "sngl"
    with cores(1):
        for method in mlp.OPTIMIZERS:
            yield epoch_row(method, WIDTHS, 2000, {"lm": 5, "angl-online": 2}.get(method, 50), *numpy)
        for widths, count, epochs in [
            (WIDTHS, 100, 200),
            (WIDTHS, 200_000, 2),
            (WIDE, 2000, 4),
            ((10, *[10] * 31, 5), 2000, 10),
        ]:
            yield epoch_row("sngl", widths, count, epochs, *numpy)
        for size in [(WIDTHS, 2000, 50), ((10, 96, 48, 5), 30_000, 4)]:
            yield from _perturbation_rows(*size)
        for size in [((12, 16, 3), 300, 100), ((200, 128, 20), 20_000, 3)]:
            yield from _classifier_rows(*size)
        if peers:
            os.environ["PJRT_NPROC"] = "1"  # the size of JAX's thread pool, read when it starts
            from benchmarks import decoder_races, decoder_steps

            for method, name, baseline in decoder_steps.BASELINES:
                for widths, count, epochs in [(WIDTHS, 2000, 200), (WIDTHS, 50_000, 5), (WIDE, 2000, 3)]:
                    yield epoch_row(method, widths, count, epochs, name, baseline, method)
            yield from decoder_races.rows()
