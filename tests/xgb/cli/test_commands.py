import io
import json
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import xgboost

from tests.tasks import tables
from xgb.cli import main
from xgb.cli.display import Display
from xgb.run import connection

PARTIES = "--party alice=alice.csv --party bob=bob.csv"
TRAIN = f"train {PARTIES} --label y --out model --n-estimators 3 --max-depth 2"
PREDICT = "predict --party bob=bob.csv --party alice=alice.csv --model model --out scores.csv"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, columns in tables().items():
        pl.DataFrame(columns).write_csv(f"{name}.csv")


@pytest.fixture
def ssxgb(capsys):
    def run(line, code=0):
        returned, printed = main(shlex.split(line)), capsys.readouterr()
        assert returned == code, printed.err
        return printed

    return run


def scores():
    return pl.read_csv("scores.csv")["prediction"].to_numpy()


def change(file, **columns):
    pl.read_csv(file).with_columns(**columns).write_csv(file)


def test_train_predict_and_every_view_of_the_model(ssxgb):
    printed = ssxgb(f"{TRAIN} --report run.json --drop job")
    assert "calls: numbers" in printed.err
    assert "Nothing beyond" in printed.out
    report = json.loads(Path("run.json").read_text())
    assert min(report["train_seconds"], report["bytes"], report["rounds"]) > 0
    assert (report["rounds_kept"], report["disclosures"]) == (3, [])
    assert report["parameters"]["max_bin"] >= 32

    ssxgb(PREDICT)
    probabilities = scores()
    ssxgb(f"{PREDICT} --margins --to bob")
    assert np.array_equal(1 / (1 + np.exp(-scores())), probabilities)

    assert "opened to bob" in ssxgb("reveal --model model --to bob --out model.json").out
    booster = xgboost.Booster(model_file="model.json")
    rows = np.column_stack([tables()["alice"]["age"], tables()["bob"]["calls"]])
    ssxgb(f"{PREDICT} --rounds 2")
    assert np.allclose(booster.inplace_predict(rows, iteration_range=(0, 2)), scores(), atol=1e-6)

    assert re.search(r"bob +calls", ssxgb("importance --model model --out ranks.csv --plot ranks.svg").out)
    assert pl.read_csv("ranks.csv")["weight"].sum() == sum(booster.get_score().values())
    assert "calls" in Path("ranks.svg").read_text()
    described = ssxgb("inspect model/bob.ssxgb").out
    assert "calls (number)" in described
    assert "age" not in described


def test_validation_files_metrics_constraints_and_continuing(ssxgb):
    validation = "--validation alice=alice.csv --validation bob=bob.csv --early-stopping-rounds 2"
    printed = ssxgb(f"{TRAIN} {validation} --auc --plot curve.svg --decreasing calls --mode plain")
    assert re.search(r"Metrics +at boosting round 3: train-logloss .*validation-auc", printed.out)
    assert "boosting round" in Path("curve.svg").read_text()
    Path("model").rename("first")
    assert (
        "5 boosting rounds"
        in ssxgb(f"train {PARTIES} --label y --out model --continue-from first --n-estimators 2").out
    )
    ssxgb(PREDICT)
    before = scores()
    change("bob.csv", calls=pl.col("calls") + 5)
    ssxgb(PREDICT)
    assert (scores() <= before).all()


def test_classes_and_ids_stay_text(ssxgb):
    for file in "alice.csv", "bob.csv":
        change(file, id=pl.format("=id{}", pl.int_range(120)))
    change("alice.csv", y=pl.col("job").replace({"cook": "@cook", "pilot": "\x1b[31mpilot"}))
    printed = ssxgb(f"{TRAIN} --id id --objective multi:softprob --mode plain")
    assert "\x1b" not in printed.err + printed.out + ssxgb("inspect model").out
    pl.read_csv("bob.csv")[20:].write_csv("bob.csv")
    assert "20 of 120 ids" in ssxgb(f"{PREDICT} --id id").out
    written = pl.read_csv("scores.csv")
    assert written.columns == ["id", "prediction", "p_\\x1b[31mpilot", "p_@cook", "p_nurse"]
    assert written.row(0) == ("'=id0", None, None, None, None)
    assert set(written["prediction"][20:]) == {"'@cook", "nurse", "\\x1b[31mpilot"}
    assert "100 ids" in ssxgb(f"psi {PARTIES} --id id --out common.csv").out
    assert set(pl.read_csv("common.csv")["id"]) == set(written["id"][20:])
    ssxgb(f"{PREDICT} --id id --out scores.parquet")
    assert pl.read_parquet("scores.parquet")["id"].to_list() == [f"=id{k}" for k in range(120)]


