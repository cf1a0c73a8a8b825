"""The claims of Bastian, Gunther and Moon. A ratio is of medians over the trials that both methods ran."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.linalg import block_diag

from gradbook import mlp
from gradbook.experiments.claims import ABOVE_ONE, Claim, Criterion
from gradbook.experiments.comparison import condition_numbers, multiplications, race_runs, ratio, widest_ratio
from gradbook.experiments.decoder import PAPER, STEP_LIKE, Runs, Task, held_out_target, target_error
from gradbook.experiments.intervals import Estimate, median_of
from gradbook.experiments.settings.decoder import Decoder

Run = Callable[[str], Runs]
"""The runs of the method with that name."""

EQUALLY_WELL = 1.5
WELL_CONDITIONED = 1e4


def _against_sngl(p: Decoder, run: Run, method: str, **limit: float) -> tuple[Criterion, ...]:
    training, held_out = target_error(Task.of(p)), held_out_target(Task.of(p))
    epochs = {
        "training": [run(each).cost_to(training) for each in (method, "sngl")],
        "held-out": [run(each).held_out_cost(held_out) for each in (method, "sngl")],
    }
    return tuple(
        Criterion(f"{method.upper()}'s epochs over SNGL's, {line} error", ratio(*pair), **limit)
        for line, pair in epochs.items()
    )


def _final_ratio(run: Run, name: str, top: str, bottom: str) -> Estimate:
    return ratio(run(top).final(name), run(bottom).final(name))


def sngl_beats_ogl(p: Decoder, run: Run) -> Claim:
    return Claim(
        "sngl-beats-ogl",
        "SNGL learns in far fewer passes over the examples than gradient descent.",
        "converges much faster than the Ordinary Gradient Learning",
        "§4, Fig. 1",
        _against_sngl(p, run, "ogl", low=ABOVE_ONE),
        "fig-comparison-costs",
        f"Both at tuned rates, in {p.trials} trials. The paper gives no size, so we test the direction.",
    )


def angl_beats_both(p: Decoder, run: Run) -> Claim:
    return Claim(
        "angl-beats-both",
        "The full natural gradient needs fewer passes still.",
        "converges even faster",
        "§4, Fig. 1",
        _against_sngl(p, run, "angl", high=1 / ABOVE_ONE),
        "fig-comparison-costs",
    )


def sngl_cheaper(p: Decoder, run: Run, angl: str) -> Claim:
    target = target_error(Task.of(p))
    work = ratio(*(multiplications(p, method) * run(method).cost_to(target) for method in (angl, "sngl")))
    return Claim(
        "sngl-cheaper",
        "SNGL needs less computation than the full natural gradient.",
        "is more computationally efficient",
        "§3.3, §5",
        (Criterion("ANGL's multiplications over SNGL's", work, ABOVE_ONE),),
        "fig-comparison-work",
        "We count multiplications on the way to the target error, since seconds depend on the machine.",
    )


def trust_region(p: Decoder, run: Run) -> Claim:
    target = target_error(Task.of(p))
    passes = ratio(*(run(method).cost_to(target, "passes") for method in ("sngl-trust", "sngl")))
    return Claim(
        "trust-region",
        "A trust region could set SNGL's learning rate.",
        "A trust region method could also be used",
        "§3.3",
        (Criterion("passes with it over passes at the tuned rate", passes, high=2),),
        "fig-comparison-work",
        "The paper does not try it. Passes over the examples include the steps that were refused.",
    )


def lm_only_trust_region(p: Decoder, run: Run) -> Claim:
    epochs = ratio(*(run(method).cost_to(target_error(Task.of(p))) for method in ("sngl-trust", "lm")))
    return Claim(
        "lm-only-trust-region",
        "Levenberg–Marquardt, a classic method with a full matrix, gains on SNGL only by its trust region.",
        "The only advantage it has over the Sobolev Gradient is the use of a trust region",
        "§3.3",
        (Criterion("SNGL's epochs over its, both with a trust region", epochs, high=2),),
        "fig-comparison-work",
        "If so, SNGL with a trust region should need about as few epochs. This is about epochs, as the "
        "paper's Fig. 1 is; each of Levenberg–Marquardt's takes far longer.",
    )


def equal_bit_error_rates(p: Decoder, run: Run) -> Claim:
    trained = widest_ratio(*(run(method).final("bit_error_rate") for method in PAPER))
    curves = [run(method).bit_error_rates() for method in PAPER]
    overall, quietest = widest_ratio(*curves), widest_ratio(*(curve[-1] for curve in curves))
    return Claim(
        "equal-bit-error-rates",
        "The three methods train networks that decode equally well.",
        "all three algorithms train networks that perform equally well",
        "§4, Fig. 3",
        (
            Criterion(f"highest bit error rate over lowest, {p.ebn0_db:g} dB", trained, high=EQUALLY_WELL),
            Criterion("the same, on average from 0 to 6 dB", overall, high=EQUALLY_WELL),
        ),
        "fig-decoder-bit-errors",
        f"A factor of {EQUALLY_WELL} is hard to see on a plot that spans decades. Equal here does not mean "
        f"identical: at 6 dB alone the ratio is {quietest:3}.",
    )


def angl_overtrains(run: Run) -> Claim:
    names = {"norm": "norm", "held_out": "held-out error", "bit_error_rate": "bit error rate"}
    return Claim(
        "angl-overtrains",
        "The full natural gradient overtrains: its weights grow larger, and it decodes no better.",
        "overtrains without any increase in performance",
        "§4, Figs. 2 and 3",
        tuple(
            Criterion(f"ANGL's {words} over SNGL's", _final_ratio(run, name, "angl", "sngl"), ABOVE_ONE)
            for name, words in names.items()
        ),
        "fig-comparison-examples",
        "The figure repeats the test with fewer examples, and with more.",
    )


def angl_step_units(run: Run) -> Claim:
    hidden, outputs = np.transpose([run("angl").saturated(i) for i in range(len(run("angl").weights))])
    return Claim(
        "angl-step-units",
        "The full natural gradient's large weights make its units act almost as on-off switches.",
        "each output is very close to the target value … they are almost step functions",
        "§4",
        (
            # A trial that diverged has no such units, rather than the most.
            Criterion(
                rf"share of right outputs beyond $\pm{STEP_LIKE}$", median_of(np.fmax(outputs, 0)), 0.5
            ),
            Criterion(
                rf"share of hidden responses beyond $\pm{STEP_LIKE}$", median_of(np.fmax(hidden, 0)), 0.5
            ),
        ),
        "fig-decoder-saturation",
        "On fresh words, at the end of training.",
    )


def prior_prevents_overtraining(run: Run) -> Claim:
    pair, gap = ("sngl/no-prior", "sngl"), ratio(run("sngl").final("held_out"), run("sngl").final("error"))
    return Claim(
        "prior-prevents-overtraining",
        "The prior on the weights prevents overtraining.",
        "This Bayesian learning prevents overtraining",
        "Abstract, §4, §5",
        (
            Criterion(
                "SNGL's norm, without the prior over with", _final_ratio(run, "norm", *pair), ABOVE_ONE
            ),
            Criterion(
                "its held-out error, without over with", _final_ratio(run, "held_out", *pair), ABOVE_ONE
            ),
            Criterion("with it, held-out error over training error", gap, high=2),
        ),
        "fig-comparison-examples",
        "The first two ask whether the prior helps, and the last whether it is enough. That depends on the "
        "number of examples, which the paper does not give; the figure varies it.",
    )


def fisher_well_conditioned(run: Run) -> Claim:
    kept, dropped = (condition_numbers(run(method)) for method in ("sngl", "sngl/no-prior"))
    return Claim(
        "fisher-well-conditioned",
        "The prior keeps SNGL's small matrices safe to invert.",
        "guarantees that the block-diagonal Fisher Information Matrix is well-conditioned",
        "§5",
        (
            Criterion(
                "worst condition number, start or end", median_of(kept.max(axis=0)), high=WELL_CONDITIONED
            ),
            Criterion(
                r"at the end, with $\alpha=0$ over with the prior", ratio(dropped[-1], kept[-1]), ABOVE_ONE
            ),
        ),
        "fig-comparison-conditioning",
        f"With no prior the worst is {median_of(dropped.max(axis=0))}, so the first test says little.",
    )


def fisher_block_diagonal(run: Run) -> Claim:
    sngl = run("sngl")

    def share_between_layers(trial: int) -> float:
        if (weights := sngl.weights[trial]) is None:
            return 0.0
        squares = mlp.fisher_matrix(weights, *sngl.task.training_set(trial), alpha=0) ** 2
        between = block_diag(*(np.ones((A.size, A.size)) for A in weights)) == 0
        return squares[between].sum() / (squares.sum() or 1)

    shares = median_of([share_between_layers(trial) for trial in range(len(sngl.weights))])
    return Claim(
        "fisher-block-diagonal",
        "The Fisher matrix of a layered network has one block a layer, and nothing between layers.",
        "The Fisher Information Matrix of a multilayer perceptron is a block-diagonal matrix",
        "§3.1, §5",
        (Criterion("share of the usual matrix's squares off its blocks", shares, 0.05),),
        "fig-fisher-blocks",
        "The paper's matrix is block-diagonal by its construction. The matrix that usually bears that name, "
        "with a row for each weight, is not. The method is unaffected. The share is taken at the end of "
        "training, which is later than in the figure.",
        kind="correction of terms",
    )


def fisher_storage() -> Claim:
    blocks, full = mlp.storage((10, 10, 10, 5), biases=False)
    return Claim(
        "fisher-storage",
        "For widths 10-10-10-5, SNGL's matrix has 225 entries and the full one 62,500.",
        "would have 62,500 non-zero elements. The Sobolev Natural Gradient would only have 225",
        "§3.3, Eqs. 21 and 22",
        (
            Criterion("entries of SNGL's blocks", Estimate(blocks, blocks, blocks), 225, 225),
            Criterion("entries of the full matrix", Estimate(full, full, full), 62_500, 62_500),
        ),
        "fig-fisher-storage",
        "A count, which leaves out biases as Eq. 22 does.",
        kind="identity",
    )


def about_angl(p: Decoder, run: Run, reading: str) -> list[Claim]:
    """The claims that involve ANGL, if the paper's ANGL is the method ``reading``."""

    def read(method: str) -> Runs:
        return run(reading if method == "angl" else method)

    return [
        angl_beats_both(p, read),
        sngl_cheaper(p, run, reading),
        equal_bit_error_rates(p, read),
        angl_overtrains(read),
        angl_step_units(read),
    ]


def _with_other_reading(batch: Claim, online: Claim) -> Claim:
    same = [criterion.met for criterion in batch.criteria] == [criterion.met for criterion in online.criteria]
    found = ", ".join(f"{criterion.found}" for criterion in online.criteria)
    outcome = "the outcome is the same" if same else f"**the reading matters**: {online.verdict()}"
    remark = f"This is the batch ANGL. [The online one](#fig-comparison-online) gives {found}. So {outcome}."
    return replace(batch, remark=f"{batch.remark} {remark}".strip())


def claims(p: Decoder, run: Run | None = None) -> list[Claim]:
    """Every checkable claim of the paper, decided by the runs that the decoder's chapters show."""
    run = run or cache(partial(race_runs, p))
    return [
        sngl_beats_ogl(p, run),
        *map(_with_other_reading, about_angl(p, run, "angl"), about_angl(p, run, "angl-online")),
        prior_prevents_overtraining(run),
        trust_region(p, run),
        lm_only_trust_region(p, run),
        fisher_well_conditioned(run),
        fisher_block_diagonal(run),
        fisher_storage(),
    ]
