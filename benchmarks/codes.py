"""Codes on one core, beside plain NumPy and the ``ldpc`` package's C++."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from benchmarks.measure import Row, against, cores
from gradbook import ldpc

Decoder = Callable[[np.ndarray, float], np.ndarray]


def regular_code(n: int) -> ldpc.Code:
    """Gallager's construction: every bit in three checks, and six bits in every check."""
    rng = np.random.default_rng(0)
    bits = np.concatenate([rng.permutation(n) for _ in range(3)])
    return ldpc.Code(sparse.csr_array((np.ones(3 * n), (np.arange(3 * n) // 6, bits))))


def plain_decoder(code: ldpc.Code) -> Decoder:
    H = code.parity_checks
    return lambda X, sigma2: np.array([ldpc.reference.belief_propagation(H, x, sigma2) for x in X])


def peer_decoder(code: ldpc.Code) -> Decoder:
    """The same sum-product rounds. It takes one word at a time, as hard decisions and their reliabilities."""
    from ldpc import BpDecoder

    options = {"max_iter": 20, "bp_method": "product_sum", "input_vector_type": "received_vector"}
    decoder = BpDecoder(sparse.csr_matrix(code.parity_checks, dtype=np.uint8), error_rate=0.1, **options)

    def decode(X: np.ndarray, sigma2: float) -> np.ndarray:
        decided = (X > 0).astype(np.uint8)
        for word, doubts in zip(decided, expit(-2 * np.abs(X) / sigma2).tolist(), strict=True):
            decoder.update_channel_probs(doubts)
            word[:] = decoder.decode(word)
        return decided

    return decode


def row(code: ldpc.Code, words: int, ebn0_db: float, baseline: str, decoder: Decoder) -> Row:
    given = code.examples(words, ebn0_db)[0], code.noise_variance(ebn0_db)
    ours, theirs = partial(code.belief_propagation, *given), partial(decoder, *given)
    assert np.mean((ours() > 0.5) != (theirs() > 0.5)) < 1e-3
    name = f"belief propagation, {code.n:,} bits, {ebn0_db:g} dB"
    return against(name, ours, baseline, theirs).each("word", words)


def _map_row(code: ldpc.Code, words: int) -> Row:
    X, sigma2, bits = code.examples(words)[0], code.noise_variance(3.0), code.codewords.astype(float)
    ours = partial(code.map_posteriors, X, sigma2)

    def plain() -> np.ndarray:
        return softmax(X @ bits.T * (2 / sigma2), axis=1) @ bits

    np.testing.assert_allclose(ours(), plain(), atol=1e-9)
    return against(f"MAP, {code.k} message bits in {code.n}", ours, "NumPy", plain).each("word", words)


def _alist_row(code: ldpc.Code) -> Row:
    """The baseline reads the columns' lists alone, and checks nothing."""
    H = sparse.csr_array(code.parity_checks)
    columns, rows = (part.tolil().rows for part in (H.T, H))
    weights = [[len(ones) for ones in part] for part in (columns, rows)]
    lines = [H.shape[::-1], map(max, weights), *weights, *(np.add(ones, 1) for ones in [*columns, *rows])]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "code.alist")
        path.write_text("\n".join(" ".join(map(str, line)) for line in lines))

        def plain() -> ldpc.Code:
            ones = np.loadtxt(path, int, skiprows=4, max_rows=code.n) - 1
            return ldpc.Code(
                sparse.coo_array((np.ones(ones.size), (ones.ravel(), np.arange(ones.size) // 3)))
            )

        ours = partial(ldpc.Code.from_alist, path)
        assert ours() == plain()
        return against(f"from_alist, {code.n:,} bits", ours, "np.loadtxt", plain)


def _encoder_row(code: ldpc.Code) -> Row:
    from ldpc.mod2 import nullspace

    H = sparse.csr_matrix(code.parity_checks, dtype=np.uint8)
    assert nullspace(H).shape[0] == code.k
    name, baseline = f"find the encoder, {code.n:,} bits", "ldpc.mod2.nullspace"
    return against(name, lambda: ldpc.Code(H).message_bits, baseline, partial(nullspace, H), repeats=1)


def rows(peers: bool) -> Iterator[Row]:
    with cores(1):
        yield row(ldpc.MOON, 1000, 3.0, "ldpc.reference", plain_decoder(ldpc.MOON))
        yield _map_row(ldpc.MOON, 20_000)
        yield from (_map_row(regular_code(n), words) for n, words in [(18, 2000), (30, 128)])
        yield from (_alist_row(regular_code(n)) for n in (96, 8004))
        if peers:
            yield from (_encoder_row(regular_code(n)) for n in (96, 4002))
            for code, words, ebn0_db in [
                (ldpc.MOON, 20_000, 3.0),
                (regular_code(1008), 200, 2.0),
                (regular_code(8004), 24, 2.0),
            ]:
                yield row(code, words, ebn0_db, "ldpc.BpDecoder", peer_decoder(code))
