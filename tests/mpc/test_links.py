import random
import socket
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest

from mpc.errors import PeerError
from mpc.links import DEALER, HEADER, Links
from mpc.simulation import simulate_in_threads
from tests.fuzzing import time_cap


@contextmanager
def linked(a="alice", b="bob"):
    left, right = socket.socketpair()
    with closing(Links({b: left})) as first, closing(Links({a: right})) as second:
        yield first, second


def test_two_sides_send_huge_messages_before_either_receives():
    data = np.arange(4 << 20, dtype=np.uint64)

    def exchange(links, peer):
        links.send(peer, data)
        received = links.receive(peer, data.nbytes)
        links.flush()
        return received.view(np.uint64)

    with linked() as pair, ThreadPoolExecutor() as pool:
        assert all(np.array_equal(got, data) for got in pool.map(exchange, pair, ["bob", "alice"]))


def test_a_ring_of_huge_messages_does_not_deadlock():
    def pass_on(party, _):
        party.links.send(party.names[(party.index + 1) % 3], np.full(20 << 20, party.index, np.uint8))
        return set(party.links.receive(party.names[party.index - 1], 20 << 20)[::4099])

    results = simulate_in_threads(pass_on, dict.fromkeys("abc"), dealer=False)
    assert results == {"a": {2}, "b": {0}, "c": {1}}


@pytest.mark.parametrize("size", [0, 1, 1 << 14, (1 << 14) + 1])
def test_messages_keep_their_content_and_order(size):
    payload = random.Random(size).randbytes(size)
    with linked() as (alice, bob):
        alice.send("bob", payload)
        alice.send("bob", np.frombuffer(payload[::-1], np.uint8))
        alice.send_json("bob", {"größe": [size]})
        with ThreadPoolExecutor() as pool:
            pool.submit(alice.flush)
            assert bob.receive("alice", size).tobytes() == payload
            assert bob.receive("alice", size + 5, exact=False).tobytes() == payload[::-1]
            assert bob.receive_json("alice") == {"größe": [size]}


@pytest.mark.parametrize(("length", "exact"), [(7, True), (9, True), (9, False), (2**64 - 1, False)])
def test_a_wrong_length_is_refused_from_the_header_alone(length, exact):
    with linked() as (alice, bob):
        alice.sockets["bob"].send(HEADER.pack(length, 1))
        with pytest.raises(PeerError, match=f"alice sent a message of {length} bytes"):
            bob.receive("alice", 8, exact=exact)


def test_a_closed_link_names_the_peer():
    with linked() as (alice, bob):
        alice.close()
        with pytest.raises(PeerError, match="alice closed the connection"):
            bob.receive("alice", 8)
        with pytest.raises(PeerError, match="alice closed the connection"):
            bob.send("alice", b"late")


def test_costs_go_to_the_innermost_phase_and_parallel_messages_are_one_round():
    def exchange(links, peer, messages):
        for _ in range(messages):
            links.send(peer, bytes(100))
        for _ in range(messages):
            links.receive(peer, 100)

    def run(party, _):
        links, (peer,) = party.links, party.others
        with links.phase("outer"):
            exchange(links, peer, 3)
            with links.phase("inner"):
                exchange(links, peer, 1)
                exchange(links, peer, 1)
            exchange(links, peer, 1)
        return {name: (links.costs[name].bytes, links.costs[name].rounds) for name in ("outer", "inner")}

    frame = HEADER.size + 100
    for costs in simulate_in_threads(run, dict.fromkeys("ab"), dealer=False).values():
        assert costs == {"outer": (4 * frame, 2), "inner": (2 * frame, 2)}


def test_rounds_follow_a_chain_through_other_parties():
    def relay(party, _):
        with party.links.phase("relay"):
            if party.index > 0:
                party.links.receive(party.names[party.index - 1], 1)
            if party.index < 3:
                party.links.send(party.names[party.index + 1], b"x")
        return party.links.costs["relay"].rounds

    assert list(simulate_in_threads(relay, dict.fromkeys("abcd"), dealer=False).values()) == [0, 1, 2, 3]


def test_what_the_dealer_sends_counts_as_bytes_but_not_as_a_round():
    with linked(DEALER, "bob") as (dealer, bob):
        dealer.send("bob", bytes(50))
        bob.receive(DEALER, 50)
        assert (bob.costs["other"].bytes, bob.costs["other"].rounds) == (HEADER.size + 50, 0)


@time_cap()
def test_fuzzed_frames_end_in_a_peer_error_within_little_memory():
    rng = random.Random(5)
    bodies = [b'{"rows": [1, 2.5, "x"]}', b"[" * 3000, b"9" * 5000, b"\xff\xfe\x00", b""]
    problems = set()
    tracemalloc.start()
    for _ in range(500):
        body = rng.choice(bodies)
        stream = bytearray(HEADER.pack(len(body), 1) + body)
        for _ in range(rng.randrange(3)):
            stream[rng.randrange(min(len(stream), 30))] = rng.randrange(256)
        with linked() as (alice, bob):
            alice.sockets["bob"].send(stream[: rng.choice([len(stream), rng.randrange(len(stream))])])
            alice.close()
            with pytest.raises(PeerError) as caught:
                [bob.receive_json("alice", 1 << 16) for _ in range(9)]
        problems.add(caught.value.problem[:17])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert problems == {"closed the connec", "sent a message of", "sent a message th"}
    assert peak < 8 << 20
