"""A digest of a fit's rows, which recognises them later and holds none of them.

Each row's scores are hashed, and the digest keeps short fingerprints of the lowest hashes: a
random sample of the rows that any other set of rows draws in the same way. Rows that are not
unique in the fit, as votes often are not, would also match fresh rows, and so are left out.
"""

import base64
import binascii
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, row_blocks
from stackweights.core.fields import Fields

Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]

_SAMPLE = 256
_MOST_MODELS = 16
# Scores keep 16 significant bits, so that most rows survive float32 or six decimals in a file.
_DROPPED_BITS = 37
_FALSE_ALARMS = 1e-4
_FINGERPRINT = np.dtype("<u4")


@dataclass(frozen=True, eq=False)
class RowDigest:
    fingerprints: NDArray[np.uint32]
    # How likely a fresh row is to match one of the fingerprints.
    chance: float
    # Of all rows in any order, which recognises the same set even if no row of it is unique.
    checksum: int

    @classmethod
    def of(cls, scores: Floats, present: Mask | None, used: Mask) -> Self:
        """From [n, M, K] scores, [n, M] marks of those that exist, and [M] of the models in use."""
        hashes = _hash_rows(scores, present, used)
        distinct, counts = np.unique(hashes, return_counts=True)
        once, twice = distinct[counts == 1], int(np.count_nonzero(counts == 2))
        sample = once[:_SAMPLE]
        # Good and Turing: a fresh row equals one that was seen once with probability 2 N₂ / n.
        repeats = 2 * (twice + 2 * twice**0.5 + 0.5) / len(hashes)
        chance = min(1.0, repeats * len(sample) / max(1, len(once)) + len(sample) / 2**32)
        return cls(sample.astype(_FINGERPRINT), chance, _checksum(hashes))

    def share_seen(self, scores: Floats, present: Mask | None, used: Mask) -> float:
        """About what share of the fit's rows are among these; 0 if chance explains the matches."""
        from scipy.special import pdtrc

        hashes = _hash_rows(scores, present, used)
        if _checksum(hashes) == self.checksum:
            return 1.0
        found = int(np.isin(self.fingerprints, hashes.astype(_FINGERPRINT)).sum())
        if not found or pdtrc(found - 1, self.chance * len(hashes)) > _FALSE_ALARMS:
            return 0.0
        return found / len(self.fingerprints)

    def to_dict(self) -> dict[str, str | float]:
        text = base64.b64encode(self.fingerprints.tobytes()).decode()
        return {"fingerprints": text, "chance": self.chance, "checksum": f"{self.checksum:x}"}

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        fields.require("chance", "checksum")
        try:
            packed = base64.b64decode(str(fields.values.get("fingerprints", "")), validate=True)
            fingerprints = np.frombuffer(packed, _FINGERPRINT)
        except (binascii.Error, ValueError):
            fields.refuse("fingerprints", "It is damaged: restore it, or remove the digest.")
        try:
            checksum = int(fields.text("checksum", ""), 16)
        except ValueError:
            fields.refuse("checksum", "It is damaged: restore it, or remove the digest.")
        return cls(fingerprints, fields.number("chance", 0.0, minimum=0, maximum=1), checksum)


def _hash_rows(scores: Floats, present: Mask | None, used: Mask) -> Hashes:
    """[n] hashes. Only models in use count, since the others need not be sent again."""
    hashes = np.zeros(len(scores), dtype=np.uint64)
    directions = np.sqrt(np.arange(2, scores.shape[2] + 2))
    for rows in row_blocks(scores):
        own = hashes[rows]
        for model in np.flatnonzero(used)[:_MOST_MODELS]:
            values = np.einsum("nk,k->n", scores[rows, model], directions) + 0.0
            if present is not None:
                values[~present[rows, model]] = 0.0
            own ^= (values.view(np.uint64) + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
            _scramble(own)
    return hashes


def _scramble(hashes: Hashes) -> None:
    """One step of SplitMix64, in place."""
    hashes += 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes ^= hashes >> shift
        hashes *= factor
    hashes ^= hashes >> 31


def _checksum(hashes: Hashes) -> int:
    return int(hashes.sum(dtype=np.uint64))
