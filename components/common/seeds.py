"""Derives seeds from names, so that no random draw depends on the order of the others."""

import hashlib


def derive_seed(*parts: object) -> int:
    """Hashes `parts` into a 64-bit seed that is the same in every process."""
    name = "\x1f".join(map(str, parts)).encode()
    return int.from_bytes(hashlib.blake2b(name, digest_size=8).digest(), "big")


# Every policy is evaluated with the same random draws, which sharpens paired comparisons.
EVALUATION_SEED = derive_seed("evaluation")
