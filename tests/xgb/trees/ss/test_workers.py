import os

import numpy as np
import polars as pl
import psutil
import pytest

from mpc.errors import InputError, PeerError
from mpc.lanes import WorkerPlan
from tests.jobs import sample
from xgb.run.local import Local
from xgb.run.task import Usage
from xgb.tasks.predict import Predict
from xgb.tasks.train import Train

ROWS = 14_000  # four shards at most
PARAMS = {
    "n_estimators": 4,
    "max_depth": 3,
    "subsample": 0.8,
    "validation_fraction": 0.1,
    "early_stopping_rounds": 9,
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Bob's table is a Parquet data set of two parts."""
    folder = tmp_path_factory.mktemp("tables")
    x, y = sample(rows=ROWS, blanks=0.05)
    pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y}).write_parquet(folder / "alice.parquet")
    (folder / "bob").mkdir()
    for k, part in enumerate(np.array_split(x, 2)):
        pl.DataFrame({"c": part[:, 2], "d": part[:, 3]}).write_parquet(folder / "bob" / f"{k}.parquet")
    return {"alice": folder / "alice.parquet", "bob": folder / "bob"}


def train(files, workers, on_report=None, dealer=True, **options):
    requests = {
        name: Train(data=path, params=PARAMS, label="y", workers=count, **options)
        for (name, path), count in zip(files.items(), workers, strict=True)
    }
    return Local(files, dealer, on_report).run(requests)


def margins(files, models, workers=(1, 1), dealer=True):
    requests = {
        name: Predict(data=path, model=model, workers=count)
        for (name, path), model, count in zip(files.items(), models, workers, strict=True)
    }
    return Local(files, dealer).run(requests)["alice"].margins


def models(outcomes):
    return [outcome.model for outcome in outcomes.values()]


@pytest.fixture(scope="module")
def alone(files):
    outcomes = train(files, (1, 1))
    assert "workers" not in Usage.total(outcomes.values()).phases
    return margins(files, models(outcomes))


@pytest.mark.parametrize("workers", [(2, 2), (3, 3), (1, 3)])
def test_workers_change_no_prediction(files, alone, workers):
    outcomes = train(files, workers)
    assert np.array_equal(margins(files, models(outcomes), workers), alone)
    phases = Usage.total(outcomes.values()).phases
    assert phases["workers"].seconds > 0
    assert phases["gradients"].bytes > 100 * ROWS * PARAMS["n_estimators"]  # the lanes' traffic counts


def test_so_it_is_without_a_dealer(files, alone):
    outcomes = train(files, (1, 2), dealer=False)
    assert np.array_equal(margins(files, models(outcomes), (2, 1), dealer=False), alone)
    assert Usage.total(outcomes.values()).phases["workers"].seconds > 0


@pytest.mark.parametrize("dealer", [True, False])
def test_each_party_on_a_ray_cluster_of_its_own(files, alone, dealer):
    heads, exposed = set(), set()

    def look(name, event):
        if event[0] == "iteration":
            for process in psutil.Process().children(recursive=True):
                try:
                    if process.name() == "gcs_server":
                        heads.add(process.pid)
                    exposed.update(each.laddr.ip for each in process.net_connections() if each.status == "LISTEN")
                except psutil.Error:
                    pass  # it has just ended

    assert np.array_equal(margins(files, models(train(files, (2, 1), look, dealer, ray="local"))), alone)
    assert len(heads) == 2
    assert exposed <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_a_killed_worker_stops_the_job_and_resuming_loses_nothing(files, alone, tmp_path):
    killed = []

    def kill(name, event):
        if event[:2] == ("iteration", 2) and not killed:
            # A worker is the child of a host, which is the child of a party, which is the child of our host.
            workers = [
                each
                for each in psutil.Process().children(recursive=True)
                if [parent.pid for parent in each.parents()][3:4] == [os.getpid()]
            ]
            killed.append(workers[0])
            killed[0].kill()

    with pytest.raises(PeerError, match=r"worker|closed the connection"):
        train(files, (2, 2), kill, out=tmp_path, checkpoint_seconds=0)
    assert not list(tmp_path.glob("*.ssxgb"))
    resumed = train(files, (2, 1), out=tmp_path, resume=True)
    assert resumed["alice"].rounds_resumed >= 1
    assert np.array_equal(margins(files, [tmp_path] * 2), alone)


@pytest.mark.parametrize("options", [{"workers": 0}, {"workers": 1.5}, {"ray": "head.example:6379"}])
def test_an_impossible_plan_is_refused(options):
    with pytest.raises(InputError, match=r"workers must be|job file"):
        WorkerPlan(**options)