def test_options_and_id_columns_may_differ_by_party(ssxgb):
    change("alice.csv", id=pl.int_range(120))
    Path("bob.csv").write_bytes(("编号,次数\n" + "".join(f"{k},{k % 7}\n" for k in range(120))).encode("gbk"))
    assert "--encoding" in ssxgb(TRAIN, 2).err
    printed = ssxgb(f"{TRAIN} --mode plain --encoding bob=gbk --id id --id bob=编号 --categorical 次数")
    assert "次数: 7 categories" in printed.err


def test_a_model_remembers_its_dropped_columns(ssxgb):
    for file in "alice.csv", "bob.csv":
        change(file, cust_no=pl.int_range(120))
    assert "--by-position" in ssxgb(TRAIN, 2).err
    assert "used as a feature" not in ssxgb(f"{TRAIN} --drop cust_no --mode plain").err
    assert "120 rows" in ssxgb(PREDICT).out
    ssxgb(f"train {PARTIES} --label y --continue-from model --n-estimators 1 --out more")
    assert "cust_no (dropped)" in ssxgb("inspect more").out
    ssxgb(f"{TRAIN} --by-position --mode plain --overwrite")


def test_a_constraint_on_good_and_bad_needs_the_positive_class(ssxgb):
    change("alice.csv", y=pl.col("y").replace({"yes": "bad", "no": "good"}))
    assert "--positive 'bad' or --positive 'good'" in ssxgb(f"{TRAIN} --increasing calls", 2).err
    ssxgb(f"{TRAIN} --increasing calls --positive bad")
    assert "probability of the class 'bad'" in ssxgb(f"{PREDICT} --to bob").out
    assert np.corrcoef(scores(), tables()["bob"]["calls"])[0, 1] > 0.4
    assert np.mean((scores() > 0.5) == (tables()["alice"]["y"] == "yes")) > 0.8
    ssxgb(f"train {PARTIES} --label y --continue-from model --n-estimators 1 --out more")


def test_drift_is_refused_by_its_owner_and_reported(ssxgb):
    ssxgb(TRAIN)
    change("bob.csv", calls=pl.col("calls") * 60)
    assert "bob.csv: column 'calls' is far from its training values" in ssxgb(PREDICT, 2).err
    assert not Path("scores.csv").exists()
    ssxgb(f"{PREDICT} --allow-drift alice=calls", 2)
    assert "other units" in ssxgb(f"{PREDICT} --allow-drift calls --report run.json").err
    stability = json.loads(Path("run.json").read_text())["stability"]
    assert stability["alice"] == {"age": 0, "job": 0}
    assert stability["bob"]["calls"] > 1


