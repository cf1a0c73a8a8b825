"""A binary linear code with its encoder, channel and decoders, so that they cannot disagree."""

import itertools
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.special import expit

from gradbook._fast.decoding import CERTAIN, propagate
from gradbook.checks import Count, Positive, Real, Seed, checked, finite_array
from gradbook.ldpc.alist import read_alist
from gradbook.parallel import progress

Decibels = Annotated[Real, Field(ge=-30, le=30)]
_LARGEST_ARRAY = 10**8
_LARGEST_CODEBOOK = 2**24


def _frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _row_reduce(H: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Gauss–Jordan modulo 2: the independent rows that remain, and the column of each one's leading 1."""
    rows = np.packbits(H, axis=1)
    pivots: list[int] = []
    for column in range(H.shape[1]):
        ones = np.flatnonzero(rows[:, column // 8] & (128 >> column % 8))
        top = len(pivots)
        if ones.size and ones[-1] >= top:
            rows[ones[:-1]] ^= rows[ones[-1]]
            rows[[top, ones[-1]]] = rows[[ones[-1], top]]
            pivots.append(column)
    return np.unpackbits(rows[: len(pivots)], axis=1, count=H.shape[1]), pivots


class Code:
    """The words c with Hc = 0 modulo 2. ``H`` is dense or SciPy-sparse, and may have redundant rows.

    Belief propagation takes any size. The encoder, and so the rate and the examples, need an ``H`` of at most
    10⁸ entries. Exact MAP needs 2ᵏn ≤ 2²⁴, such as k = 16 message bits in n = 256.

    >>> from gradbook import ldpc
    >>> hamming = ldpc.Code([[1, 0, 0, 1, 1, 0, 1], [0, 1, 0, 1, 0, 1, 1], [0, 0, 1, 0, 1, 1, 1]])
    >>> hamming, hamming.message_bits.tolist()
    (<Code of 7 bits and 3 checks>, [3, 4, 5, 6])
    >>> X, Y = hamming.examples(2000, ebn0_db=3.0)
    >>> P = hamming.map_posteriors(X, hamming.noise_variance(3.0))
    >>> ldpc.bit_error_rate(P[:, hamming.message_bits] > 0.5, Y) < 0.02
    True
    """

    def __init__(self, H: Any) -> None:
        self._H = sparse.csr_array(H if sparse.issparse(H) else finite_array("H", H, 2), copy=True)
        self._H.sum_duplicates()
        self._H.eliminate_zeros()
        if self._H.ndim != 2 or 0 in self._H.shape or (self._H.data != 1).any():
            raise ValueError("H: should be a matrix of 0s and 1s, with a row for each check")
        if self._H.shape[0] >= self.n and self.k == 0:
            raise ValueError(f"H: leaves none of its {self.n} columns for a message. Is it transposed?")

    @classmethod
    def from_alist(cls, path: str | Path) -> Self:
        """The code in a file of MacKay's alist format, zero-padded or not. Its first number is the length."""
        return cls(read_alist(Path(path)))

    def __repr__(self) -> str:
        return f"<Code of {self.n} bits and {self._H.shape[0]} checks>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Without what has been worked out since, so that equal codes have equal pickles and cache keys.
        return _restore, self._key()

    def _key(self) -> tuple[int, bytes, bytes]:
        return self.n, self._H.indptr.astype("<i8").tobytes(), self._H.indices.astype("<i8").tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Code) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    @property
    def n(self) -> int:
        """The number of bits in a word."""
        return self._H.shape[1]

    @property
    def k(self) -> int:
        """The number of message bits: n less the rank of H."""
        return len(self.message_bits)

    @property
    def rate(self) -> float:
        """k / n."""
        return self.k / self.n

    @property
    def parity_checks(self) -> np.ndarray:
        """H, as a dense array."""
        return _frozen(self._dense().astype(int))

    def _dense(self) -> np.ndarray:
        if self._H.shape[0] * self.n > _LARGEST_ARRAY:
            raise ValueError(f"H: only the decoders take more than 10⁸ entries, got shape {self._H.shape}")
        return self._H.astype(np.uint8).toarray()

    @cached_property
    def _systematic(self) -> tuple[np.ndarray, list[int], np.ndarray]:
        """The message's columns, the others, and the matrix that gives the others from the message."""
        reduced, pivots = _row_reduce(self._dense())
        free = np.setdiff1d(np.arange(self.n), pivots)
        return _frozen(free), pivots, reduced[:, free].T.astype(np.float32)

    @property
    def message_bits(self) -> np.ndarray:
        """The k columns that carry the message as it is: the last ones that the checks leave free."""
        return self._systematic[0]

    def encode(self, messages: Any) -> np.ndarray:
        """The codeword, as 0s and 1s, of each row of k message bits."""
        messages = finite_array("messages", messages, 2)
        if messages.shape[1] != self.k or not np.isin(messages, (0, 1)).all():
            raise ValueError(f"messages: should be 0s and 1s in {self.k} columns, got shape {messages.shape}")
        free, pivots, parities = self._systematic
        words = np.empty((len(messages), self.n), int)
        words[:, free], words[:, pivots] = messages, (messages.astype(np.float32) @ parities).astype(int) % 2
        return words

    @property
    def has_map(self) -> bool:
        """Whether the code is small enough for ``codewords`` and ``map_posteriors``."""
        fewest_message_bits = self.n - self._H.shape[0]  # spares a long code its row reduction
        return fewest_message_bits < 24 and 2**self.k * self.n <= _LARGEST_CODEBOOK

    @cached_property
    def codewords(self) -> np.ndarray:
        """All 2ᵏ codewords, in dictionary order."""
        if not self.has_map:
            raise ValueError(
                f"{self} has too many codewords to list, as exact MAP must: k message bits in n need "
                "2ᵏn ≤ 2²⁴. Use belief_propagation"
            )
        words = self.encode(list(itertools.product((0, 1), repeat=self.k)))
        return _frozen(words[np.lexsort(words.T[::-1])])

    @checked
    def noise_variance(self, ebn0_db: Decibels) -> float:
        """σ² = 1 / (2 R Eb/N0) for signals of unit amplitude and the code's rate R.

        >>> from gradbook import ldpc
        >>> ldpc.noise_variance(10.0)
        0.1
        """
        return 10 ** (-ebn0_db / 10) / (2 * self.rate)

    @checked
    def examples(
        self, count: Count, ebn0_db: Decibels = 3.0, seed: Seed = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Random codewords as received, and their messages as ±1. A larger count extends a smaller one.

        >>> from gradbook import ldpc
        >>> X, Y = ldpc.examples(2000, ebn0_db=3.0, seed=0)
        >>> X.shape, Y.shape
        ((2000, 10), (2000, 5))
        """
        if count * self.n > _LARGEST_ARRAY:
            raise ValueError(f"count: should be at most {_LARGEST_ARRAY // self.n} (10⁸ bits), got {count}")
        words, noise = np.random.default_rng(seed).spawn(2)
        if self.has_map:
            sent = 2.0 * self.codewords.take(words.integers(2**self.k, size=count), axis=0) - 1
        else:
            sent = 2.0 * self.encode(words.integers(2, size=(count, self.k))) - 1
        received = noise.normal(0, np.sqrt(self.noise_variance(ebn0_db)), sent.shape)
        received += sent
        return received, sent.take(self.message_bits, axis=1)

    def _received(self, X: Any) -> np.ndarray:
        X = finite_array("X", X, 2)
        if X.shape[1] != self.n or max(X.max(), -X.min()) > 1e100:
            raise ValueError(
                f"X: should have {self.n} columns and no value beyond ±1e100, got shape {X.shape}"
            )
        return X

    def _decode(self, X: Any, sigma2: float, decoder: Any, block: int, label: str) -> np.ndarray:
        """``decoder`` on the channel's log P(0)/P(1), ``block`` words at a time."""
        X = self._received(X)
        P = np.empty(X.shape)
        with progress(len(X), label) as tick:
            for start in range(0, len(X), block):
                # At any smaller variance the decisions are the same, and sums of log odds could overflow.
                log_odds = np.multiply(X[start : start + block], -2 / max(sigma2, 1e110 / CERTAIN), order="C")
                P[start : start + block] = decoder(log_odds)
                tick(len(log_odds))
        return P

    def hard_decision(self, X: Any) -> np.ndarray:
        """Each bit by its own sign, ignoring the code.

        >>> from gradbook import ldpc
        >>> ldpc.hard_decision([[-0.6, 0.1] * 5])
        array([[0., 1., 0., 1., 0., 1., 0., 1., 0., 1.]])
        """
        return (self._received(X) > 0).astype(float)

    @checked
    def map_posteriors(self, X: Any, sigma2: Positive) -> np.ndarray:
        """Each bit's exact P(bit = 1), by summing over the codewords. No decoder errs on fewer bits."""
        words = self.codewords.astype(float)

        def posteriors(log_odds: np.ndarray) -> np.ndarray:
            # NumPy is quick only along the axis that lies together in memory, so that should be the longer.
            surprise = words @ log_odds.T if len(words) < len(log_odds) else (log_odds @ words.T).T
            np.subtract(surprise.min(axis=0), surprise, out=surprise)  # relative to the best: none overflows
            likelihood = np.exp(surprise, out=surprise)
            return np.minimum(words.T @ likelihood / likelihood.sum(axis=0), 1).T

        return self._decode(X, sigma2, posteriors, max(32, 2**15 // len(words)), "MAP")

    @checked
    def belief_propagation(
        self, X: Any, sigma2: Positive, iterations: Annotated[Count, Field(le=1000)] = 20
    ) -> np.ndarray:
        """The sum-product decoder's P(bit = 1), once it satisfies every check or after ``iterations`` rounds.

        A round takes time in proportion to the number of 1s in H. A received 0 is an erasure.
        """
        starts, bits = self._H.indptr.astype(np.int64), self._H.indices.astype(np.int64)

        def beliefs(log_odds: np.ndarray) -> np.ndarray:
            propagate(starts, bits, log_odds, iterations)
            return expit(-log_odds)

        return self._decode(X, sigma2, beliefs, max(64, 2**17 // self.n), "belief propagation")


def _restore(n: int, starts: bytes, bits: bytes) -> Code:
    indptr, indices = np.frombuffer(starts, "<i8"), np.frombuffer(bits, "<i8")
    return Code(sparse.csr_array((np.ones(len(indices)), indices, indptr), shape=(len(indptr) - 1, n)))
