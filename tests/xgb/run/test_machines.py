import json
import os
import random
import re
import signal
import socket
import sys

import numpy as np
import pytest
import xgboost

from mpc.net.identity import generate
from mpc.net.meeting import split_address
from tests.machines import PATIENCE, PREDICT, TRAIN, Forwarder, Machines, free_range, train, wait_until
from tests.tasks import tables
from xgb.cli import main
from xgb.files.envelope import unseal

KILL, FREEZE = ["signal", [signal.SIGKILL, 0]], ["signal", [signal.SIGSTOP, 0]]
MOMENTS = 20
ALL_MOMENTS = bool(os.environ.get("SSXGB_ALL_KILLS"))


def assert_blamed(machines, runs, culprit, problem=""):
    for name, run in runs.items():
        if name != culprit:
            assert run.code == 1, run.output
            assert run.error.startswith(culprit), run.output
            assert problem in run.error
    assert not list(machines.folder.glob("model/*.ssxgb"))


def in_tree_3(name, unbroken):
    return ["send", unbroken[1][name].calls["send"] // 2]


# Failures


@pytest.mark.parametrize(
    ("culprit", "command", "said"),
    [
        ("bob", train("--data secret.csv"), "secret.csv"),
        ("bob", train("--max-depth secret"), "--max-depth"),
        ("bob", train("--drop secret"), "secret"),
        ("dealer", "dealer --workers secret", "--workers"),
    ],
)
def test_a_slip_stops_the_others_and_its_text_stays_home(machines, culprit, command, said):
    runs = machines.run(TRAIN, **{culprit: command})
    assert runs[culprit].code == 2
    assert said in runs.pop(culprit).error
    assert_blamed(machines, runs, culprit, "stopped with an error")
    assert not any("secret" in run.output for run in runs.values())


@pytest.mark.parametrize("victim", ["bob", "dealer"])
def test_a_killed_process_is_named(machines, unbroken, victim):
    killed = machines.start(victim, TRAIN, in_tree_3(victim, unbroken) + KILL)
    assert_blamed(machines, machines.run(TRAIN, **{victim: killed}), victim, "died")


@pytest.mark.parametrize("victim", ["bob", "dealer"])
def test_a_frozen_process_is_named(machines, unbroken, victim):
    machines.job["timeouts"]["silence"] = 2
    frozen = machines.start(victim, TRAIN, in_tree_3(victim, unbroken) + FREEZE)
    assert_blamed(machines, machines.run(TRAIN, **{victim: None}), victim, "stopped responding")
    frozen.process.kill()


@pytest.mark.parametrize("absent", ["bob", "dealer"])
def test_a_process_that_never_starts_is_named(machines, absent):
    machines.job["timeouts"]["start"] = 1
    runs = machines.run(TRAIN, **{absent: None})
    assert all(run.code == 1 and absent in run.error for run in runs.values())


def moments():
    """Each process in turn: at any of its messages, or at any step of a party's writing a checkpoint."""
    for victim in "alice", "bob", "dealer":
        for seed in range(MOMENTS if ALL_MOMENTS else 2):
            yield victim, seed


@pytest.mark.parametrize(("victim", "seed"), list(moments()))
def test_a_kill_at_any_moment_resumes_to_the_same_scores(machines, unbroken, victim, seed):
    rng, place = random.Random(f"{victim} {seed}"), ["send", "sync", "send", "sync", "prune"][seed % 5]
    trigger = victim if place == "send" or victim != "dealer" else rng.choice(["alice", "bob"])
    moment = [place, rng.randint(1, unbroken[1][trigger].calls[place])]
    started = {victim: machines.start(victim, TRAIN, moment + KILL if trigger == victim else None)}
    if trigger != victim:
        blow = ["signal", [signal.SIGKILL, started[victim].process.pid]]
        started[trigger] = machines.start(trigger, TRAIN, moment + blow)
    runs = machines.run(TRAIN, **started)
    assert runs.pop(victim).code is None
    assert all(run.code == 1 and run.error.startswith(victim) for run in runs.values())
    machines.succeed(train("--resume"))
    assert machines.scores().equals(unbroken[0])
    assert sorted(path.name for path in machines.folder.glob("model/*")) == ["alice.ssxgb", "bob.ssxgb"]


def test_resuming_refuses_changed_data_and_a_model_is_not_overwritten(machines):
    machines.run(TRAIN, bob=machines.start("bob", TRAIN, ["checkpoint", 4, *KILL]))
    machines.write({"bob": tables(seed=1)["bob"]})
    assert "data has changed" in machines.run(train("--resume"))["bob"].error
    machines.write(tables())
    assert "resuming after boosting round 3" in machines.succeed(train("--resume"))["alice"].output
    assert any("--overwrite" in run.error for run in machines.run(TRAIN).values())


# Connecting


@pytest.mark.parametrize("order", [("alice", "bob", "dealer"), ("dealer", "bob", "alice")])
def test_any_start_order_with_an_outbound_only_party_and_tables_in_any_order(machines, unbroken, order):
    del machines.tables["bob"]["address"]
    started = {}
    for name in order:
        machines.job["parties"] = dict(reversed(machines.job["parties"].items()))
        started[name] = machines.start(name, TRAIN)
        wait_until(lambda name=name: "waiting up to" in started[name].output)
    machines.succeed(TRAIN, **started)
    assert machines.scores().equals(unbroken[0])


def test_a_busy_port_is_named(machines):
    address = machines.tables["bob"]["address"]
    with socket.create_server(split_address(address)):
        error = machines.start("bob", TRAIN).wait().error
    assert error == f"cannot listen on {address}: the port is already in use"


def test_a_slow_forwarder_and_a_busy_peer_are_no_failure(machines):
    machines.job["params"]["n_estimators"], machines.job["timeouts"]["silence"] = 1, 3
    bob = machines.start("bob", TRAIN, ["checkpoint", 1, "compute", 4])  # his own copy has no forwarder
    with Forwarder(machines.tables["bob"]["address"]) as forwarder:
        forwarder.rate, machines.tables["bob"]["address"] = 2e6 / 8, forwarder.address
        machines.succeed(TRAIN, bob=bob)
    assert len(forwarder.seen) > 200_000
    assert b"label_holder" not in forwarder.seen


@pytest.mark.parametrize(
    ("change", "version", "command", "field"),
    [
        ({"params": {"n_estimators": 6, "max_depth": 2}}, None, TRAIN, "params.n_estimators"),
        ({"disclose": {"reveal": ["bob"]}}, None, TRAIN, "disclose.reveal"),
        ({"mode": "sgb"}, None, TRAIN, "mode"),
        ({}, "9.9", TRAIN, "ssxgb version"),
        ({}, None, train("--resume"), "resume"),
        ({}, None, "psi --data {}.csv --id calls", "task"),
    ],
)
def test_what_differs_is_named_at_the_handshake(machines, change, version, command, field):
    alice = machines.start("alice", TRAIN)
    dealer = machines.start("dealer", TRAIN)
    wait_until(lambda: "connected to alice" in dealer.output)
    machines.job |= change
    runs = machines.run(TRAIN, alice=alice, dealer=dealer, bob=machines.start("bob", command, version=version))
    assert all(run.code == 1 for run in runs.values())
    assert f"differs in {field}" in runs["bob"].error
    assert f"bob differs in {field}" in runs["alice"].error


def test_strangers_are_turned_away_and_the_job_goes_on(machines, unbroken, tmp_path):
    paused = tmp_path / "paused"
    bob, dealer = (
        machines.start("bob", TRAIN, ["checkpoint", 2, "pause", "paused"]),
        machines.start("dealer", TRAIN),
    )
    (tmp_path / "other").mkdir()
    generate("alice", tmp_path / "other")
    machines.tables["alice"]["certificate"] = "other/alice.crt"
    assert "refused our certificate" in machines.start("alice", train("--key other/alice.key")).wait().error
    machines.tables["alice"]["certificate"] = "alice.crt"
    alice = machines.start("alice", TRAIN)
    wait_until(paused.exists)
    for table in machines.tables.values():
        with socket.create_connection(split_address(table["address"]), PATIENCE) as stranger:
            stranger.sendall(b"GET / HTTP/1.1\r\n\r\n")
    paused.unlink()
    machines.succeed(TRAIN, alice=alice, bob=bob, dealer=dealer)
    assert machines.scores().equals(unbroken[0])


# Consent, and the other commands


def test_nothing_is_opened_without_consent_and_all_is_with_it(machines):
    machines.job["params"]["validation_fraction"] = 0.3
    assert "Metrics" not in machines.succeed(TRAIN)["alice"].output
    reveal = "reveal --model model --to bob --out {}.json"
    machines.job["timeouts"]["start"] = 0.1
    for command in f"{PREDICT} --to bob", reveal, "importance --model model", train("--metrics"), train("--auc"):
        runs = machines.run(command, dealer=None)
        assert all("no consent" in run.error for run in runs.values())

    machines.job["timeouts"]["start"] = PATIENCE
    machines.job["disclose"] = {"scores": "bob", "reveal": ["bob"], "metrics": ["alice"], "auc": ["alice"]}
    runs = machines.succeed(train("--overwrite"))
    assert "auc" in runs["alice"].output
    assert "Metrics" not in runs["bob"].output
    machines.succeed(reveal)
    assert not (machines.folder / "alice.json").exists()
    scores = machines.scores(alice=PREDICT.replace("scores.csv", "alice-scores.csv"))["prediction"].cast(float)
    assert not (machines.folder / "alice-scores.csv").exists()
    booster = xgboost.Booster(model_file=machines.folder / "bob.json")
    assert booster.num_boosted_rounds() == 5
    assert 0 < scores.min() < 0.5 < scores.max() < 1


def test_a_simulation_gives_the_same_model_and_its_parts_work_in_any_order(machines, unbroken, monkeypatch):
    monkeypatch.chdir(machines.folder)
    simulate = "train --party bob=bob.csv --party alice=alice.csv --label y --n-estimators 5 --max-depth 2 --out"
    assert main([*simulate.split(), "model", "--workers", "bob=1"]) == 0
    assert machines.scores().equals(unbroken[0])
    machines.succeed(train("--out other"))
    runs = machines.run(PREDICT, bob=f"{PREDICT} --model other")
    assert "differs in model.run" in runs["alice"].error


def test_three_parties_in_mode_sgb_need_no_dealer(tmp_path, launcher):
    machines, data = Machines(tmp_path, launcher, ("alice", "carol", "bob")), tables()
    machines.write({**data, "carol": {"noise": np.arange(120) % 7}})
    machines.job["mode"] = "sgb"
    machines.job["params"]["n_estimators"] = 2
    assert machines.start("dealer", "").wait().error == "mode sgb needs no dealer"
    del machines.job["dealer"]
    machines.succeed(TRAIN)
    assert np.corrcoef(machines.scores()["prediction"].cast(float), data["alice"]["y"] == "yes")[0, 1] > 0.6


def test_two_parties_alone_do_all_that_they_do_with_a_dealer(machines, unbroken):
    machines.job["disclose"] = {"importance": ["alice", "bob"], "reveal": ["bob"]}
    machines.run(TRAIN, bob=machines.start("bob", TRAIN, ["checkpoint", 4, *KILL]))
    runs = machines.run(train("--resume"), bob=train("--resume --no-dealer"), dealer=None)
    assert all("differs in having a dealer" in run.error for run in runs.values())
    assert "after boosting round 3" in machines.succeed(train("--resume --no-dealer"))["alice"].output
    del machines.job["dealer"]
    assert machines.start("dealer", "").wait().error == "the job file has no table [dealer]"
    assert machines.scores().equals(unbroken[0])
    machines.succeed("importance --model model")
    machines.succeed("reveal --model model --out model.json")
    said = machines.succeed("check --data {}.csv | --label y")["bob"].output
    assert re.findall(r"Back end +(\w+) a dealer\nTraffic", said) == ["without", "with"]
    assert said.count("on these links") == 2


def test_so_do_their_workers(machines, tmp_path):
    machines.write(tables(9000))
    machines.job["params"]["n_estimators"] = 2
    machines.succeed(train("--out dealt"))
    expected = machines.scores("--model dealt")
    del machines.job["dealer"]
    machines.succeed(train("--workers 2 --report {}.json"))
    assert "workers" in json.loads((tmp_path / "alice.json").read_text())["phases"]
    assert machines.scores().equals(expected)


@pytest.mark.parametrize("mode", ["ss", "sgb"])
def test_a_fixed_width_hides_what_a_blank_cell_would_show(machines, mode):
    def train_on(calls, flags=""):
        machines.write({"bob": {"calls": calls, "one": [1] * 120}})
        runs = machines.run(train(f"--overwrite --max-bin 60 --n-estimators 2 {flags}"))
        return runs["bob"].error if runs["bob"].code else unseal(machines.folder / "model", "alice").header.widths

    machines.job["mode"], calls = mode, list(range(120))
    assert [train_on(each) for each in (calls, [None, *calls[1:]])] == [(64, 64), (64, 128)]
    expected, machines.tables["bob"]["width"] = machines.scores(), 192
    assert [train_on(each) for each in (calls, [None, *calls[1:]])] == [(64, 192)] * 2
    assert machines.scores().equals(expected)
    machines.tables["bob"]["width"] = 64
    assert "more than the width of 64" in train_on([None, *calls[1:]])


def test_each_party_prints_its_record_when_the_other_dies(machines):
    machines.job["disclose"] = {"metrics": ["alice"]}
    runs = machines.run(train("--report {}.json"), bob=machines.start("bob", TRAIN, ["checkpoint", 2, *KILL]))
    assert "Disclosed  Each boosting round's loss was opened to alice." in runs["alice"].output
    assert json.loads((machines.folder / "alice.json").read_text())["error"] == runs["alice"].error


def test_check_measures_the_links_and_its_estimate_is_near(machines):
    with Forwarder(machines.tables["bob"]["address"]) as forwarder:
        forwarder.rate = 1e6
        machines.tables["bob"] |= {"listen": machines.tables["bob"]["address"], "address": forwarder.address}
        lines = machines.succeed("check --data {}.csv | --label y")["alice"].output.splitlines()
        forwarder.rate = 1e12
        machines.succeed(train("--report {}.json"))
    rates = {line[11:].partition(":")[0]: line.split()[5] for line in lines if line.startswith("Link")}
    assert len(rates) == 6
    assert float(rates["alice to bob"]) <= 8.5 < float(rates["alice to dealer"].replace(",", ""))
    estimated = next(float(line.split()[2]) * 1e6 for line in lines if line.startswith("Traffic"))
    sent = sum(json.loads((machines.folder / f"{name}.json").read_text())["bytes"] for name in ("alice", "bob"))
    assert 0.5 < estimated / sent < 2


# Workers


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has more than one loopback address")
def test_workers_that_cannot_reach_each_other_say_so(machines):
    """The forwarder passes bob's own port, and nothing listens on his workers' ports at its address."""
    machines.write(tables(9000))
    machines.job["mode"], machines.job["timeouts"]["silence"] = "sgb", 3
    bob = machines.tables["bob"]
    bob["listen"] = bob["address"].replace("127.0.0.1", "127.0.0.2")
    with Forwarder(bob["listen"]) as forwarder:
        bob |= {"address": forwarder.address, "worker_ports": free_range(2)}
        runs = machines.run(train("--workers 2"))
    assert all("could not link its workers" in run.error for run in runs.values())


def test_unequal_workers_with_an_outbound_only_party_and_a_killed_worker(machines, tmp_path):
    machines.write(tables(9000))
    machines.succeed(train("--out alone --report {}.json"))
    assert "workers" not in json.loads((tmp_path / "alice.json").read_text())["phases"]
    alone = machines.scores("--model alone")

    del machines.tables["bob"]["address"]
    machines.tables["alice"]["worker_ports"] = ports = free_range(3)
    machines.job["timeouts"]["start"] = 0.1
    assert "alice has 3" in machines.start("bob", train("--workers 4")).wait().error
    machines.job["timeouts"]["start"] = PATIENCE
    alice = machines.start("alice", train("--workers 3"), ["checkpoint", 3, "pause", "paused"])
    bob, dealer = machines.start("bob", train("--workers 2")), machines.start("dealer", "dealer --workers 1")
    wait_until((tmp_path / "paused").exists)
    workers = [run.process.children()[0].children() for run in (alice, bob, dealer)]
    listening = [
        sorted(link.laddr.port for each in own for link in each.net_connections() if link.status == "LISTEN")
        for own in workers
    ]
    assert [len(own) for own in workers] == [3, 2, 1]
    assert (f"{listening[0][0]}-{listening[0][-1]}", listening[1], len(listening[2])) == (ports, [], 3)
    workers[1][0].kill()
    (tmp_path / "paused").unlink()
    runs = machines.run(TRAIN, alice=alice, bob=bob, dealer=dealer)
    assert runs["bob"].code == 1
    assert_blamed(machines, runs, "bob")

    uninvited = machines.succeed(train("--out few --report {}.json"), bob=train("--out few --workers 2"))
    assert "workers" not in json.loads((tmp_path / "alice.json").read_text())["phases"]  # the dealer has no ports
    assert "going on with 0 lanes for workers, not 2" in uninvited["bob"].output

    willing = {"bob": train("--resume --workers 2"), "dealer": "dealer --workers 1"}
    runs = machines.succeed(train("--resume --report {}.json"), **willing)
    report = json.loads((tmp_path / "alice.json").read_text())
    assert report["rounds_resumed"] >= 2
    assert "workers" in report["phases"]
    assert machines.scores().equals(alone)


def test_a_want_of_lanes_is_noted_once(machines):
    machines.write(tables(9000))
    machines.job["params"] |= {"validation_fraction": 0.2, "early_stopping_rounds": 2}
    assert machines.succeed(TRAIN, bob=train("--workers 2"))["bob"].output.count("going on with 0 lanes") == 1
