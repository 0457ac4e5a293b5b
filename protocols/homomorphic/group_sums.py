"""Sums of one party's values over groups that another party keeps to itself, for that party. No dealer.

    holder → owner   a fresh key, and encryptions of 1 and of each pair of values
    owner → holder   each group's sum plus a random mask, re-randomised
    holder → owner   those, decrypted

The values are pairs of integers that are not negative, and each of the two sums to less than 2^62 over all
pairs. The numbers of pairs and of groups are public. Opens each group's two sums to the owner. The holder sees
them under masks, within a statistical distance of 2^-74 each. Three rounds; costs a ciphertext for each pair,
and a ciphertext and a decryption for each group.
"""

import secrets

import gmpy2
import numpy as np

from mpc.errors import PeerError
from mpc.party import Party
from protocols.homomorphic.ciphers import OutOfRange, PrivateKey
from protocols.homomorphic.encrypted_sums import receive_key, send_key

SUM_BITS = 62

_BLOCK = 4096
_DIGIT = SUM_BITS + 1
_DIGITS = 4  # hold a masked sum
_MASK_BITS = 200


def offer_values(party: Party, owner: str, scheme: str, bits: int, values: np.ndarray, groups: int) -> None:
    """The holder's side, for int64 `values` (2, pairs)."""
    links, key = party.links, PrivateKey(scheme, bits, values.shape[1] + 1)
    modulus = key.public.modulus
    send_key(party, owner, key.public)
    blocks = [values[:, first : first + _BLOCK] for first in range(0, values.shape[1], _BLOCK)]
    for block in np.array([[1], [0]]), *blocks:
        links.send(owner, modulus.to_bytes(key.encrypt(block, [_DIGIT] * 2)))
        links.flush()
    masked = modulus.from_bytes(links.receive(owner, groups * modulus.size))
    try:
        links.send(owner, key.decrypt(masked, [_DIGIT] * _DIGITS))
    except OutOfRange:
        raise PeerError(owner, "sent sums that are past their bound") from None
    links.flush()


def sum_groups(party: Party, holder: str, scheme: str, bits: int, members: np.ndarray, groups: int) -> np.ndarray:
    """The owner's side, where pair i is in group members[i]. Returns int64 (2, groups)."""
    links, key = party.links, receive_key(party, holder, scheme, bits)
    modulus = key.modulus
    (one,) = modulus.to_integers(modulus.from_bytes(links.receive(holder, modulus.size)))
    masks = [secrets.randbits(_MASK_BITS) for _ in range(groups)]
    sums = modulus.from_integers(gmpy2.powmod(one, mask, modulus.value) for mask in masks)
    for first in range(0, len(members), _BLOCK):
        block = members[first : first + _BLOCK]
        ciphertexts = modulus.from_bytes(links.receive(holder, len(block) * modulus.size))
        met, added = modulus.products(ciphertexts, np.arange(len(block)), block)
        sums[met] = modulus.multiply(sums[met], added)
    links.send(holder, modulus.to_bytes(key.rerandomise(sums)))
    digits = links.receive(holder, 8 * _DIGITS * groups).view(np.int64).reshape(_DIGITS, groups).astype(object)
    plain = sum(digit << place * _DIGIT for place, digit in enumerate(digits)) - np.array(masks, object)
    pairs = np.stack([plain % (1 << _DIGIT), plain >> _DIGIT])
    if (pairs >> SUM_BITS).any():
        raise PeerError(holder, "sent sums that are past their bound")
    return pairs.astype(np.int64)
