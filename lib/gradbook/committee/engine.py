"""What the two simulation engines have in common: the learners, their draws, and the way through time."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from gradbook._fast import learning
from gradbook._fast.engines import PADDING
from gradbook.committee.draws import DISTRIBUTIONS, stream
from gradbook.committee.overlaps import square_root
from gradbook.committee.preconditioner import Adaptation, Preconditioner
from gradbook.committee.problem import Problem
from gradbook.committee.rules import Rule
from gradbook.parallel import Tick

_FIRST_BLOCK = 512
# With less, rounding would swamp the change of a perturbed unit's output.
_LEAST_FIELD_SIGMA = 1e-7
UPDATE_FUNCTION = -1


def _kind(rule: Any, problem: Problem) -> int:
    if not isinstance(rule, Rule):
        return UPDATE_FUNCTION
    if rule.site:
        return {"hidden": learning.HIDDEN, "field": learning.FIELD}[rule.site]
    return learning.SHARED if rule.shared(problem.M, problem.sigma2) else learning.PER_UNIT


class Engine(ABC):
    """Advances some of a problem's runs together. Runs of one trial share its random numbers."""

    block: int
    """The most steps drawn at once. It depends on the problem alone, so the streams do too."""
    patience: int
    """Steps of one run that take well under a second."""
    input_rows: int
    """Rows of a trial's draws that come before its rules'. The last of them is the target."""
    pack_size: int
    """The most runs in a pack."""

    def __init__(self, problem: Problem, runs: np.ndarray) -> None:
        self.problem, M = problem, problem.M
        trial, self.rule_of_run, rate = np.unravel_index(runs, problem.shape)
        trials, self.trial_of_run = np.unique(trial, return_inverse=True)
        self.rates = problem.rates[rate]
        self.starts = np.array([problem.weights(trial) for trial in trials])
        self.input_streams = [stream(problem.seed, trial, "inputs") for trial in trials]
        self.target_streams = [stream(problem.seed, trial, "target") for trial in trials]
        self.rule_streams = [[stream(problem.seed, trial, "rule") for _ in problem.rules] for trial in trials]
        self.draws = np.empty(
            (len(trials), self.input_rows + 2 * M * len(problem.rules), self.block + PADDING)
        )
        self.factors = np.ones(self.block)

        self.kinds = np.array([_kind(rule, problem) for rule in problem.rules])[self.rule_of_run]
        self.packs = packs = learning.Packs(self.kinds, self.pack_size)
        self.v, self.constants = packs.zeros(M), packs.zeros(2)
        self.root, self.P, self.products = packs.zeros(M, M), packs.zeros(M, M), packs.zeros(2, M, M)
        self.v[packs.at] = problem.student_v
        self._set_rules()
        self.learners = {
            pack: self._learner(pack)
            for pack, members in enumerate(packs.members)
            if self.kinds[members[0]] != UPDATE_FUNCTION
        }

    def _set_rules(self) -> None:
        """Each run's constants, the root of its noise's covariance and its preconditioner."""
        problem, M, at = self.problem, self.problem.M, self.packs.at
        least = np.where(self.kinds == learning.FIELD, _LEAST_FIELD_SIGMA, 0)
        self.sigmas, halves = np.maximum(problem.sigma2**0.5, least), np.full(len(self.rates), 0.5)
        roots, self.shapers = np.tile(np.eye(M), (len(self.rates), 1, 1)), []
        self.shaped = np.zeros(len(self.rates), bool)
        for index, rule in enumerate(problem.rules):
            runs = np.flatnonzero(self.rule_of_run == index)
            if isinstance(rule, Rule) and len(runs):
                halves[runs], self.shaped[runs] = 0 if rule.two_sided else 0.5, rule.covariance is not None
                if isinstance(rule.covariance, Preconditioner):
                    self.shapers.append((runs, Adaptation(rule.covariance, len(runs), M)))
                elif rule.covariance is not None:
                    roots[runs] = square_root(rule.covariance)
        self.constants[at], self.root[at] = np.c_[self.rates / problem.N, halves * self.sigmas], roots
        self.adaptations, self.multiplier = [shaper for _, shaper in self.shapers], None
        if isinstance(problem.preconditioner, Preconditioner):
            self.multiplier = Adaptation(problem.preconditioner, len(self.rates), M)
            self.adaptations.append(self.multiplier)
        elif problem.preconditioner is not None:
            self.P[at] = problem.preconditioner

    def _learner(self, pack: int) -> tuple[Any, ...]:
        """The arguments that ``learning.learn`` needs for a pack."""
        problem, machine, runs = self.problem, self.problem.machine, self.packs.members[pack]
        y, c, *scratch = (self.packs.zeros(problem.M) for _ in range(5))
        arrays = self.packs.of(pack, y, c, self.v, self.constants, self.root, self.P, self.products, *scratch)
        rows = self.input_rows + 2 * problem.M * self.rule_of_run
        offsets = self.trial_of_run * self.draws[0].size + rows * self.draws.shape[2]
        exact = [adaptation.preconditioner.exact for adaptation in self.adaptations]
        options = learning.Options(
            activation=learning.ACTIVATIONS[machine.activation],
            kind=int(self.kinds[runs[0]]),
            shaped=bool(self.shaped[runs].any()),
            multiplied=problem.preconditioner is not None,
            own_products=False in exact,
            exact_products=True in exact,
            v_rate=machine.v_rate,
            sigma=float(self.sigmas[runs[0]]),
            kept=1 - machine.decay / problem.N,
        )
        return arrays, self.packs.offsets(pack, offsets), options, self.draws, self.factors

    @abstractmethod
    def draw_inputs(self, trial: int, steps: int) -> None:
        """Fill the input rows of a trial's draws, the last with the clean target."""

    @abstractmethod
    def advance(self, first: int, last: int) -> None:
        """Take steps ``first`` to ``last - 1`` of the block."""

    @abstractmethod
    def grams(self) -> np.ndarray:
        """Each run's [[T, R], [Rᵀ, Q]]."""

    def draw(self, start: int, steps: int) -> None:
        """Draw the block of random numbers that begins at step ``start``."""
        problem, M, self.block_start = self.problem, self.problem.M, start
        if problem.schedule:
            self.factors[:steps] = problem.rate_factors(np.arange(start, start + steps) / problem.N)
        for trial, draws in enumerate(self.draws[:, :, :steps]):
            self.draw_inputs(trial, steps)
            if variance := problem.machine.target_sigma2:
                noise = DISTRIBUTIONS["gaussian"].draw(self.target_streams[trial], (1, steps))
                draws[self.input_rows - 1] += variance**0.5 * noise[0]
            for index, (rule, rng) in enumerate(zip(problem.rules, self.rule_streams[trial], strict=True)):
                rows = draws[self.input_rows + 2 * M * index :]
                if isinstance(rule, Rule) and rule.site:
                    count = M + bool(problem.machine.v_rate)
                    rows[:count] = DISTRIBUTIONS[rule.noise].draw(rng, (count, steps))
                elif isinstance(rule, Rule):
                    a, b = (part.T for part in rule.draw(rng, steps, M, problem.sigma2))
                    rows[: len(a)], rows[len(a) : 2 * len(a)] = a, b

    def _adapt(self) -> None:
        at = self.packs.at
        products, self.products[:] = self.products[at], 0
        if self.multiplier:
            self.P[at] = self.multiplier.multiplier(products[:, int(self.multiplier.preconditioner.exact)])
        for runs, shaper in self.shapers:
            root = shaper.noise_root(products[runs, int(shaper.preconditioner.exact)])
            self.root[self.packs.place(runs)] = root

    def run(self, records: list[int], grams: np.ndarray, v: np.ndarray, tick: Tick) -> None:
        """Go to each recording step in turn, pausing to draw a block or to renew the matrices."""
        N = self.problem.N
        # Short enough that Ctrl-C is heard, however many rates share a block.
        stretch = max(1, self.patience // len(grams))
        step = block_end = 0
        for index, record in enumerate(records):
            while step < record:
                if step == block_end:
                    # Blocks double, so that a short run draws little that it will not use.
                    block_end = step + min(max(step, _FIRST_BLOCK), self.block)
                    self.draw(step, block_end - step)
                stop = min(record, block_end, step + stretch)
                if self.adaptations:
                    if step % N == 0:
                        self._adapt()
                    stop = min(stop, step - step % N + N)
                self.advance(step - self.block_start, stop - self.block_start)
                tick((stop - step) * len(grams))
                step = stop
            grams[:, index], v[:, index] = self.grams(), self.v[self.packs.at]
