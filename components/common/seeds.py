"""Seeds derived from names, so that no draw depends on the order of the others."""

import hashlib


def derive_seed(*parts: object) -> int:
    """A 64-bit seed for the draw that `parts` name, equal in every process."""
    name = "\x1f".join(map(str, parts)).encode()
    return int.from_bytes(hashlib.blake2b(name, digest_size=8).digest(), "big")


# Every policy is evaluated with the same random draws, which sharpens paired comparisons.
EVALUATION_SEED = derive_seed("evaluation")
