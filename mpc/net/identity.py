"""Keys and certificates, and TLS 1.3 contexts that trust nothing but a job's certificates."""

import os
import secrets
import ssl
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import combinations
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import NameOID

from mpc.errors import InputError
from mpc.names import check_name

_FILE_LIMIT = 1 << 16
_SIGNED = b"ssxgb signed statement\0"  # so that no signature serves in TLS or as a certificate's, nor theirs here


def generate(name: str, folder: Path = Path(), days: int = 3650) -> tuple[Path, Path]:
    """Write NAME.key, for its owner alone, and the self-signed NAME.crt. Neither may exist yet."""
    check_name(name)
    key = ec.generate_private_key(ec.SECP256R1())
    secret = key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    key_path, certificate_path = folder / f"{name}.key", folder / f"{name}.crt"
    public = _self_signed(name, key, days).public_bytes(Encoding.PEM)
    _create(key_path, secret, 0o600)
    try:
        _create(certificate_path, public, 0o644)
    except InputError:
        key_path.unlink()
        raise
    return key_path, certificate_path


def _self_signed(name: str, key: ec.EllipticCurvePrivateKey, days: int) -> x509.Certificate:
    # OpenSSL looks up trusted certificates by subject, so no two may share one.
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, name),
            x509.NameAttribute(NameOID.COMMON_NAME, f"ssxgb {secrets.token_hex(8)}"),
        ]
    )
    start = datetime.now(UTC) - timedelta(days=1)  # the peers' clocks may be behind
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + timedelta(days=days + 1))
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )


def _create(path: Path, content: bytes, mode: int) -> None:
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f"{path} already exists: move it away to make a new key") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _read(path: Path) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(_FILE_LIMIT)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def load_certificate(path: Path, current: bool = True) -> x509.Certificate:
    """The PEM certificate at `path`. If `current`, it must be valid today."""
    content = _read(path)
    try:
        certificate = x509.load_pem_x509_certificate(content)
        certificate.public_key()
        start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    except ValueError, UnsupportedAlgorithm, x509.InvalidVersion:
        raise InputError(f"{path} is not a certificate in PEM format") from None
    if current and end < datetime.now(UTC):
        raise InputError(f"{path} expired on {end:%Y-%m-%d}: its owner must make a new one")
    if current and start > datetime.now(UTC):
        raise InputError(f"{path} is not valid before {start:%Y-%m-%d %H:%M} UTC: check this machine's clock")
    return certificate


def load_certificates(paths: Mapping[str, Path], current: bool = True) -> dict[str, x509.Certificate]:
    """Those of a job's processes. With one key, a party could also be the dealer."""
    loaded = {name: load_certificate(path, current) for name, path in paths.items()}
    for a, b in combinations(loaded, 2):
        if loaded[a].public_key() == loaded[b].public_key():
            raise InputError(f"{a} and {b} have certificates for the same key: each needs its own")
    return loaded


def fingerprint(certificate: x509.Certificate) -> str:
    """What two people read to each other to check a certificate, as `openssl x509 -fingerprint -sha256`."""
    return certificate.fingerprint(hashes.SHA256()).hex(":").upper()


class Identity:
    """One process's key, and the certificate of every process in its job, its own included."""

    def __init__(self, me: str, key: Path, certificates: Mapping[str, Path]) -> None:
        loaded = load_certificates(certificates)
        load_key(key, me, certificates[me])
        self._owners = {each.public_bytes(Encoding.DER): name for name, each in loaded.items() if name != me}
        self._own = certificates[me], key
        self.server = self._context(ssl.PROTOCOL_TLS_SERVER)
        self.server.num_tickets = 0  # every connection shows its certificate
        self.client = self._context(ssl.PROTOCOL_TLS_CLIENT)

    def _context(self, protocol: ssl._SSLMethod) -> ssl.SSLContext:
        context = ssl.SSLContext(protocol)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname = False
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a pinned certificate needs no issuer
        try:
            context.load_cert_chain(*self._own)
        except ssl.SSLError as error:
            raise InputError(f"TLS cannot use {self._own[0]} with {self._own[1]}: {error.reason}") from None
        for certificate in self._owners:
            context.load_verify_locations(cadata=certificate)
        return context

    def peer_of(self, connection: ssl.SSLSocket) -> str | None:
        """Whose certificate the other end has proved to own. One that is merely signed by it is nobody's."""
        return self._owners.get(connection.getpeercert(binary_form=True) or b"")


def load_key(path: Path, me: str, certificate: Path) -> PrivateKeyTypes:
    content = _read(path)
    try:
        key = serialization.load_pem_private_key(content, password=None)
    except TypeError:
        raise InputError(f"{path} is protected by a password, which is not supported") from None
    except ValueError, UnsupportedAlgorithm:
        raise InputError(f"{path} is not a private key in PEM format") from None
    if key.public_key() != load_certificate(certificate).public_key():
        raise InputError(f"{path} is not the key of {me}'s certificate {certificate}")
    return key


def sign(key: Any, message: bytes) -> bytes:
    return key.sign(_SIGNED + message, *_scheme(key.public_key()))


def has_signed(certificate: x509.Certificate, message: bytes, signature: bytes) -> bool:
    key: Any = certificate.public_key()
    try:
        key.verify(signature, _SIGNED + message, *_scheme(key))
    except InvalidSignature:
        return False
    return True


def _scheme(key: Any) -> list[Any]:
    """For each kind of key that TLS 1.3 takes. EdDSA has no options."""
    if isinstance(key, rsa.RSAPublicKey):
        return [padding.PSS(padding.MGF1(hashes.SHA256()), padding.PSS.DIGEST_LENGTH), hashes.SHA256()]
    return [ec.ECDSA(hashes.SHA256())] if isinstance(key, ec.EllipticCurvePublicKey) else []
