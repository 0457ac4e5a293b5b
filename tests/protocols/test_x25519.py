import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from protocols import x25519
from protocols.elligator import hash_to_curve

KEY = bytes(range(100, 132))


@pytest.fixture(autouse=True, params=["libsodium", "intel"])
def _library(request, monkeypatch):
    if request.param == "libsodium":
        monkeypatch.setattr(x25519, "_intel", lambda: None)
    elif x25519._intel() is None:
        pytest.skip("needs the extra ipp, and AVX-512 IFMA")


@pytest.mark.parametrize("count", [0, 1, 8, 21])
def test_it_agrees_with_openssl(count):
    points, key = [hash_to_curve([bytes([k])]) for k in range(count)], X25519PrivateKey.from_private_bytes(KEY)
    expected = b"".join(key.exchange(X25519PublicKey.from_public_bytes(point)) for point in points)
    assert x25519.multiply(KEY, b"".join(points)) == expected


def test_a_point_of_small_order_is_refused():
    with pytest.raises(x25519.SmallOrderError):
        x25519.multiply(KEY, hash_to_curve([b"a", b"b"]) + bytes(32))
