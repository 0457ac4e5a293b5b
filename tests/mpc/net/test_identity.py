import ssl

import pytest

from mpc.errors import InputError
from mpc.net.identity import Identity, fingerprint, generate, load_certificate


def test_a_key_is_private_and_never_overwritten(tmp_path):
    key, certificate = generate("alice", tmp_path)
    before = key.read_bytes()
    assert (key.name, certificate.name, key.stat().st_mode & 0o777) == ("alice.key", "alice.crt", 0o600)
    assert len(fingerprint(load_certificate(certificate)).split(":")) == 32
    with pytest.raises(InputError, match=r"alice\.key already exists"):
        generate("alice", tmp_path)
    assert key.read_bytes() == before
    key.unlink()
    with pytest.raises(InputError, match=r"alice\.crt already exists"):
        generate("alice", tmp_path)
    assert not key.exists()


def test_generation_refuses_a_path_as_a_name_and_names_a_missing_folder(tmp_path):
    with pytest.raises(InputError, match="cannot be a party's name"):
        generate("../alice", tmp_path)
    with pytest.raises(InputError, match=r"cannot write .*absent"):
        generate("alice", tmp_path / "absent")


@pytest.mark.parametrize(
    ("key", "other", "message"),
    [
        ("bob.key", "bob.crt", r"bob\.key is not the key of alice's certificate"),
        ("alice.crt", "bob.crt", r"alice\.crt is not a private key"),
        ("absent.key", "bob.crt", r"cannot read .*absent\.key"),
        ("alice.key", "bob.key", r"bob\.key is not a certificate"),
        ("alice.key", "old.crt", r"old\.crt expired on"),
        ("alice.key", "alice.crt", "alice and dealer have certificates for the same key"),
    ],
)
def test_wrong_files_are_named(tmp_path, key, other, message):
    generate("alice", tmp_path)
    generate("bob", tmp_path)
    generate("old", tmp_path, days=-1)
    with pytest.raises(InputError, match=message):
        Identity("alice", tmp_path / key, {"alice": tmp_path / "alice.crt", "dealer": tmp_path / other})


def test_contexts_demand_tls_13_and_trust_only_the_peers(tmp_path):
    files = {name: generate(name, tmp_path) for name in ("alice", "bob", "银" * 40)}
    identity = Identity("alice", files["alice"][0], {name: pair[1] for name, pair in files.items()})
    for context in (identity.client, identity.server):
        assert (context.minimum_version, context.verify_mode) == (ssl.TLSVersion.TLSv1_3, ssl.CERT_REQUIRED)
        assert context.cert_store_stats()["x509"] == 2
