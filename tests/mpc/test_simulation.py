import os
import re
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mpc.errors import InputError, PeerError
from mpc.host import Channel
from mpc.links import DEALER, Links
from mpc.simulation import simulate, simulate_in_threads

both_ways = pytest.mark.parametrize("run", [simulate, simulate_in_threads])


def pids(**options):
    return simulate(lambda party, _: (os.getpid(), os.getppid()), dict.fromkeys("ab"), **options)


@both_ways
@pytest.mark.parametrize("count", [1, 2, 4])
def test_each_party_gets_its_own_input_and_links(run, count):
    inputs = dict(zip("dcba"[:count], range(count), strict=False))
    results = run(lambda party, value: (party.announce(value), set(party.links.sockets)), inputs)
    assert list(results) == list(inputs)
    for name, (heard, peers) in results.items():
        assert heard == inputs
        assert peers == ({*inputs, DEALER} - {name} if count > 1 else set())


@both_ways
def test_without_a_dealer(run):
    results = run(lambda party, _: list(party.links.sockets), dict.fromkeys("ab"), dealer=False)
    assert results == {"a": ["b"], "b": ["a"]}


@both_ways
def test_names_are_checked(run):
    with pytest.raises(InputError, match="dealer"):
        run(print, {"a": 1, "dealer": 2})


@both_ways
@pytest.mark.parametrize("error", [InputError("b.csv has no column y"), KeyError("boom")])
def test_the_root_cause_is_raised(run, error):
    def fail(party, _):
        if party.name == "b":
            raise error
        party.announce(0)

    with pytest.raises(type(error)) as caught:
        run(fail, dict.fromkeys("abc"))
    assert caught.value.args == error.args
    notes = "".join(getattr(caught.value, "__notes__", []))
    assert notes == "" if isinstance(error, InputError) else "Raised in b's" in notes


def test_an_error_that_cannot_be_pickled_keeps_its_text_and_traceback():
    def fail(party, _):
        raise ValueError("held", threading.Lock())

    with pytest.raises(RuntimeError, match=r"(?s)ValueError.*held.*a's process.*in fail"):
        simulate(fail, {"a": None})


@pytest.mark.parametrize(("code", "problem"), [(None, "b was killed"), (3, "b exited with code 3")])
def test_a_dead_party_is_named_and_busy_ones_are_stopped(code, problem):
    def die(party, _):
        if party.name == "b":
            os.kill(os.getpid(), signal.SIGKILL) if code is None else os._exit(code)
        time.sleep(600) if party.name == "a" else party.announce(0)

    with pytest.raises(PeerError, match=problem):
        simulate(die, dict.fromkeys("abc"))
    assert len(pids()) == 2


def test_a_party_that_returns_early_does_not_hang_the_others():
    with pytest.raises(PeerError, match="b closed the connection"):
        simulate(lambda party, wait: wait and party.links.receive("b", 1), {"a": True, "b": False})


def test_processes_are_distinct_reused_and_replaced_when_they_die():
    first = pids()
    assert len({first["a"][0], first["b"][0], os.getpid()}) == 3
    assert pids() == first
    for which in (0, 1):  # a worker, then the host
        victim = pids()["a"][which]
        os.kill(victim, signal.SIGKILL)
        # A zombie marked "l" has threads left, and they hold its sockets open.
        while not re.fullmatch("(Z[^l]*)?", subprocess.getoutput(f"ps -o stat= -p {victim}").strip()):
            time.sleep(0.01)
        assert pids()["a"][which] != victim


def test_reports_arrive_in_order_and_a_failing_callback_stops_the_run():
    def count(party, _):
        for step in range(3):
            party.report(step)

    events = []
    simulate(count, dict.fromkeys("ab"), on_report=lambda *event: events.append(event))
    assert sorted(events, key=lambda event: event[0]) == [(name, step) for name in "ab" for step in range(3)]
    with pytest.raises(ZeroDivisionError):
        simulate(count, dict.fromkeys("ab"), on_report=lambda name, step: 1 / step)
    assert len(pids()) == 2


def test_large_arrays_go_both_ways_and_are_writable():
    def double(party, array):
        array *= 2
        return array

    inputs = {"a": np.arange(3_000_000), "b": np.ones((3, 5), order="F")[:, ::2], "c": np.zeros(0)}
    results = simulate(double, inputs)
    assert all(np.array_equal(results[name], 2 * inputs[name]) for name in inputs)


