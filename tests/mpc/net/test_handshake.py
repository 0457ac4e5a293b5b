import random
import socket
import tracemalloc

import pytest

from mpc.errors import InputError, PeerError
from mpc.net.handshake import HELLO_LIMIT, compare_hellos, encode_hello, read_hello
from tests.fuzzing import time_cap

TERMS = {"mode": "ss", "params": {"max_depth": 5, "missing": float("nan"), "signs": (1, -1)}}
HELLO = {"version": "1.0", "processes": ["alice", "bob"], "terms": TERMS}


def hear(stream):
    left, right = socket.socketpair()
    with left, right:
        left.sendall(stream)
        left.close()
        compare_hellos(HELLO, read_hello(right, "bob", 5), "bob")


@pytest.mark.parametrize("terms", [TERMS, {}, {"params": {"max_depth": 5.0, "gamma": 1}}])
def test_equal_and_omitted_terms_agree(terms):
    assert hear(encode_hello(HELLO | {"terms": terms})) is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": "2.0", "terms": 7}, "ssxgb version: '2.0' there, '1.0' here"),
        ({"processes": ["bob", "alice"]}, "parties[0]: 'bob' there, 'alice' here"),
        ({"terms": {"params": {"max_depth": 6}}}, "params.max_depth: 6 there, 5 here"),
        ({"terms": {"params": {"signs": [1]}}}, "params.signs: [1] there, [1, -1] here"),
        ({"terms": {"params": {"missing": 0}}}, "params.missing: 0 there, nan here"),
        ({"terms": {"mode": None}}, "mode: None there, 'ss' here"),
    ],
)
def test_the_field_that_differs_is_named(change, message):
    with pytest.raises(PeerError) as caught:
        hear(encode_hello(HELLO | change))
    assert str(caught.value) == f"bob differs in {message}"


@pytest.mark.parametrize("value", ["\x1b[2J\n\u202e\ud800" * 50, {"\r" * 99: ["x" * 99] * 9}, 10**999])
def test_a_peers_text_is_made_short_and_printable(value):
    with pytest.raises(PeerError) as caught:
        hear(encode_hello(HELLO | {"version": value}))
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 160


def test_a_hello_that_stalls_times_out():
    left, right = socket.socketpair()
    with left, right:
        left.sendall(encode_hello(HELLO)[:-1])
        with pytest.raises(TimeoutError):
            read_hello(right, "bob", 0.01)


def test_oversized_terms_are_refused_by_their_owner():
    with pytest.raises(InputError, match="limit"):
        encode_hello(HELLO | {"terms": "x" * HELLO_LIMIT})


@time_cap()
def test_fuzzed_hellos_end_cleanly_within_little_memory():
    rng, valid, outcomes = random.Random(1), encode_hello(HELLO), set()
    odd = [b"[" * 5000, b"9" * 5000, b"null", b"{}", b'{"version":"1.0","processes":{},"terms":[]}']
    streams = [valid[:6] + len(body).to_bytes(4, "little") + body for body in odd]
    tracemalloc.start()
    for _ in range(1500):
        stream = bytearray(rng.choice([valid, rng.choice(streams)]))
        for _ in range(rng.randrange(3)):
            stream[rng.randrange(len(stream))] = rng.choice([rng.randrange(256), *b'7"[{'])
        try:
            hear(stream[: rng.choice([None, None, rng.randrange(len(stream))])])
            outcomes.add("agreed")
        except PeerError as error:
            outcomes.add(error.problem.split()[0] if str(error).isprintable() else "unprintable")
        except ConnectionResetError:
            outcomes.add("cut short")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcomes == {"agreed", "differs", "sent", "cut short"}
    assert peak < 4 * HELLO_LIMIT
