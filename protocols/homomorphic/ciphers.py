"""Two additive ciphers: Okamoto-Uchiyama (1998) and Paillier (1999), with short exponents for encryption.

Both encrypt m as g^m·h^r mod N, where h is an n-th power. The product of ciphertexts encrypts the sum.

    scheme     n      N     g          plaintexts modulo
    ou         p²q    n     a square   p
    paillier   pq     n²    1 + n      n

For each prime s of the plaintext modulus, c^(s-1) = 1 + s·m·k (mod s²), with a k that depends on g alone.
Ciphertexts are arrays of residues (protocols.homomorphic.residues). A plaintext is a list of signed digits, which
add up separately as long as each sum stays within its width.
"""

import math
import secrets
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import gmpy2
import numpy as np

from mpc.errors import InputError
from protocols.homomorphic.residues import SQUARE, Modulus, choose_window, power_table, random_powers

SCHEMES = ("ou", "paillier")
EXPONENT_BITS = {2048: 224, 3072: 256}  # of r, by key size: twice the security level

_SPARE_BITS = 64  # a plaintext that overflowed passes the range check with probability below 2^-64
_STATISTICAL_BITS = 128  # an exponent this much longer than n is uniform modulo the order of h
_REFRESH_WINDOW = 8
_MESSAGE_BITS = 126  # of a plaintext to encrypt: two digits


class OutOfRange(ArithmeticError):
    """A plaintext is past its bound. It would give away an Okamoto-Uchiyama key, so it is never shown."""


def check_key(scheme: str, bits: int) -> None:
    if scheme not in SCHEMES:
        raise InputError(f"scheme must be 'ou' or 'paillier', not {scheme!r}")
    if bits not in EXPONENT_BITS:
        raise InputError(f"a key must have 2048 or 3072 bits, not {bits!r}")


