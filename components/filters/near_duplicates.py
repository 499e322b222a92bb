"""Near duplicates, by MinHash over runs of three words.

It works on the bytes of many texts at once. A MinHash library wants each word as a Python object,
and making those takes several times as long as all of this.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

SLOTS = 64

_SLOT_BITS = 6
_MIX = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], dtype=np.uint64)
_LOWER_CASE = np.uint64(0x2020202020202020)
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], dtype=np.uint64)
_EMPTY = np.iinfo(np.uint32).max
# It gives even an empty text a word, keeps texts apart, and lets any word be read as eight bytes.
_ENDING = " 0" + " " * 8
_CAUGHT = 0.9  # The least chance that a pair right at the threshold is ever compared.
_AT_ONCE = 100_000

Signatures = NDArray[np.uint16]


def signatures(texts: pl.Series) -> Signatures:
    """A row for each text. Two agree in about the share of runs that their texts have in common.

    This is one-permutation hashing: a run's hash picks a slot, and each slot keeps its least.
    """
    words, counts = _words(texts)
    firsts, runs = counts.cumsum() - counts, words * _MIX[0]
    for back in (1, 2):
        earlier = np.roll(words, back)
        for at in range(back):  # A run never reaches into the text before.
            earlier[firsts + np.minimum(at, counts - 1)] = 0
        runs ^= runs >> np.uint64(32)
        runs += earlier
        runs *= _MIX[back]
    places = np.repeat(np.arange(len(texts)) * SLOTS, counts)
    places += (runs >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
    table = np.full((len(texts), SLOTS), _EMPTY, dtype=np.uint32)
    np.minimum.at(table.reshape(-1), places, (runs >> np.uint64(26)).astype(np.uint32))
    for doubling in range(_SLOT_BITS):  # An empty slot takes the next full one's value.
        if not (empty := table == _EMPTY).any():
            break
        np.copyto(table, np.roll(table, -(2**doubling), axis=1), where=empty)
    return table.astype(np.uint16)  # The low bits are enough to tell two runs apart.


def _words(texts: pl.Series) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """A number for each word, from its first and last eight bytes, and how many each text has.

    A word is a run of letters and digits. The first byte of a character of three or more ends one,
    so in Chinese, Japanese or Thai each character is a word.
    """
    array = (texts + _ENDING).rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offsets, content = array.buffers()
    ends_of_texts = np.frombuffer(offsets, np.int64, len(texts) + 1)
    data = np.frombuffer(content, np.uint8, ends_of_texts[-1])
    inside = np.zeros(len(data) + 1, dtype=np.bool_)
    inside[1:] = ((data | 32) - ord("a") < 26) | (data - ord("0") < 10) | (data - 0x80 < 0x60)
    edges = np.flatnonzero(inside[1:] != inside[:-1])
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    eights = np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))
    words = (eights[starts] | _LOWER_CASE) & _FIRST_BYTES.take(lengths, mode="clip")
    long = np.flatnonzero(lengths > 8)
    words[long] += (eights[starts[long] + lengths[long] - 8] | _LOWER_CASE) * _MIX[1]
    return words, np.diff(np.searchsorted(starts, ends_of_texts))


def band_width(threshold: float) -> int:
    """Wide bands put fewer unlike texts in one bucket, but miss more of the like ones."""
    caught = (w for w in (16, 8, 4, 2) if 1 - (1 - threshold**w) ** (SLOTS // w) >= _CAUGHT)
    return next(caught, 1)


def near_duplicates(
    parts: Sequence[Signatures],
    kinds: NDArray[np.uint64],
    order: NDArray[np.integer],
    threshold: float,
) -> NDArray[np.bool_]:
    """For each of the rows `order`, best first: whether it is like an earlier one in every part.

    Rows of one kind that agree in a whole band share a bucket, and each is compared with its first.
    """
    width, places = max(band_width(threshold), len(parts)), np.arange(len(order))
    powers = _MIX[0] ** np.arange(width // len(parts), dtype=np.uint64)
    duplicate = np.zeros(len(order), dtype=np.bool_)
    for band in range(SLOTS // width):
        bucket = kinds
        for part in parts:  # Not neighbouring slots, which in a short text hold the same value.
            bucket = bucket * _MIX[1] + np.einsum(
                "ij,j->i", part[:, band :: SLOTS // len(powers)], powers
            )
        frame = pl.DataFrame({"bucket": bucket[order], "place": places})
        first = frame.select(pl.col("place").min().over("bucket")).to_series().to_numpy()
        suspects = np.flatnonzero((first != places) & ~duplicate)
        for at in range(0, len(suspects), _AT_ONCE):
            some = suspects[at : at + _AT_ONCE]
            rows, earlier = order[some], order[first[some]]
            shares = [(part[rows] == part[earlier]).mean(axis=1) for part in parts]
            duplicate[some] = np.min(shares, axis=0) >= threshold
    return duplicate
