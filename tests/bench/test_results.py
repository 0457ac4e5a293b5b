from dataclasses import replace

import pytest

from bench.charts import draw
from bench.jobs import GROUPS, JOBS
from bench.measure import median
from bench.questions import QUESTIONS
from bench.results import Results
from bench.tables import markdown
from mpc.errors import InputError


def begin(results):
    results.runs.append({"command": "python -m bench", "date": "", "hardware": "", "versions": {}})
    return results


def trained(seconds, **phases):
    phases = {name: {"seconds": spent, "bytes": 10**6, "rounds": 1} for name, spent in phases.items()}
    step = {"seconds": seconds, "bytes": 10**9, "rounds": 50, "trees": 10, "peak_memory": 10**8, "phases": phases}
    return {"train": step}


def test_results_accumulate_and_ratios_across_runs_are_marked(tmp_path):
    path, first = tmp_path / "results.json", begin(Results())
    first.add("bank", JOBS["bank"], "sf-ss128", trained(400))
    first.add("bank", JOBS["bank"], "ss", trained(4))
    assert "| SecretFlow SS-XGB | 400 s | 100 | 1 GB |" in markdown(first)
    first.save(path)

    second = begin(Results.load(path))
    second.add("bank", JOBS["bank"], "ss", trained(2))
    second.add("bank", JOBS["bank"], "xgboost", trained(0.1))
    assert "| SecretFlow SS-XGB | 400 s | 200 † | 1 GB |\n| XGBoost | 100 ms | 0.05 | 1 GB |" in markdown(second)


def test_every_job_answers_a_question_in_every_mode():
    asked = {(job, mode) for each in QUESTIONS for job in each.jobs for mode in (*each.modes, each.base)}
    apart = "floors", "100k-long", "online", "online-slow", *GROUPS["interfaces"]  # which have tables of their own
    run = {(name, mode) for name, job in JOBS.items() for mode in job.modes if name not in apart}
    assert run <= asked


def test_a_changed_job_is_not_compared_with_its_old_measurements():
    results = begin(Results())
    results.add("bank", JOBS["bank"], "sf-ss128", trained(400))
    results.add("bank", replace(JOBS["bank"], rows=100), "ss", trained(1))
    assert list(results.jobs["bank"]["modes"]) == ["ss"]


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2, "runs": [], "jobs": {}}'])
def test_another_file_is_refused(tmp_path, text):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(InputError, match="not a results file"):
        Results.load(tmp_path / "results.json")


def test_the_median_of_two_is_the_slower():
    assert median([{"seconds": s} for s in (3, 9, 1)]) == {"seconds": 3, "all_seconds": [3, 9, 1]}
    assert median([{"seconds": s} for s in (2, 1)])["seconds"] == 2


def test_the_projection_spreads_only_the_work_on_rows():
    results = begin(Results())
    results.add("1m", JOBS["1m"], "ss-serial", trained(41, splits=0.9, leaves=0.1, gradients=32, setup=8))
    text = markdown(results)
    assert "a tree takes 3.3 s, of which 3.0% is serial" in text
    assert "| 100,000,000 | 320 s | 10.1 s |" in text


def test_growth_is_tabled_and_drawn_once_there_are_two_sizes(tmp_path):
    results = begin(Results())
    results.add("100k", JOBS["100k"], "ss", trained(2))
    draw(results, tmp_path)
    assert not list(tmp_path.iterdir())
    results.add("1m", JOBS["1m"], "ss", trained(21))
    draw(results, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["growth.png"]
    assert "| 10.5× | 1× | 1× |" in markdown(results)


def test_online_scoring_is_shown_as_ratios():
    results = Results(runs=[{"command": "c", "date": "d", "hardware": "h", "versions": {}}])
    for mode, seconds in ("http", 0.002), ("http-xgboost", 0.0004):
        one = {"seconds": seconds, "p99": 2 * seconds, "per_second": 1 / seconds}
        many = one | {"per_second": 3000, "memory": [10**9, 10**9]}
        results.add("online", JOBS["online"], mode, {"one client": one, "many clients": many})
    assert "| ssxgb, dealer | 2 ms | 5 | 2 | 3,000 | 6 | 1 GB → 1 GB |" in markdown(results)


def test_an_interface_is_shown_against_the_engine_of_its_back_end():
    results = begin(Results())
    for mode, seconds in ("engine", 1), ("engine-no-dealer", 4), ("standing-no-dealer", 6):
        results.add("raw-small", JOBS["raw-small"], mode, {"train": {"seconds": seconds}})
    begin(results).add("raw-small", JOBS["raw-small"], "command-line", {"train": {"seconds": 2}})
    assert "| train | 1 s | 2 s (2× †) |  |  | 4 s |  |  | 6 s (1.5×) |" in markdown(results)
