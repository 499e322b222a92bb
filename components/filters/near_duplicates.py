"""Finds near duplicates by MinHash over word trigrams.

The code works on the bytes of many texts at once. A MinHash library needs each word as a Python
object, and creating those takes several times as long as this whole computation.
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
# This suffix gives an empty text a word, separates texts, and lets any word be read as 8 bytes.
_ENDING = " 0" + " " * 8
_MIN_RECALL = 0.9  # A pair exactly at the threshold is compared with at least this probability.
_BATCH_PAIRS = 100_000

Signatures = NDArray[np.uint16]


def signatures(texts: pl.Series) -> Signatures:
    """Returns a signature per text. The share of equal slots estimates Jaccard similarity.

    This is one-permutation hashing: a trigram's hash picks a slot, and each slot keeps its smallest
    hash.
    """
    words, counts = _words(texts)
    firsts, trigrams = counts.cumsum() - counts, words * _MIX[0]
    for back in (1, 2):
        earlier = np.roll(words, back)
        for at in range(back):  # A trigram must not reach into the previous text.
            earlier[firsts + np.minimum(at, counts - 1)] = 0
        trigrams ^= trigrams >> np.uint64(32)
        trigrams += earlier
        trigrams *= _MIX[back]
    places = np.repeat(np.arange(len(texts)) * SLOTS, counts)
    places += (trigrams >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
    table = np.full((len(texts), SLOTS), _EMPTY, dtype=np.uint32)
    np.minimum.at(table.reshape(-1), places, (trigrams >> np.uint64(26)).astype(np.uint32))
    for doubling in range(_SLOT_BITS):  # An empty slot takes the next full one's value.
        if not (empty := table == _EMPTY).any():
            break
        np.copyto(table, np.roll(table, -(2**doubling), axis=1), where=empty)
    return table.astype(np.uint16)  # The low bits are enough to tell two trigrams apart.


def _words(texts: pl.Series) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """Returns a hash of each word's first and last eight bytes, and each text's word count.

    A word is a run of letters and digits. The first byte of a character with three or more bytes
    ends a word, so each Chinese, Japanese or Thai character is one word.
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
    """Picks the widest LSH band that keeps recall. Wider bands give fewer false candidates."""
    widths = (w for w in (16, 8, 4, 2) if 1 - (1 - threshold**w) ** (SLOTS // w) >= _MIN_RECALL)
    return next(widths, 1)


def near_duplicates(
    parts: Sequence[Signatures],
    kinds: NDArray[np.uint64],
    order: NDArray[np.integer],
    threshold: float,
) -> NDArray[np.bool_]:
    """Says for each row in `order` whether it resembles an earlier row in every one of `parts`.

    Rows of the same kind that agree in a whole LSH band share a bucket. Each row is compared with
    the first row of its bucket.
    """
    width, places = max(band_width(threshold), len(parts)), np.arange(len(order))
    powers = _MIX[0] ** np.arange(width // len(parts), dtype=np.uint64)
    duplicate = np.zeros(len(order), dtype=np.bool_)
    for band in range(SLOTS // width):
        bucket = kinds
        for part in parts:  # A band skips slots, since neighbours are equal in a short text.
            bucket = bucket * _MIX[1] + np.einsum(
                "ij,j->i", part[:, band :: SLOTS // len(powers)], powers
            )
        frame = pl.DataFrame({"bucket": bucket[order], "place": places})
        first = frame.select(pl.col("place").min().over("bucket")).to_series().to_numpy()
        candidates = np.flatnonzero((first != places) & ~duplicate)
        for at in range(0, len(candidates), _BATCH_PAIRS):
            some = candidates[at : at + _BATCH_PAIRS]
            rows, earlier = order[some], order[first[some]]
            shares = [(part[rows] == part[earlier]).mean(axis=1) for part in parts]
            duplicate[some] = np.min(shares, axis=0) >= threshold
    return duplicate