def test_split_makes_files_that_train(ssxgb):
    Path("all.csv").write_text("a;b;y\n" + "".join(f"{k},5;{k % 5 or ''};{k % 2}\n" for k in range(50)))
    ssxgb("split all.csv --label y --out . --test-fraction 0.2")
    assert "--overwrite" in ssxgb("split all.csv --label y --out . --test-fraction 0.2", 2).err
    printed = ssxgb(TRAIN.replace("=", "=train_") + " --mode plain")
    assert "40 rows; features: alice 1, bob 1" in printed.out
    assert "a: numbers, decimal comma" in printed.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{TRAIN} --max-dept 3", "did you mean --max-depth?"),
        (f"{TRAIN} --eta 1", "did you mean --learning-rate?"),
        (f"{TRAIN} --booster gblinear", "in the place of gblinear there is --learner linear"),
        (f"{TRAIN} --booster=dart", "there is no dart booster"),
        (f"{TRAIN} --colsample-bynode 0.5", "sampled by colsample_bytree alone"),
        (f"{PREDICT} --booster gbtree", "unknown flag --booster"),
        (f"{TRAIN} --max-bin 1", "max_bin must be"),
        (f"{TRAIN} --scheme ou", "needs mode sgb"),
        (f"{TRAIN} --party carol", "NAME=FILE"),
        (f"{TRAIN} --party bob=bob.csv", "two parties are called 'bob'"),
        (f"{TRAIN} --party carol=absent.csv", "cannot read absent.csv"),
        (f"{TRAIN} --drop nothing", "no party's table has a column 'nothing'"),
        (f"{TRAIN} --report alice.csv", "one of the inputs"),
        (f"{TRAIN} --report model/bob.ssxgb", "a model's own file"),
        (f"{TRAIN} --report model/bob.checkpoints/finished", "a model's own file"),
        (f"{TRAIN} --report model", "the model's folder"),
        (f"{TRAIN} --report a.svg --plot ./a.svg", "a file of its own"),
        (f"{PREDICT} --report scores.csv", "a file of its own"),
        (f"psi {PARTIES} --id age --out a --report a/b", "a file of its own"),
        (f"{TRAIN} --out deep/in/folders --label nothing", "alice.csv has 'age', 'job', 'y'"),
        (f"{TRAIN} --out alice.csv", "not a folder"),
        (f"{TRAIN} --plot curve.txt", "must end in"),
        (f"{TRAIN} --validation alice=alice.csv", "a table for each"),
        (PREDICT, "no model in model"),
        ("inspect alice.csv", "not an ssxgb model"),
        ("trian", "invalid choice"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(line, cause, ssxgb):
    printed = ssxgb(f"{line} --quiet", 2)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert sorted(each.name for each in Path().iterdir()) == ["alice.csv", "bob.csv"]


def test_xgboosts_settings_are_accepted_where_they_change_nothing(ssxgb):
    harmless = "--booster gbtree --tree-method=hist --colsample-bynode 1 --enable-categorical True --n-jobs -1"
    assert "3 boosting rounds" in ssxgb(f"{TRAIN} --mode plain {harmless}").out


def test_ray_under_a_python_that_has_none_names_the_cause(ssxgb, monkeypatch):
    monkeypatch.setattr(connection, "sys", SimpleNamespace(version_info=(3, 15, 1)))
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "Ray needs Python 3.14, and this is 3.15" in ssxgb(f"{TRAIN} --ray local", 2).err
    assert not Path("model").exists()


def test_no_output_replaces_a_part_of_a_model_or_of_a_table(ssxgb):
    ssxgb(f"{TRAIN} --mode plain --report model/run.json")
    Path("backup").write_bytes(before := Path("model/bob.ssxgb").read_bytes())
    for line in (
        f"train {PARTIES} --label y --continue-from model --out more --report model/bob.ssxgb",
        f"psi {PARTIES} --id age --out model/bob.ssxgb",
        "importance --model model --out backup",
        "reveal --model model --to bob --out model/estimator.json",
    ):
        assert "a model's own file" in ssxgb(line, 2).err
    assert Path("model/bob.ssxgb").read_bytes() == Path("backup").read_bytes() == before
    Path("parts").mkdir()
    pl.read_csv("bob.csv").write_parquet("parts/0.parquet")
    assert "inputs" in ssxgb(f"{PREDICT.replace('bob.csv', 'parts')} --report parts/0.parquet", 2).err


def test_a_run_that_fails_after_a_disclosure_prints_and_reports_it(ssxgb):
    for file in "alice.csv", "bob.csv":
        change(file, id=pl.int_range(120))
    printed = ssxgb(f"{TRAIN} --id id --early-stopping-rounds 1 --report run.json", 2)
    report = json.loads(Path("run.json").read_text())
    assert printed.out == f"Disclosed  {report['disclosures'][0]}\n"
    assert "Matching ids" in printed.out
    assert printed.err.endswith(f"ssxgb: error: {report['error']}\n")


def test_the_demo_shows_a_gain(ssxgb):
    alone, together = map(float, re.findall(r" (0\.\d{3})\n", ssxgb("demo").out))
    assert together > alone + 0.05 > 0.65


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "xgb", "train", "--help"], capture_output=True
    )
    assert b"--max-depth" in done.stdout
    assert not re.search(rb"\| +(numba|polars|matplotlib)\n", done.stderr)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_job_resumes(stop, ssxgb):
    line = f"{TRAIN} --n-estimators 15 --max-depth 1 --checkpoint-seconds 0 --quiet"
    with subprocess.Popen([sys.executable, "-m", "xgb", *line.split()], stderr=subprocess.PIPE, text=True) as job:
        while job.poll() is None and not any(Path().glob("model/bob.checkpoints/*[3-9]")):
            time.sleep(0.002)
        job.send_signal(stop)
        said = job.communicate()[1]
    if stop == signal.SIGINT:
        assert (job.returncode, said) == (
            130,
            "ssxgb: interrupted; add --resume to go on from the last checkpoint\n",
        )
    assert "unfinished" in ssxgb(PREDICT, 2).err
    ssxgb(f"{line} --resume --report run.json")
    assert json.loads(Path("run.json").read_text())["rounds_resumed"] >= 2
    ssxgb(PREDICT)
    resumed = scores()
    ssxgb(f"{line} --overwrite --mode plain")
    ssxgb(PREDICT)
    assert np.array_equal(scores(), resumed)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_a_bar_on_a_terminal_and_few_lines_elsewhere(terminal, monkeypatch):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", stream := Stream())
    with Display() as display:
        for done in range(101):
            display("alice", ("step", "training", done, 100))
            display("bob", ("step", "training", done, 100))
    assert " left]" in stream.getvalue() if terminal else stream.getvalue() == "Training 100/100\n"
