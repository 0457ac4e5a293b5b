import os
import threading

import pytest

from bench.slow_link import Line, slow_pair


def test_bytes_queue_for_the_line_and_then_travel():
    line = Line(megabits=8, round_trip_ms=20)
    assert line.arrival(5.0, 100_000) == pytest.approx(5.11)
    assert line.arrival(5.05, 100_000) == pytest.approx(5.21)
    assert line.arrival(9.0, 1_000) == pytest.approx(9.011)  # idle time is not saved up


def test_both_directions_carry_more_than_the_window_and_then_the_end():
    ends, payloads = slow_pair(10_000, 1), [os.urandom(6 << 20) for _ in range(2)]
    senders = [threading.Thread(target=end.sendall, args=[data]) for end, data in zip(ends, payloads, strict=True)]
    for sender in senders:
        sender.start()
    for end, expected in zip(ends, reversed(payloads), strict=True):
        with end.makefile("rb") as stream:
            assert stream.read(len(expected)) == expected
    for sender in senders:
        sender.join()
    with ends[1]:
        with ends[0]:
            ends[0].sendall(b"last")
        assert [ends[1].recv(9), ends[1].recv(9)] == [b"last", b""]
