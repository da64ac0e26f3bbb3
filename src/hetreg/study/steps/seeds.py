"""Seeds are hashes of names, so no other part of a config can change a result."""

import hashlib
import json

import numpy as np


def derive_seed(seed: int, study: str, scenario: str, replication: int, purpose: str) -> int:
    """Return a 128-bit seed that depends only on the arguments."""
    names = json.dumps([seed, study, scenario, replication, purpose])
    return int.from_bytes(hashlib.sha256(names.encode()).digest()[:16])


def derive_rng(
    seed: int, study: str, scenario: str, replication: int, purpose: str
) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, study, scenario, replication, purpose))
