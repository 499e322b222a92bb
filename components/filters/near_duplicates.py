"""Near duplicates, by MinHash over runs of three words."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rensa import RMinHash

SLOTS = 64

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"  # Each character counts as a word.
_MIX = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], dtype=np.uint64)
_CAUGHT = 0.9  # The least chance that a pair right at the threshold is ever compared.
_AT_ONCE = 100_000

Signatures = NDArray[np.uint32]


def words(text: pl.Expr) -> pl.Expr:
    """A hash of each word of a text."""
    spaced = text.str.to_lowercase().str.replace_all(_UNSPACED, " $0 ")
    for space in "\n\t\r":
        spaced = spaced.str.replace_all(space, " ", literal=True)
    # Even an empty text has one word.
    return (spaced + " \0").str.split(" ").list.eval(pl.element().hash())


def signatures(hashed: pl.Series) -> Signatures:
    """A row for each list of `words`. Two agree in about the share of runs that the texts share."""
    flat = hashed.explode().to_numpy()
    ends = hashed.list.len().to_numpy().cumsum(dtype=np.int64)
    blank = flat == pl.Series([""]).hash()[0]
    ends -= np.searchsorted(np.flatnonzero(blank), ends)
    flat, starts = flat[~blank], np.concatenate([[0], ends[:-1]])
    runs = flat.copy()
    for back, mix in enumerate(_MIX, start=1):
        earlier = np.roll(flat, back) * mix
        for at in range(back):  # A run never reaches into the text before.
            earlier[np.minimum(starts + at, ends - 1)] = 0
        runs += earlier
    offsets = np.append(starts, len(runs)).astype(np.uint64)
    rows = RMinHash.digest_matrix_from_flat_token_hashes(runs, offsets, SLOTS, 0).to_rows()
    return np.array(rows, dtype=np.uint32)


def band_width(threshold: float) -> int:
    """Wide bands put fewer unlike texts in one bucket, but miss more of the like ones."""
    caught = (w for w in (16, 8, 4, 2) if 1 - (1 - threshold**w) ** (SLOTS // w) >= _CAUGHT)
    return next(caught, 1)


def near_duplicates(
    table: Signatures, order: NDArray[np.integer], threshold: float
) -> NDArray[np.bool_]:
    """For each of the rows `order`, best first: whether it is like one that comes before it.

    Texts that agree in a whole band share a bucket, and each is compared with the bucket's first.
    """
    width, places = band_width(threshold), np.arange(len(order))
    duplicate = np.zeros(len(order), dtype=np.bool_)
    for start in range(0, SLOTS, width):
        bucket = np.zeros(len(table), dtype=np.uint64)
        for slot in np.ascontiguousarray(table[:, start : start + width].T):
            bucket = bucket * _MIX[0] + slot
        frame = pl.DataFrame({"bucket": bucket[order], "place": places})
        first = frame.select(pl.col("place").min().over("bucket")).to_series().to_numpy()
        suspects = np.flatnonzero((first != places) & ~duplicate)
        for at in range(0, len(suspects), _AT_ONCE):
            some = suspects[at : at + _AT_ONCE]
            alike = table[order[some]] == table[order[first[some]]]
            duplicate[some] = alike.mean(axis=1) >= threshold
    return duplicate
