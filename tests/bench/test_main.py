import json
import sys

import pytest

from bench.__main__ import chosen, command, main, parse
from bench.jobs import JOBS, MODES
from xgb.parameters import read_parameters


def test_a_tiny_job_is_measured_and_reported(tmp_path):
    options = "bank --modes ss xgboost --rows 500 --trees 2 --repeat 1 --bandwidth 1000 --latency 0"
    assert main([*options.split(), "--out", str(tmp_path)]) == 0
    stored = (tmp_path / "results.json").read_text()
    ((name, job),) = json.loads(stored)["jobs"].items()
    ours, clear = (job["modes"][mode]["steps"]["train"] for mode in ("ss", "xgboost"))
    assert name.startswith("bank (synthetic")
    assert ours["accuracy"]["AUC"] == pytest.approx(clear["accuracy"]["AUC"], abs=0.05)
    assert ours["bytes"] == sum(phase["bytes"] for phase in ours["phases"].values()) > 0
    assert str(tmp_path.parent) not in stored
    assert sys.prefix not in stored
    assert "Synthetic" in (tmp_path / "results.md").read_text(encoding="utf-8")


def test_every_interface_takes_its_steps_and_gives_the_same_scores(tmp_path):
    modes = "engine", "command-line", "estimators", "standing"
    assert main(["raw-small", "--modes", *modes, "--rows=200", "--trees=1", f"--out={tmp_path}"]) == 0
    (job,) = json.loads((tmp_path / "results.json").read_text())["jobs"].values()
    engine, command_line, estimators, standing = steps = [job["modes"][mode]["steps"] for mode in modes]
    assert (
        {"train", "predict", "reveal"}
        < estimators.keys()
        < engine.keys()
        == command_line.keys()
        == standing.keys()
    )
    (auc,) = {each["screen, as the first call"]["accuracy"]["AUC"] for each in steps}
    assert auc > 0.55


def test_every_job_is_one_that_its_modes_can_run():
    for job in JOBS.values():
        for mode in (MODES[name] for name in job.modes):
            assert job.kind in mode.runners
            assert mode.fits_slow_links or not job.link
            if mode.runners[job.kind] == "simulated":
                read_parameters(job.parameters, mode.parameters)


def test_modes_that_cannot_run_are_left_out():
    assert dict(chosen(parse(["psi-1m"])))["psi-1m"].modes == ("psi",)
    slowed = dict(chosen(parse(["1m", "--latency", "50"])))
    assert slowed["1m (100 Mbit/s, 50 ms)"].modes == ("ss", "ss-no-dealer", "xgboost")


def test_the_recorded_command_has_no_path():
    arguments = parse(["bank", "--secretflow", sys.executable, "--out", "/somewhere"])
    assert command(arguments) == "python -m bench bank --secretflow PYTHON --repeat 3"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("nothing", "no job 'nothing'"),
        ("bank --bank missing", "train_alice.csv"),
        ("bank --repeat 0", "at least 1"),
    ],
)
def test_bad_options_are_named(options, cause, capsys):
    with pytest.raises(SystemExit):
        parse(options.split())
    assert cause in capsys.readouterr().err