class PublicKey:
    """What it takes to add ciphertexts and return them. Only the key's owner encrypts, so g is not here."""

    def __init__(self, scheme: str, n: int, h: int) -> None:
        self.bits = n.bit_length()
        check_key(scheme, self.bits)
        self.n, self.h = n, h
        self.modulus = Modulus(n if scheme == "ou" else n * n)
        self.capacity = (self.bits // 3 if scheme == "ou" else self.bits) - _SPARE_BITS  # bits of a plaintext
        self._noise: np.ndarray | None = None

    def pack(self, ciphertexts: np.ndarray, width: int) -> np.ndarray:
        """From (count, slots, limbs), encryptions of Σ m[slot]·2^(slot·width), by Horner's rule."""
        count, slots, limbs = ciphertexts.shape
        if slots * width > self.capacity:
            raise OutOfRange("too many values for one plaintext")
        steps = np.full((count, (slots - 1) * (width + 1) + 1), SQUARE)
        steps[:, :: width + 1] = np.arange(count * slots).reshape(count, slots)[:, ::-1]
        return self.modulus.chains(ciphertexts.reshape(-1, limbs), steps)

    def rerandomise(self, ciphertexts: np.ndarray) -> np.ndarray:
        """Multiply each by h^r for a full-length r, which hides what it was made from, even from the key."""
        bits = self.bits + _STATISTICAL_BITS
        if self._noise is None:
            self._noise = power_table(self.modulus, self.h, bits, _REFRESH_WINDOW)
        noise = self.modulus.chains(self._noise, random_powers(len(ciphertexts), bits, _REFRESH_WINDOW))
        return self.modulus.multiply(ciphertexts, noise)


class PrivateKey:
    """A fresh key. Each process that encrypts with it builds tables, sized for about `uses` encryptions."""

    def __init__(self, scheme: str, bits: int, uses: int) -> None:
        check_key(scheme, bits)
        if scheme == "ou":
            p, q = _prime(-(-bits // 3)), _prime(bits - 2 * -(-bits // 3))
            n, factors, self.primes = p * p * q, [p * p, q], [p]
            g = root = secrets.randbelow(n) ** 2 % n
        else:
            p, q = _prime(bits // 2), _prime(bits // 2)
            n, factors, self.primes = p * q, [p * p, q * q], [p, q]
            g, root = 1 + n, secrets.randbelow(n) ** 2 % n
        self.public = PublicKey(scheme, n, int(gmpy2.powmod(root, n, math.prod(factors))))
        self._g = g
        self._exponent_bits = EXPONENT_BITS[bits]
        self._window = choose_window(self._exponent_bits, uses)
        self._g_window = min(self._window, 12)  # few of g's windows are in use, so wide ones do not pay
        # Products cost the square of the length, so work modulo each factor of N and join the results.
        self._factors = [Modulus(factor) for factor in factors]
        whole = self.public.modulus
        self._joins = [
            _unit(f.value, whole.value) * whole.radix * gmpy2.invert(f.radix, f.value) for f in self._factors
        ]
        self._plain_modulus = math.prod(self.primes)
        self._scales = [
            _unit(s, self._plain_modulus) * gmpy2.invert(gmpy2.powmod(g, s - 1, s * s) // s, s)
            for s in self.primes
        ]

    @cached_property
    def _tables(self) -> list[np.ndarray]:
        powers = (self.public.h, self._exponent_bits, self._window), (self._g, _MESSAGE_BITS, self._g_window)
        return [np.concatenate([power_table(f, *power) for power in powers]) for f in self._factors]

    def encrypt(self, digits: np.ndarray, widths: Sequence[int]) -> np.ndarray:
        """Encrypt each column of int64 `digits`, lowest digit first, with |digits[i]| < 2^(widths[i] - 1)."""
        _check_widths(widths, _MESSAGE_BITS)
        noise = random_powers(digits.shape[1], self._exponent_bits, self._window)
        steps, first_row, window = [noise], noise.shape[1] << self._window, self._g_window
        # g^m = g^least · g^(m - least), and the digits of m - least are unsigned, and no longer than need be.
        least = 0
        for digit, shift, width in zip(digits, accumulate(widths, initial=0), widths, strict=False):
            low, high = int(digit.min()), int(digit.max())
            if max(-low, high) >> (width - 1):
                raise OutOfRange("a value to encrypt is past its bound")
            least += low << shift
            for place in range(shift - shift % window, shift + (high - low).bit_length(), window):
                piece = (digit - low) >> max(place - shift, 0) << max(shift - place, 0)
                steps.append(first_row + (place // window << window) + piece % (1 << window))
        chains, whole, parts = np.column_stack(steps), self.public.modulus, []
        for factor, table, join in zip(self._factors, self._tables, self._joins, strict=True):
            part = np.pad(factor.chains(table, chains), [(0, 0), (0, whole.limbs - factor.limbs)])
            scale = whole.from_integers([join * gmpy2.powmod(self._g, least, factor.value)])
            parts.append(whole.multiply(part, scale))
        return whole.add(*parts)

    def decrypt(self, ciphertexts: np.ndarray, widths: Sequence[int]) -> np.ndarray:
        """The signed digits of each plaintext, as int64 (len(widths), count)."""
        _check_widths(widths, self.public.capacity)
        values = self.public.modulus.to_integers(ciphertexts)
        shifts = list(accumulate(widths, initial=0))
        places = list(zip(shifts, widths, strict=False))
        plaintexts = [sum(1 << (shift + width - 1) for shift, width in places)] * len(values)  # digits ≥ 0
        for s, square, scale in zip(self.primes, self._factors, self._scales, strict=False):
            powers = square.to_integers(square.power(square.from_integers(values), s - 1))
            plaintexts = [m + power // s * scale for m, power in zip(plaintexts, powers, strict=True)]
        plaintexts = [int(m % self._plain_modulus) for m in plaintexts]
        if any(m >> shifts[-1] for m in plaintexts):
            raise OutOfRange("a decrypted value is past its bound")
        digits = [
            [((m >> shift) & ((1 << width) - 1)) - (1 << (width - 1)) for m in plaintexts]
            for shift, width in places
        ]
        return np.array(digits, np.int64)


def _check_widths(widths: Sequence[int], capacity: int) -> None:
    if sum(widths) > capacity or max(widths) > 63:
        raise OutOfRange("the digits do not fit a plaintext")


def _prime(bits: int) -> int:
    """A random prime with its top three bits set, so that a product of three has full length."""
    while True:
        candidate = secrets.randbits(bits) | 7 << (bits - 3) | 1
        if gmpy2.is_prime(candidate, 40):
            return candidate


def _unit(factor: int, product: int) -> int:
    """The number that is 1 modulo `factor` and 0 modulo the rest of `product`."""
    rest = product // factor
    return rest * gmpy2.invert(rest, factor)