def test_a_function_by_name_sees_the_callers_path_and_folder(tmp_path, monkeypatch):
    pids()
    (tmp_path / "late_module.py").write_text(
        "import os\nimporter = os.getpid()\n"
        "def run(party, file): return open(file).read(), importer == os.getppid()"
    )
    (tmp_path / "note").write_text("here")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert simulate("late_module:run", {"a": "note"}) == {"a": ("here", True)}
    with pytest.raises(ModuleNotFoundError, match="no_such_module"):
        simulate("no_such_module:run", {"a": None})


def test_polars_works_after_being_imported_before_the_fork():
    polars = pytest.importorskip("polars")

    def total(party, size):
        return polars.DataFrame({"x": range(size)}).sort("x", descending=True)["x"].sum()

    assert simulate(total, {"a": 200_000, "b": 3}) == {"a": 19_999_900_000, "b": 3}


def test_wire_makes_every_link():
    asked = []
    pids(wire=lambda a, b: asked.append((a, b)) or socket.socketpair())
    assert asked == [("a", "b"), ("a", DEALER), ("b", DEALER)]


def test_the_links_factory_runs_in_each_partys_thread():
    seen = set()

    def tapped(sockets):
        seen.add(threading.current_thread().name)
        return Links(sockets)

    simulate_in_threads(lambda party, _: None, dict.fromkeys("ab"), links=tapped)
    assert seen == {"a", "b", DEALER}


def test_threads_do_not_share_processes():
    together = threading.Barrier(2)

    def call(value):
        return simulate(
            lambda party, value: party.report(None) or value,
            {"a": value},
            on_report=lambda *_: together.wait(120),
        )

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(call, [1, 2])) == [{"a": 1}, {"a": 2}]


UNGUARDED_SCRIPT = """
import os, sys, time
from mpc.simulation import simulate

def host(party, _):
    return os.getppid()

def work(party, _):
    party.report(None)
    time.sleep(600)

own = simulate(host, {"a": 0})
assert "numba" not in sys.modules
if sys.argv[1] == "exit":
    if os.fork() == 0:
        sys.exit(simulate(host, {"a": 0}) == own)
    assert os.wait()[1] == 0 and simulate(host, {"a": 0}) == own
    print("ready", flush=True)
elif sys.argv[1] == "import":
    simulate("slow:work", {"a": 0})
else:
    simulate(work, {"a": 0, "b": 0}, on_report=lambda name, _: name == "b" and print("ready", flush=True))
"""


@pytest.mark.parametrize(
    ("moment", "blow"),
    [
        ("exit", 0),
        *((moment, blow) for moment in ("import", "run") for blow in (signal.SIGINT, signal.SIGKILL)),
    ],
)
def test_no_process_outlives_a_script(tmp_path, moment, blow):
    # In one long sleep, Python would not handle a signal that came just as it began.
    slow = "import time; print('ready', flush=True); [time.sleep(0.1) for _ in range(6000)]"
    (tmp_path / "slow.py").write_text(slow)
    script = tmp_path / "script.py"
    script.write_text(UNGUARDED_SCRIPT)
    with subprocess.Popen(
        [sys.executable, script, moment],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as launcher:
        assert launcher.stdout.readline() == b"ready\n"
        launcher.send_signal(blow)
        assert launcher.wait(60) == -blow
        # Every descendant holds this pipe, so it ends only when the last of them has.
        assert select.select([launcher.stdout], [], [], 60)[0]
        assert launcher.stdout.read() == b""


def test_a_deleted_working_directory_stops_nothing(tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    found = simulate(lambda party, _: os.path.exists("etc") or party.name, dict.fromkeys(["alice", "bob"]))
    assert found == {"alice": "alice", "bob": "bob"}


def test_sockets_are_kept_open_until_their_receiver_has_them():
    ours, theirs = map(Channel, socket.socketpair())
    sender = threading.Thread(target=ours.send, args=("task", sent := socket.socketpair()))
    sender.start()
    sender.join(0.2)
    assert sender.is_alive()
    message, received = theirs.receive()
    assert message == "task"
    sender.join()
    for each in ours.connection, theirs.connection, *sent, *received:
        each.close()


def test_a_host_that_is_started_early_imports_at_once_and_runs_the_parties(tmp_path):
    (tmp_path / "early.py").write_text("import os\ndef load(): open('host', 'x').write(str(os.getpid()))")
    code = """
import os, sys, time
from mpc.host import start_host
start_host("early:load")
assert "numpy" not in sys.modules
while not os.path.exists("host"):
    time.sleep(0.01)
from mpc import simulate
assert simulate(lambda *_: os.getppid(), {"alice": None}) == {"alice": int(open("host").read())}
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, timeout=300)


def test_what_is_preloaded_is_there_before_the_function_runs():
    def load():
        import colorsys  # noqa: F401

    assert simulate(lambda party, _: "colorsys" in sys.modules, {"alice": None}, preload=load) == {"alice": True}
